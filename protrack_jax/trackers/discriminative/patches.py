"""Where the official code cuts its crops, to the pixel.

It cuts at whole pixels from a frame that it first thins, and then reckons with a window that is up
to a pixel away from what it cut. Both are kept, as the boxes depend on them.
"""

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, boxes, crop

_MOST_SHRINKING = 1.5


def search_side(box: Box, factor: float) -> jax.Array:
    return jnp.maximum(factor * boxes.side(box), 2)


def middle_pixel(box: Box) -> jax.Array:
    """The box's centre as a fractional pixel index."""
    return box[:2] + (box[2:] - 1) / 2


def nominal_window(box: Box, side: jax.Array) -> Box:
    """The square around the pixel nearest to the box's centre."""
    return boxes.around(jnp.round(middle_pixel(box)) + 0.5, side)


def cut(
    frame: Frame, pixel: jax.Array, side: jax.Array, size: int, keep_inside: bool = False
) -> tuple[jax.Array, Box]:
    """A square crop around a pixel, and its window. The frame's border is repeated."""
    if keep_inside:
        side = jnp.floor(jnp.clip(frame.size.max(), side / _MOST_SHRINKING, side))
    step = jnp.maximum(side / size - 0.1, 1).astype(jnp.int32)
    middle, phase = jnp.divmod(pixel.astype(jnp.int32), step)
    kept = jnp.maximum(jnp.round(side / step), 2)
    low, extent = middle - (kept - 1) / 2, kept + 0.5  # in the thinned frame
    if keep_inside:
        spare = -((phase - frame.size) // step) - extent
        moved = low + jnp.maximum(-low, 0) - jnp.maximum(low - spare, 0)
        overhang = (jnp.maximum(-moved, 0) + jnp.maximum(moved - spare, 0)) // 2
        low = jnp.where(overhang > 0, -overhang, moved)
    first, end = jnp.trunc(low), jnp.trunc(low + extent)
    read = jnp.concatenate([phase + step * first, step * (end - first)])
    pixels = crop.crop(frame, read, size, fill=None, filter="pytorch", step=step)
    return pixels, step * jnp.concatenate([low, jnp.stack([extent, extent])])
