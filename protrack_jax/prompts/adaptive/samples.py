"""Sparse grids of readings, from which the adaptive prompt takes the range of its dyes."""

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Box, Frame, crop
from protrack_jax.prompts.adaptive.blend import brightness

CELLS = 32
ENDS = np.array([0.02, 0.98])  # quantiles, so that a few wild readings flatten nothing
# A narrower range is mostly noise, and is not stretched further.
LEAST_DEPTH_RANGE = 0.2  # of the nearest reading's inverse
LEAST_HEAT_RANGE = 0.16  # of the whole frame's range


def across(frame: Frame, name: str, window: Box) -> jax.Array:
    """[CELLS²] readings of one sensor. Beyond the frame, its border repeats."""
    return crop.crop(frame, window, CELLS, sensor=name, fill=None, filter="nearest").ravel()


def grey_range(frame: Frame, name: str, readings: jax.Array) -> jax.Array:
    low, high = _ends(brightness(name, readings))
    whole = frame.levels[name].high - frame.levels[name].low
    least = LEAST_DEPTH_RANGE * high if name == "depth" else LEAST_HEAT_RANGE * whole
    return (low + high + jnp.maximum(high - low, least) * np.array([-1, 1])) / 2


def scene_range(frame: Frame, name: str) -> jax.Array:
    return _ends(across(frame, name, frame.whole))


def _ends(values: jax.Array) -> jax.Array:
    """Of the finite values; NaN if there are none."""
    known = jnp.isfinite(values)
    places = (ENDS * jnp.maximum(known.sum() - 1, 0)).astype(jnp.int32)
    return jnp.sort(jnp.where(known, values, jnp.nan), stable=False)[places]
