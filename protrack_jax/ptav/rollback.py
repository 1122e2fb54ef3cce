"""PTAV as one scan, in which each verdict arrives a set number of frames late."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Frame, Output, Params, State, control
from protrack_jax.ptav.pairing import Checkpoint, Pairing, PtavState, review


class _Ahead(NamedTuple):
    """The fast tracker, running ahead of the verdicts."""

    fast: State
    cursor: jax.Array  # the next frame to track
    ring: Checkpoint  # of the last lag + 1 frames; frame k has slot k mod (lag + 1)


def scan_with_rollback(
    pairing: Pairing, lag: int, params: Params, state: PtavState, frames: Frame, count: Any
) -> tuple[PtavState, Output]:
    """Track the first `count` stacked frames, and return their final outputs.

    Step k lets the tracker run on to frame k + lag, then takes the verdict on frame k. The last
    verdicts of a chunk find the tracker waiting, so nothing is left to revise in the next one.
    """

    def locate(fast: State, frame: Frame) -> Checkpoint:
        return Checkpoint(fast, pairing.fast.locate(params, fast, frame))

    def track(ahead: _Ahead) -> _Ahead:
        frame, slot = _pick(frames, ahead.cursor), ahead.cursor % (lag + 1)
        checkpoint = locate(ahead.fast, frame)
        ring = jax.tree.map(lambda slots, new: slots.at[slot].set(new), ahead.ring, checkpoint)
        fast = pairing.fast.update(params, ahead.fast, frame, checkpoint.estimate)
        return _Ahead(fast, ahead.cursor + 1, ring)

    def step(carry: tuple[_Ahead, PtavState], k: jax.Array) -> Any:
        ahead, settled = carry
        last = jnp.minimum(k + lag, count - 1)
        ahead = jax.lax.while_loop(lambda ahead: ahead.cursor <= last, track, ahead)
        checkpoint, frame = _pick(ahead.ring, k % (lag + 1)), _pick(frames, k)
        reviewed = review(pairing, params, settled, checkpoint, frame, k < count)
        rolled_back = reviewed.fast, k + 1  # the next step replays from here
        fast, cursor = control.select(reviewed.corrected, rolled_back, (ahead.fast, ahead.cursor))
        carry = _Ahead(fast, cursor, ahead.ring), PtavState((), reviewed.verifier, reviewed.plan)
        return carry, reviewed.output

    shapes = jax.eval_shape(locate, state.fast, _pick(frames, 0))
    ring = jax.tree.map(lambda leaf: jnp.zeros((lag + 1, *leaf.shape), leaf.dtype), shapes)
    carry = _Ahead(state.fast, jnp.int32(0), ring), state._replace(fast=())
    (ahead, settled), found = jax.lax.scan(step, carry, jnp.arange(len(frames.size)))
    return settled._replace(fast=ahead.fast), found


def _pick(stacked: Any, index: jax.Array | int) -> Any:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], stacked)
