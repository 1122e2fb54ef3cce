"""Where to look. A lost target is sought one crop a frame, so no frame costs more than another."""

import jax
import jax.numpy as jnp

from protrack_jax import boxes
from protrack_jax.boxes import Box

MIN_SIDE = 32
PATIENCE = 6  # lost frames spent at the last position before the whole frame is swept
REVISIT = 3  # after that, one frame in this many still goes to the last position
TILE_ZOOMS = (1.5, 2.25)  # sweeps alternate, as the target may come back larger
TILE_STEP = 0.75  # of a tile's side, so that a target on a seam is whole in one tile


def window_around(box: Box, factor: float) -> Box:
    side = jnp.maximum(factor * boxes.side(box), 1.25 * box[2:].max())
    return boxes.around(boxes.center(box), jnp.maximum(side, MIN_SIDE))


def is_sweeping(lost: jax.Array) -> jax.Array:
    return (lost >= PATIENCE) & (lost % REVISIT != 0)


def widened(usual: Box, lost: jax.Array, frame_size: jax.Array) -> Box:
    """The usual window, grown and drawn into the frame as the target stays lost."""
    share = jnp.minimum(lost / 3, 1)
    side = usual[2] * (1 + 0.5 * share)
    margin = jnp.minimum(0.35 * share * side, frame_size / 2)
    return boxes.around(boxes.center(usual).clip(margin, frame_size - margin), side)


def tile(usual: Box, number: jax.Array, frame_size: jax.Array) -> Box:
    """The `number`-th of an endless series of windows that cover the frame again and again."""
    sides = jnp.minimum(usual[2] * jnp.array(TILE_ZOOMS), jnp.maximum(frame_size.max(), usual[2]))
    slack = frame_size - sides[:, None]
    grids = 1 + jnp.ceil(jnp.maximum(slack, 0) / (TILE_STEP * sides[:, None])).astype(jnp.int32)
    counts = grids.prod(axis=1)
    number %= counts.sum()
    zoom = (number >= counts[0]).astype(jnp.int32)
    row, column = jnp.divmod(number - zoom * counts[0], grids[zoom, 0])
    gaps = grids[zoom] - 1
    along = jnp.where(gaps > 0, jnp.stack([column, row]) / jnp.maximum(gaps, 1), 0.5)
    return jnp.concatenate([along * slack[zoom], jnp.full(2, sides[zoom])])
