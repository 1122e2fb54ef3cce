"""fDSST's translation filter: linear, on features compressed to their principal components."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.trackers.correlation import response

REGULARIZATION = 1e-2
COMPONENTS = 18


class TranslationFilter(NamedTuple):
    template: jax.Array  # [channels, cells, cells], the running mean of the features
    basis: jax.Array  # [COMPONENTS, channels], the template's principal components
    numerator: jax.Array
    denominator: jax.Array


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
    return TranslationFilter(
        template,
        basis,
        label * _spectrum(basis, template).conj(),
        response.mix(old.denominator, energy, rate) if old else energy,
    )


def respond(model: TranslationFilter, seen: jax.Array) -> jax.Array:
    matched = response.total(model.numerator * _spectrum(model.basis, seen))
    return jnp.fft.irfft2(matched / (model.denominator + REGULARIZATION), seen.shape[1:])


def _spectrum(basis: jax.Array, channels: jax.Array) -> jax.Array:
    return jnp.fft.rfft2(jnp.tensordot(basis, channels, 1) * response.hann(channels.shape[-1]))
