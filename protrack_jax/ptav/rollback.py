"""PTAV as one scan, in which each verdict arrives a set number of frames late."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax import rare
from protrack_jax.frame import Frame
from protrack_jax.ptav.pairing import Checkpoint, Pairing, PtavParams, PtavState
from protrack_jax.tracker import State


class _Ahead(NamedTuple):
    """The fast tracker, running ahead of the verdicts."""

    fast: State
    cursor: jax.Array  # the next frame to track
    ring: Checkpoint  # of the last lag + 1 frames; frame k has slot k mod (lag + 1)


def scan_with_rollback(
    pairing: Pairing, lag: int, params: PtavParams, state: PtavState, frames: Frame, count: Any
) -> tuple[PtavState, tuple[jax.Array, jax.Array]]:
    """Track the first `count` stacked frames, and return their final boxes and scores.

    Step k lets the tracker run on to frame k + lag, then takes the verdict on frame k. The last
    verdicts of a chunk find the tracker waiting, so nothing is left to revise in the next one.
    """

    def locate(fast: State, frame: Frame) -> Checkpoint:
        return Checkpoint(fast, pairing.fast.locate(params.fast, fast, frame))

    def track(ahead: _Ahead) -> _Ahead:
        frame, slot = _pick(frames, ahead.cursor), ahead.cursor % (lag + 1)
        checkpoint = locate(ahead.fast, frame)
        ring = jax.tree.map(lambda slots, new: slots.at[slot].set(new), ahead.ring, checkpoint)
        fast = pairing.fast.update(params.fast, ahead.fast, frame, checkpoint.estimate)
        return _Ahead(fast, ahead.cursor + 1, ring)

    def step(carry: tuple[_Ahead, PtavState], k: jax.Array) -> Any:
        ahead, settled = carry
        last = jnp.minimum(k + lag, count - 1)
        ahead = jax.lax.while_loop(lambda ahead: ahead.cursor <= last, track, ahead)
        checkpoint, frame = _pick(ahead.ring, k % (lag + 1)), _pick(frames, k)
        review = pairing.review(params, settled, checkpoint, frame, k < count)

        def roll_back() -> tuple[State, jax.Array]:
            fast = pairing.fast.update(params.fast, checkpoint.before, frame, review.estimate)
            return fast, k + 1  # the next step replays from here

        fast, cursor = rare.when(review.corrected, roll_back, (ahead.fast, ahead.cursor))
        carry = _Ahead(fast, cursor, ahead.ring), PtavState((), review.verifier, review.plan)
        return carry, (review.estimate.box, review.score)

    shapes = jax.eval_shape(locate, state.fast, _pick(frames, 0))
    ring = jax.tree.map(lambda leaf: jnp.zeros((lag + 1, *leaf.shape), leaf.dtype), shapes)
    carry = _Ahead(state.fast, jnp.int32(0), ring), state._replace(fast=())
    (ahead, settled), found = jax.lax.scan(step, carry, jnp.arange(len(frames.size)))
    return settled._replace(fast=ahead.fast), found


def _pick(stacked: Any, index: jax.Array | int) -> Any:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], stacked)
