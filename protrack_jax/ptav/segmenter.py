"""The `sam2` tracker as a verifier: it corrects position, size and aspect, and reports absence."""

import jax
import jax.numpy as jnp

from protrack_jax import boxes, rare
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.ptav.pairing import Verdict, Verifier
from protrack_jax.ptav.scout import RETURN_PEAK
from protrack_jax.tracker import ABSENT_BELOW, Estimate, Params
from protrack_jax.trackers import sam2
from protrack_jax.trackers.sam2.target import Glimpse, Target, judge, learn
from protrack_jax.trackers.sam2.tracker import Sam2State

AGREEMENT = 0.6  # the overlap at which the fast tracker passes
FOLLOWED_MISSES = 3  # after this many, sam2 searches where it likes, not at the fast tracker's box
REPEATS = 2


def sam2_verifier(config: sam2.Sam2Config) -> Verifier:
    tracker = sam2.build(config)

    def init(params: Params, frame: Frame, box: Box) -> Sam2State:
        # The fast tracker already holds on to the centre that the user drew.
        state = tracker.init(params, frame, box)
        return state._replace(target=state.target._replace(offset=jnp.zeros(2)))

    def check(
        params: Params, state: Sam2State, frame: Frame, estimate: Estimate
    ) -> tuple[Sam2State, Verdict]:
        aimed = sam2.aimed_at(state, estimate.box)
        # Misses keep counting until the fast tracker thinks that it sees the target again.
        unseen = estimate.reuse.peak < RETURN_PEAK
        follows = ~unseen | (state.search.lost < FOLLOWED_MISSES)
        state = state._replace(
            target=rare.select(follows, aimed.target, state.target),
            search=rare.select(unseen, state.search, aimed.search),
        )
        state, found = tracker.step(params, state, frame)
        present = found.score >= ABSENT_BELOW
        target = _dwell(state.target, found.reuse.glimpse, present * REPEATS)
        passed = present & (boxes.iou(target.box, estimate.box) > AGREEMENT)
        return state._replace(target=target), Verdict(
            passed, jnp.bool(True), target.box, found.score
        )

    return Verifier(init, check)


def _dwell(target: Target, glimpse: Glimpse, repeats: jax.Array) -> Target:
    """sam2 changes its mind at a pace set for every frame, and here one look stands for many."""

    def again(_: jax.Array, target: Target) -> Target:
        return learn(target, glimpse, judge(target, glimpse, jnp.int32(0)))

    return jax.lax.fori_loop(0, repeats, again, target)
