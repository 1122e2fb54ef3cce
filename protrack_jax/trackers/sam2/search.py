"""Where to look. A lost target is sought one crop a frame, so no frame costs more than another."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, boxes

MIN_SIDE = 32
PATIENCE = 6  # lost frames spent at the last position before the whole frame is swept
REVISIT = 3  # after that, one frame in this many still goes to the last position
TILE_ZOOMS = (1.5, 2.5, 0.9)  # sweeps take these in turn, as the target may return at any size
TILE_STEP = 0.75  # of a tile's side, so that a target on a seam is whole in one tile


class Search(NamedTuple):
    lost: jax.Array  # frames since the target was seen
    tiles: jax.Array  # tiles swept since then
    lead: Box  # a glimpse that earns a centred look on the next frame; empty if there is none

    @classmethod
    def start(cls) -> Search:
        return cls(jnp.int32(0), jnp.int32(0), jnp.zeros(4))

    @property
    def has_lead(self) -> jax.Array:
        return self.lead[2] > 0

    @property
    def is_sweeping(self) -> jax.Array:
        return (self.lost >= PATIENCE) & (self.lost % REVISIT != 0) & ~self.has_lead

    def expected(self, at: Box) -> Box:
        return jnp.where(self.has_lead, self.lead, at)

    def window(self, at: Box, factor: float, frame_size: jax.Array) -> Box:
        plain = window_around(self.expected(at), factor, frame_size)
        nearby = _widened(plain, jnp.where(self.has_lead, 0, self.lost), frame_size)
        return jnp.where(self.is_sweeping, _tile(plain[2], self.tiles, frame_size), nearby)

    def after_miss(self, lead: Box) -> Search:
        return Search(self.lost + 1, self.tiles + self.is_sweeping, lead * ~self.has_lead)


def window_around(box: Box, factor: float, frame_size: jax.Array) -> Box:
    """A square `factor` times the box, but tighter where that would be much padding."""
    side = boxes.side(box)
    roomy = jnp.maximum(0.85 * jnp.sqrt(frame_size.prod()), 2.5 * side)
    side = jnp.maximum(jnp.minimum(factor * side, roomy), 1.25 * box[2:].max())
    return boxes.around(boxes.center(box), jnp.maximum(side, MIN_SIDE))


def _widened(plain: Box, lost: jax.Array, frame_size: jax.Array) -> Box:
    """The plain window, drawn into the frame once the target is lost; wider every other time."""
    share = jnp.minimum(lost / 3, 1)
    side = plain[2] * (1 + 0.5 * share * (lost % 2))
    margin = jnp.minimum(0.35 * share * side, frame_size / 2)
    return boxes.around(boxes.center(plain).clip(margin, frame_size - margin), side)


def _tile(plain_side: jax.Array, number: jax.Array, frame_size: jax.Array) -> Box:
    """The `number`-th of an endless series of windows that cover the frame again and again."""
    largest = jnp.maximum(frame_size.max(), plain_side)
    sides = jnp.minimum(plain_side * jnp.array(TILE_ZOOMS), largest)[:, None]
    slack = frame_size - sides
    gaps = jnp.ceil(jnp.maximum(slack, 0) / (TILE_STEP * sides)).astype(jnp.int32)
    counts = (gaps + 1).prod(axis=1)
    number %= counts.sum()
    zoom = (number >= counts.cumsum()).sum()
    row, column = jnp.divmod(number - (counts.cumsum() - counts)[zoom], gaps[zoom, 0] + 1)
    along = jnp.where(gaps[zoom] > 0, jnp.stack([column, row]) / jnp.maximum(gaps[zoom], 1), 0.5)
    return jnp.concatenate([along * slack[zoom], sides[zoom], sides[zoom]])
