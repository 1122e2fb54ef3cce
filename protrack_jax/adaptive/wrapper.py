"""The adaptive prompt in front of any tracker."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from protrack_jax.adaptive import paint
from protrack_jax.boxes import Box
from protrack_jax.canvas import pad_frame
from protrack_jax.following import FINISH_TIMEOUT_S, Report
from protrack_jax.frame import Frame
from protrack_jax.tracker import Estimate, Params, State, Tracker

# Jitted, so that `init` and `locate` share their traces, and the live follower can call them.
_choose, _learn = jax.jit(paint.choose), jax.jit(paint.learn)


class AdaptiveState(NamedTuple):
    tracker: State
    memory: paint.Memory


@functools.cache
def adaptive(tracker: Tracker) -> Tracker:
    """The same tracker, with the same parameters, on frames that are prompted adaptively."""

    def init(params: Params, frame: Frame, box: Box) -> AdaptiveState:
        memory = paint.start(paint.Settings(), frame, box)
        painted = _choose(memory, frame)
        return AdaptiveState(tracker.init(params, painted, box), memory)

    def locate(params: Params, state: AdaptiveState, frame: Frame) -> Estimate:
        painted = _choose(state.memory, frame)
        estimate = tracker.locate(params, state.tracker, painted)
        return estimate._replace(reuse=(painted, estimate.reuse))

    def update(
        params: Params, state: AdaptiveState, frame: Frame, estimate: Estimate
    ) -> AdaptiveState:
        painted, reuse = estimate.reuse
        memory = _learn(state.memory, painted, estimate.box, estimate.score)
        own = estimate._replace(reuse=reuse)
        return AdaptiveState(tracker.update(params, state.tracker, painted, own), memory)

    return Tracker(init, locate, update, live=tracker.live and functools.partial(_Live, tracker))


class _Live:
    """In front of a tracker's own `Follower`. It learns from each box as first reported."""

    def __init__(
        self, tracker: Tracker, params: Params, state: AdaptiveState, first: Frame
    ) -> None:
        assert tracker.live
        self._memory, painted = state.memory, _choose(state.memory, pad_frame(first))
        _learn(state.memory, painted, np.ones(4, np.float32), np.float32(0))  # compiles it
        self._follower = tracker.live(params, state.tracker, jax.device_get(painted))

    @property
    def settled(self) -> int:
        return self._follower.settled

    def update(self, frame: Frame) -> list[Report]:
        painted = _choose(self._memory, pad_frame(frame))
        reports = self._follower.update(jax.device_get(painted))
        box, score = reports[-1].box.astype(np.float32), np.float32(reports[-1].score)
        self._memory = _learn(self._memory, painted, box, score)
        return reports

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> list[Report]:
        return self._follower.finish(timeout)
