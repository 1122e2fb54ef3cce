"""The unit of depth, and the range of readings beyond 8 bits.

The functions take NumPy arrays, or JAX's under jit.
"""

import math
from typing import Any

import numpy as np

from protrack_jax.errors import InputError

Array = Any
MILLIMETRES = 1000  # readings a metre
_MILLIMETRES_FROM = 50  # no depth camera reads nearly all beyond 50 m, or much under 50 mm
_SAMPLES = 2048
_BULK = 0.1  # the share of a frame at either end of its range that may be wild
_FENCE = 4  # a reading is wild if it lies so many times the bulk's spread beyond the bulk
_TAIL = 0.005  # of the sound readings, so that a hot spot's blurred rim does not count


def likely_depth_scale(depth: Array) -> Array:
    """Whole numbers are millimetres. Floats are metres, unless they were cast from those."""
    if depth.dtype.kind != "f":
        return MILLIMETRES
    sample = depth[::8, ::8]
    read = (sample > 0) & (sample < np.inf)
    near = read & (sample < _MILLIMETRES_FROM)
    return depth.__array_namespace__().where(20 * near.sum() < read.sum(), MILLIMETRES, 1)


def standard_depth(depth: Array, scale: float | None) -> Array:
    """Whole millimetres or float metres, from `scale` readings a metre or else the likely one."""
    if scale is not None and not 1 <= scale <= 1e6:
        raise InputError(
            f"depth_scale is {scale:g}; give the readings a metre, as 1000 is for millimetres"
        )
    if depth.dtype.kind != "f" and scale in (None, MILLIMETRES):
        return depth
    xp = depth.__array_namespace__()
    return depth.astype(np.float32) / xp.float32(scale or likely_depth_scale(depth))


def sound_range(image: Array, zero_is_hole: bool = False) -> tuple[Array, Array]:
    """The least and greatest reading, as float32, drawn in from wild ones.

    A hot spot, a dead pixel or a row of telemetry leaves the scene at least half of the range.
    """
    xp = image.__array_namespace__()
    step = max(1, math.isqrt(image.shape[0] * image.shape[1] // _SAMPLES))
    sample = image[::step, ::step].reshape(-1).astype(np.float32)
    known = xp.isfinite(sample) & ((sample != 0) | (not zero_is_hole))
    low, high = _quantiles(sample, known, _BULK)
    reach = _FENCE * (high - low)
    sound = known & (sample >= low - reach) & (sample <= high + reach)
    low, high = _quantiles(sample, sound, _TAIL)
    margin = xp.where(high > low, (high - low) / 2, np.inf)  # in a flat scene, nothing is wild
    least, greatest = extremes(image)
    return xp.fmax(least, low - margin), xp.fmin(greatest, high + margin)


def extremes(image: Array) -> tuple[Array, Array]:
    """Of the finite readings, as float32; ten times as fast as by masking the others."""
    xp = image.__array_namespace__()
    if image.dtype.kind != "f":
        return xp.float32(image.min()), xp.float32(image.max())
    with np.errstate(invalid="ignore"):
        known = image + 0 * image  # infinity becomes NaN
    ends = xp.nanmin(known, initial=np.inf), xp.nanmax(known, initial=-np.inf)
    return xp.float32(ends[0]), xp.float32(ends[1])


def as_levels(image: np.ndarray, low: float, high: float) -> np.ndarray:
    """8 bits, from `low` to `high`. NaN becomes 0."""
    with np.errstate(invalid="ignore"):
        levels = (image - np.float32(low)) * np.float32(255 / (high - low) if high > low else 0)
    return np.rint(np.fmin(np.fmax(levels, 0), 255)).astype(np.uint8)


def picture(modality: str, image: np.ndarray) -> np.ndarray:
    """What a sensor shows by itself, in 8 bits. Warm is bright, and so is near."""
    if image.dtype == np.uint8:
        return image
    if modality == "depth":  # inverted, which spends the greys on what is near
        with np.errstate(divide="ignore"):
            image = np.where(image > 0, 1 / image.astype(np.float32), np.nan)
    return as_levels(image, *sound_range(image))


def _quantiles(sample: Array, counted: Array, share: float) -> Array:
    """The two that leave `share` of the counted values outside, each. NaN if none is counted."""
    xp = sample.__array_namespace__()
    places = xp.asarray([share, 1 - share]) * xp.maximum(counted.sum() - 1, 0)
    return xp.sort(xp.where(counted, sample, np.nan))[xp.round(places).astype(np.int32)]
