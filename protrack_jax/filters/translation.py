"""Linear translation filters. fDSST's works on the principal components of its features."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.filters import fourier, response

REGULARIZATION = 1e-2
COMPONENTS = 18


class LinearFilter(NamedTuple):
    numerator: jax.Array
    denominator: jax.Array

    def respond(self, spectrum: jax.Array) -> jax.Array:
        matched = response.total(self.numerator * spectrum) / (self.denominator + REGULARIZATION)
        return fourier.inverse(matched)


def fit(spectrum: jax.Array, label: np.ndarray) -> LinearFilter:
    """The filter that answers one sample with the label."""
    return LinearFilter(label * spectrum.conj(), response.total(response.power(spectrum)))


class TranslationFilter(NamedTuple):
    template: jax.Array  # [channels, cells, cells], the running mean of the features
    basis: jax.Array  # [COMPONENTS, channels], the template's principal components
    linear: LinearFilter  # on those components


def learn(
    seen: jax.Array,
    label: np.ndarray,
    old: TranslationFilter | None = None,
    rate: float | jax.Array = 1.0,
) -> TranslationFilter:
    template = response.mix(old.template, seen, rate) if old else seen
    flat = template.reshape(len(template), -1)
    basis = jnp.linalg.eigh(flat @ flat.T)[1][:, -COMPONENTS:].T
    energy = response.total(response.power(_spectrum(basis, seen)))
    numerator = label * _spectrum(basis, template).conj()
    denominator = response.mix(old.linear.denominator, energy, rate) if old else energy
    return TranslationFilter(template, basis, LinearFilter(numerator, denominator))


def respond(model: TranslationFilter, seen: jax.Array) -> jax.Array:
    return model.linear.respond(_spectrum(model.basis, seen))


def _spectrum(basis: jax.Array, channels: jax.Array) -> jax.Array:
    return response.spectrum(jnp.tensordot(basis, channels, 1))
