"""A main tracker, a fallback for the frames in which it is doubted, and a refiner after both."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Estimate, Frame, Params, State, Tracker, Wrapper, control, wrap
from protrack_jax.trackers.stark_rgbd import motion

_FIRST_CAP, _CAP_DECAY = 0.8, 0.99
# The authors give the fallback each box this much further on, and take its boxes as they come.
_HALF_PIXEL = (0.5, 0.5, 0, 0)


class PairState(NamedTuple):
    main: State
    fallback: State
    motion: motion.Motion
    cap: jax.Array  # on the fallback's score; it sinks while the fallback is in use


def ensemble(main: Tracker, fallback: Tracker, refiner: Wrapper, fallback_below: float) -> Tracker:
    """Both run on every frame, since the fallback learns as it goes."""

    def init(params: Params, frame: Frame, box: Box) -> PairState:
        return PairState(
            main.init(params[0], frame, box),
            fallback.init(params[1], frame, box + jnp.array(_HALF_PIXEL)),
            motion.start(box),
            jnp.float32(_FIRST_CAP),
        )

    def locate(params: Params, state: PairState, frame: Frame) -> Estimate:
        first = main.locate(params[0], state.main, frame)
        second = fallback.locate(params[1], state.fallback, frame)
        doubted = motion.rescore(state.motion, first.box, first.score) < fallback_below
        cap = jnp.where(doubted, state.cap * _CAP_DECAY, _FIRST_CAP)
        capped = jnp.minimum(second.score, cap)
        box, score = control.select(doubted, (second.box, capped), (first.box, first.score))
        return first._replace(box=box, score=score, reuse=(first, second, cap))

    def update(params: Params, state: PairState, frame: Frame, estimate: Estimate) -> PairState:
        first, second, cap = estimate.reuse
        return state._replace(
            main=main.update(params[0], state.main, frame, first),
            fallback=fallback.update(params[1], state.fallback, frame, second),
            cap=cap,
        )

    def correct_main(
        params: Params, state: PairState, frame: Frame, box: Box, score: jax.Array
    ) -> tuple[PairState, Box]:
        corrected, box = main.correct(params[0], state.main, frame, box, score)
        return state._replace(main=corrected), box

    refined = wrap(Tracker(init, locate, update, correct_main), refiner)

    def follow(params: Params, state: State, frame: Frame, box: Box, score: jax.Array) -> State:
        """The fallback and the motion model go on from the refined box, the main tracker not."""
        pair, shifted = state.inner, box + jnp.array(_HALF_PIXEL)
        moved, _ = fallback.correct(params[0][1], pair.fallback, frame, shifted)
        advanced = motion.advance(pair.motion, box, jnp.float32(score))
        return state._replace(inner=pair._replace(fallback=moved, motion=advanced))

    def update_all(params: Params, state: State, frame: Frame, found: Estimate) -> State:
        return follow(params, refined.update(params, state, frame, found), frame, *found[:2])

    def correct_all(
        params: Params, state: State, frame: Frame, box: Box, score: jax.Array
    ) -> tuple[State, Box]:
        state, box = refined.correct(params, state, frame, box, score)
        return follow(params, state, frame, box, score), box

    return Tracker(refined.init, refined.locate, update_all, correct_all)
