"""A main tracker, a fallback for the frames in which it is doubted, and a refiner after both."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax import rare
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.tracker import Estimate, Params, State, Tracker
from protrack_jax.trackers.refine import RefinedState, unless_replaced
from protrack_jax.trackers.stark_rgbd import motion

_FIRST_CAP, _CAP_DECAY = 0.8, 0.99
# The authors give the fallback each box this much further on, and take its boxes as they come.
_HALF_PIXEL = (0.5, 0.5, 0, 0)


class PairState(NamedTuple):
    main: State
    fallback: State
    motion: motion.Motion
    cap: jax.Array  # on the fallback's score; it sinks while the fallback is in use


def pair(main: Tracker, fallback: Tracker, fallback_below: float) -> Tracker:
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
        box, score = rare.select(doubted, (second.box, capped), (first.box, first.score))
        return first._replace(box=box, score=score, reuse=(first, second, box, cap))

    def update(params: Params, state: PairState, frame: Frame, estimate: Estimate) -> PairState:
        first, second, chosen, cap = estimate.reuse
        first, second = (
            own._replace(box=unless_replaced(own.box, chosen, estimate)) for own in (first, second)
        )
        return state._replace(
            main=main.update(params[0], state.main, frame, first),
            fallback=fallback.update(params[1], state.fallback, frame, second),
            cap=cap,
        )

    return Tracker(init, locate, update)


def following_output(refined_pair: Tracker, moved: Callable[[State, Box], State]) -> Tracker:
    """The fallback and the motion model go on from the refined box, the main tracker not."""

    def update(
        params: Params, state: RefinedState, frame: Frame, estimate: Estimate
    ) -> RefinedState:
        state = refined_pair.update(params, state, frame, estimate)
        inner = state.tracker._replace(
            fallback=moved(state.tracker.fallback, estimate.box + jnp.array(_HALF_PIXEL)),
            motion=motion.advance(state.tracker.motion, estimate.box, estimate.score),
        )
        return state._replace(tracker=inner)

    return refined_pair._replace(update=update)
