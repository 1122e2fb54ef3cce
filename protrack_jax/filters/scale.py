"""fDSST's scale filter: one-dimensional, over the target seen at 17 sizes."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Frame
from protrack_jax.core.boxes import Box, around, center
from protrack_jax.filters import features, response

REGULARIZATION = 1e-2
SAMPLES, STEPS, STEP = 17, 33, 1.02
MIN_SIDE = 4.0  # pixels
_PATCH, _SOURCE = 20, 58  # the sides of one size's patch, and of the crop that all are cut from
_OFFSETS = np.arange(SAMPLES) - SAMPLES // 2
_SIZES = STEP ** (_OFFSETS * STEPS / SAMPLES)
_FINE = np.arange(STEPS) - STEPS // 2
_REACH = _SIZES[-1] * (1 + 2 * features.RIM / _PATCH) / (1 + 2 * features.RIM / _SOURCE)
_LABEL = np.fft.fft(np.exp(-0.5 * (_OFFSETS * 16 / SAMPLES) ** 2)).astype(np.complex64)
_WAVES = (np.fft.fft(np.eye(SAMPLES)) * np.hanning(SAMPLES + 2)[1:-1]).astype(np.complex64)


class ScaleFilter(NamedTuple):
    template: jax.Array  # [SAMPLES, features]
    denominator: jax.Array


def observe(frame: Frame, box: Box) -> jax.Array:
    """[SAMPLES, features]: FHOG of the box's content at each size."""
    source = features.sample(frame, around(center(box), box[2:] * _REACH), _SOURCE)
    zoom = _zoom_weights()
    patches = jnp.einsum("syh,chw,sxw->csyx", zoom, source, zoom)
    return jnp.moveaxis(features.fhog(patches), 1, 0).reshape(SAMPLES, -1)


def learn(
    seen: jax.Array, old: ScaleFilter | None = None, rate: float | jax.Array = 1.0
) -> ScaleFilter:
    new = ScaleFilter(seen, _cross_spectrum(seen, seen).real)
    return response.mix(old, new, rate) if old else new


def respond(model: ScaleFilter, seen: jax.Array) -> jax.Array:
    """[STEPS]: the response to each change of size, from the smallest to the largest."""
    spectrum = _LABEL * _cross_spectrum(model.template, seen) / (model.denominator + REGULARIZATION)
    weights = response.interpolation(SAMPLES, SAMPLES // 2 + _FINE * SAMPLES / STEPS)
    return (jnp.asarray(np.fft.ifft(weights), jnp.complex64) @ spectrum).real


def resized(model: ScaleFilter, frame: Frame, box: Box) -> Box:
    """The box at the size that fits best, no smaller than MIN_SIDE and no larger than the frame."""
    scores = respond(model, observe(frame, box))
    change = jnp.where(scores.max() > 1e-3, STEP ** (scores.argmax() - STEPS // 2), 1)
    least, most = MIN_SIDE / box[2:].min(), (frame.size / box[2:]).min()
    return around(center(box), box[2:] * change.clip(jnp.minimum(least, 1), jnp.maximum(most, 1)))


def _cross_spectrum(template: jax.Array, seen: jax.Array) -> jax.Array:
    # The paper compresses the features to 17 by a lossless QR factorisation. Their 17×17 inner
    # products are the same compression, and need no factorisation.
    return (jnp.matmul(_WAVES.conj(), template @ seen.T) * _WAVES).sum(axis=1)


@functools.cache
def _zoom_weights() -> np.ndarray:
    """[SAMPLES, patch, source]: anti-aliased resampling along one axis, rims included."""
    sides = _PATCH, _SOURCE
    stride = (_SIZES / _REACH * _SOURCE / _PATCH)[:, None, None]
    patch, source = (np.arange(-features.RIM, n + features.RIM) - (n - 1) / 2 for n in sides)
    weights = np.maximum(1 - abs(source - patch[:, None] * stride) / stride, 0)
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)
