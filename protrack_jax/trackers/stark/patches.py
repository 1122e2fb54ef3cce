"""STARK's crop and the way back from it, to the official code's pixel."""

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, boxes, crop
from protrack_jax.models.stark.design import STRIDE
from protrack_jax.models.stark.network import Patch

MIN_SIDE = 10  # of a box, in pixels; as much of it stays inside the frame


def whole_side(area: jax.Array) -> jax.Array:
    """The ceiling of the square root, even where the root is inexact."""
    side = jnp.round(jnp.sqrt(area))
    return jnp.maximum(side + (side * side < area), 1)


def window_around(box: Box, factor: float) -> Box:
    """The square with whole-pixel edges, `factor` times as wide as the box."""
    side = whole_side(factor**2 * box[2] * box[3])
    return jnp.concatenate([jnp.round(boxes.center(box) - side / 2), jnp.stack([side, side])])


def cut(frame: Frame, window: Box, size: int, mirrored: jax.Array | bool = False) -> Patch:
    limit = frame.size - 1  # the official crop drops the frame's last column and row
    pixels = crop.crop(frame, window, size, filter="opencv", limit=limit)
    padding = crop.padding_mask(window, size, limit, "opencv")
    if mirrored is not False:
        pixels, padding = (jnp.where(mirrored, x[:, ::-1], x) for x in (pixels, padding))
    return Patch(pixels, padding[::STRIDE, ::STRIDE])


def to_frame(corners: jax.Array, previous: Box, window: Box, frame_size: jax.Array) -> Box:
    """From fractions of the crop around `previous`, measured from its unrounded centre."""
    edges = boxes.center(previous) + (corners.reshape(2, 2) - 0.5) * window[2]
    low = jnp.minimum(jnp.maximum(edges[0], 0), frame_size - MIN_SIDE)
    high = jnp.minimum(jnp.maximum(edges[1], MIN_SIDE), frame_size)
    return jnp.concatenate([low, jnp.maximum(high - low, MIN_SIDE)])
