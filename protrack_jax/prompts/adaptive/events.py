"""Events mark only the edges that move. Their density fills in the shape between."""

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, View, boxes
from protrack_jax.core.readings import intensity

TAPS = 5  # along each axis
SPACING = 0.04  # between taps, in units of the target's side
MAX_SPACING = 16  # pixels


def as_density(frame: Frame, box: Box) -> View:
    """In place of the frame's events, the share of nearby pixels that fired, of 255."""
    if "event" not in frame.pixels:
        return View(frame.prompt, {})
    level = intensity("event", frame.pixels["event"], frame.levels["event"])
    # Either polarity counts: which one an edge fires depends on the way that it moves.
    in_frame = jnp.arange(len(level)) < frame.size.prod()  # the rest of a canvas holds anything
    fired = (in_frame & (abs(level - 127.5) > 48)) * jnp.uint8(255 // TAPS**2)
    spacing = jnp.round(SPACING * boxes.side(box)).clip(1, MAX_SPACING).astype(jnp.int32)
    across, down = TAPS // 2 * MAX_SPACING, len(fired) // 8
    padded = jnp.zeros(len(fired) + 2 * (across + down), jnp.uint8)
    padded = jax.lax.dynamic_update_slice(padded, fired, [across + down])
    density = _sum_of_shifts(_sum_of_shifts(padded, spacing, across), spacing * frame.size[0], down)
    return View(frame.prompt, {"event": density[:, None]})


def _sum_of_shifts(canvas: jax.Array, stride: jax.Array, margin: int) -> jax.Array:
    """Rows lie end to end on a canvas, so a shift along either axis is a slice."""

    def add(tap: jax.Array, total: jax.Array) -> jax.Array:
        return total + jax.lax.dynamic_slice(canvas, [margin + tap * stride], total.shape)

    # A loop, because XLA would fuse a plain sum into each of the crop's reads.
    empty = jnp.zeros(len(canvas) - 2 * margin, jnp.uint8)
    return jax.lax.fori_loop(-(TAPS // 2), TAPS // 2 + 1, add, empty)
