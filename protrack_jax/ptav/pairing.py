"""What PTAV is made of: a fast tracker, a verifier, and a schedule that says when to verify.

The final boxes are those of verifying at once. A verdict that comes later is applied to the frame
that it is about, and the frames since are tracked again, so a lag changes only the work done.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax import rare
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.tracker import Estimate, Params, State, Tracker

Plan = Any  # a schedule's state


class Verdict(NamedTuple):
    passed: jax.Array  # the tracker had the target
    corrects: jax.Array  # the tracker must return to this frame and take `box`
    box: Box
    score: jax.Array  # replaces the tracker's score for this frame


class Verifier(NamedTuple):
    init: Callable[[Params, Frame, Box], State]
    check: Callable[[Params, State, Frame, Estimate], tuple[State, Verdict]]


class Schedule(NamedTuple):
    start: Callable[[], Plan]
    watch: Callable[[Plan, Estimate], tuple[Plan, jax.Array]]  # is a check due on this frame?
    hear: Callable[[Plan, Verdict], Plan]


class PtavParams(NamedTuple):
    fast: Params
    verifier: Params


class PtavState(NamedTuple):
    fast: State
    verifier: State
    plan: Plan


class Checkpoint(NamedTuple):
    """What a rollback to one frame needs, but for the frame itself."""

    before: State  # the fast tracker's, before it saw the frame
    estimate: Estimate


class Review(NamedTuple):
    """What became of one frame, checked or not."""

    verifier: State
    plan: Plan
    corrected: jax.Array
    estimate: Estimate  # for the fast tracker to learn from
    score: jax.Array  # to report


def take_box(checkpoint: Checkpoint, frame: Frame, verdict: Verdict) -> Estimate:
    """The correction that suits any tracker."""
    return checkpoint.estimate._replace(box=verdict.box, score=verdict.score)


class Pairing(NamedTuple):
    fast: Tracker
    verifier: Verifier
    schedule: Schedule
    correct: Callable[[Checkpoint, Frame, Verdict], Estimate] = take_box

    def init(self, params: PtavParams, frame: Frame, box: Box) -> PtavState:
        return PtavState(
            self.fast.init(params.fast, frame, box),
            self.verifier.init(params.verifier, frame, box),
            self.schedule.start(),
        )

    def locate(self, params: PtavParams, state: PtavState, frame: Frame) -> Estimate:
        checkpoint = Checkpoint(state.fast, self.fast.locate(params.fast, state.fast, frame))
        review = self.review(params, state, checkpoint, frame)
        return review.estimate._replace(score=review.score, reuse=review)

    def update(
        self, params: PtavParams, state: PtavState, frame: Frame, estimate: Estimate
    ) -> PtavState:
        review: Review = estimate.reuse
        accepted = review.estimate._replace(box=estimate.box)
        fast = self.fast.update(params.fast, state.fast, frame, accepted)
        return PtavState(fast, review.verifier, review.plan)

    def review(
        self,
        params: PtavParams,
        state: PtavState,
        checkpoint: Checkpoint,
        frame: Frame,
        real: Any = True,
    ) -> Review:
        """Check the frame if the schedule asks. Padding is not `real`, and does not count."""
        estimate = checkpoint.estimate
        plan, due = self.schedule.watch(state.plan, estimate)
        plan = rare.select(real, plan, state.plan)
        return rare.when(
            due & real,
            lambda: self.check(params, state.verifier, plan, checkpoint, frame),
            Review(state.verifier, plan, jnp.bool(False), estimate, estimate.score),
        )

    def check(
        self, params: PtavParams, verifier: State, plan: Plan, checkpoint: Checkpoint, frame: Frame
    ) -> Review:
        """All the slow work on one frame."""
        verifier, verdict = self.verifier.check(
            params.verifier, verifier, frame, checkpoint.estimate
        )
        estimate = rare.when(
            verdict.corrects, lambda: self.correct(checkpoint, frame, verdict), checkpoint.estimate
        )
        plan = self.schedule.hear(plan, verdict)
        return Review(verifier, plan, verdict.corrects, estimate, verdict.score)
