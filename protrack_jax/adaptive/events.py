"""Events mark only the edges that move. Their density fills in the shape between."""

import jax
import jax.numpy as jnp

from protrack_jax import boxes
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.prompt import intensity

TAPS = 5  # along each axis
SPACING = 0.04  # between taps, in units of the target's side


def as_density(frame: Frame, box: Box) -> Frame:
    """The frame with, in place of its events, the share of nearby pixels that fired, of 255."""
    if "event" not in frame.pixels:
        return frame
    level = intensity("event", frame.pixels["event"], frame.levels["event"])
    # Either polarity counts: which one an edge fires depends on the way that it moves.
    counts = (abs(level - 127.5) > 48).astype(jnp.uint8)
    spacing = jnp.round(SPACING * boxes.side(box)).clip(1, 16).astype(jnp.int32)
    for stride in (spacing, spacing * frame.size[0]):
        counts = _sum_of_shifts(counts, stride)
    density = counts[:, None] * (255 // TAPS**2)
    return frame._replace(pixels=frame.pixels | {"event": density})


def _sum_of_shifts(canvas: jax.Array, stride: jax.Array) -> jax.Array:
    margin = len(canvas) // 4
    padded = jax.lax.optimization_barrier(jnp.pad(canvas, margin))
    starts = (margin + (tap - TAPS // 2) * stride for tap in range(TAPS))
    shifts = [jax.lax.dynamic_slice_in_dim(padded, start, len(canvas)) for start in starts]
    return sum(shifts[1:], shifts[0])
