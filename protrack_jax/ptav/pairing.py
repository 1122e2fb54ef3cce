"""What PTAV is made of: a fast tracker, a verifier, and a schedule that says when to verify.

The final boxes are those of verifying at once. A verdict that comes later is applied to the frame
that it is about, and the frames since are tracked again, so a lag changes only the work done.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Estimate, Frame, Output, Params, State, Tracker, control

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


class Pairing(NamedTuple):
    fast: Tracker
    verifier: Verifier
    schedule: Schedule


class Checkpoint(NamedTuple):
    """What a rollback to one frame needs, but for the frame itself."""

    before: State  # the fast tracker's, before it saw the frame
    estimate: Estimate


class Review(NamedTuple):
    """What became of one frame, checked or not."""

    verifier: State
    plan: Plan
    corrected: jax.Array
    fast: State  # after the frame, if it was corrected
    output: Output


def review(
    pairing: Pairing,
    params: Params,
    state: PtavState,
    checkpoint: Checkpoint,
    frame: Frame,
    real: Any = True,
) -> Review:
    """Check the frame if the schedule asks. Padding is not `real`, and does not count."""
    before, estimate = checkpoint
    plan, due = pairing.schedule.watch(state.plan, estimate)
    plan = control.select(real, plan, state.plan)
    return control.if_per_lane(
        due & real,
        lambda: check(pairing, params, state._replace(plan=plan), checkpoint, frame),
        Review(state.verifier, plan, jnp.bool(False), before, estimate.output),
    )


def check(
    pairing: Pairing, params: Params, state: PtavState, checkpoint: Checkpoint, frame: Frame
) -> Review:
    """All the slow work on one frame. Here, both halves of the pairing take the same `params`."""
    before, estimate = checkpoint
    verifier, verdict = pairing.verifier.check(params, state.verifier, frame, estimate)

    def correct() -> tuple[State, Output]:
        fast, box = pairing.fast.correct(params, before, frame, verdict.box, verdict.score)
        mask = estimate.mask  # of what it took for the target
        return fast, Output(box, verdict.score, mask and mask._replace(logits=-abs(mask.logits)))

    uncorrected = before, estimate.output._replace(score=verdict.score)
    fast, output = control.if_per_lane(verdict.corrects, correct, uncorrected)
    plan = pairing.schedule.hear(state.plan, verdict)
    return Review(verifier, plan, verdict.corrects, fast, output)
