"""Sparse grids of readings, from which the adaptive prompt takes its statistics."""

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Box, Frame, boxes, crop

CELLS, SPAN = 36, 3  # a grid around a box spans this many boxes, so its parts are fixed
_DISTANCE = abs(np.arange(CELLS) + 0.5 - CELLS / 2) * 2 * SPAN / CELLS
_REACH = np.maximum(_DISTANCE[:, None], _DISTANCE).ravel()  # 1 on the box's edge
CORE, INSIDE, NEAR, OUTSIDE = _REACH < 0.7, _REACH < 1, _REACH < 1.5, _REACH > 1.15


def around(frame: Frame, name: str, box: Box) -> jax.Array:
    """[CELLS², channels] of one modality, from the box and its surroundings."""
    return across(frame, name, boxes.around(boxes.center(box), SPAN * box[2:]))


def across(frame: Frame, name: str, window: Box) -> jax.Array:
    """[CELLS², channels] of one modality. Beyond the frame, its border repeats."""
    cells = crop.crop(frame, window, CELLS, sensor=name, fill=None, filter="nearest")
    return cells.reshape(CELLS**2, -1)


def quantiles(values: jax.Array, *shares: float) -> jax.Array:
    """Of the values that are not NaN; NaN if there are none."""
    last = jnp.maximum((~jnp.isnan(values)).sum() - 1, 0)
    return jnp.sort(values, stable=False)[(np.array(shares) * last).astype(jnp.int32)]
