"""`ptav`: a colour-aware filter on every frame, and sam2 where that is unsure."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import ABSENT_BELOW, Box, Estimate, Frame, Params, Tracker, boxes
from protrack_jax.errors import require_range
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.ptav.pairing import Pairing, PtavParams, Schedule, Verdict, Verifier
from protrack_jax.trackers import sam2
from protrack_jax.trackers.correlation import color_filter
from protrack_jax.trackers.sam2.tracker import Sam2State
from protrack_jax.weights.sam2 import load_sam2

AGREEMENT = 0.6  # the overlap at which the fast tracker passes
STRIDE = 3  # the frames that one check stands for
SAVINGS = 4.0  # the most checks that easy frames can put by for hard ones
# A frame's doubt is in checks per interval, and a check is due when half of one has added up.
BASE_DOUBT = 0.35  # even a sure filter drifts, and never resizes
LOW_PEAK_DOUBT = 2.2
FAILED_DOUBT = 0.6
ABSENT_DOUBT = 2.0
SURE_PEAK = 0.6
FIRST_DOUBT = 0.3  # the filter has seen one frame only


@dataclasses.dataclass(frozen=True)
class PtavConfig(sam2.Sam2Config):
    memory_interval: int = 1  # counted in checks
    interval: float = 5.0  # frames for each check, at least, over a long run; more is faster
    lag: int = 0  # every check corrects the box, so a lag costs a replay each time

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("interval", self.interval, 1, 10**6)


class Budget(NamedTuple):
    income: jax.Array  # checks a frame; in the state, so that all intervals share a program
    credit: jax.Array  # checks in hand
    doubt: jax.Array  # gathered since the last check
    failed: jax.Array


def on_doubt(interval: float) -> Schedule:
    """Each frame earns 1 / interval of a check. The fewer in hand, the more doubt one takes."""

    def start() -> Budget:
        income, credit, doubt = map(jnp.float32, (1 / interval, SAVINGS, FIRST_DOUBT))
        return Budget(income, credit, doubt, jnp.bool(False))

    def watch(plan: Budget, estimate: Estimate) -> tuple[Budget, jax.Array]:
        peak = estimate.match
        tracking = BASE_DOUBT + LOW_PEAK_DOUBT * (1 - peak / SURE_PEAK).clip(0, 1) ** 3
        searching = ABSENT_DOUBT * jnp.where(peak > ABSENT_BELOW, 4, 1)
        present = estimate.score >= ABSENT_BELOW
        unease = jnp.where(present, tracking + FAILED_DOUBT * plan.failed, searching)
        credit = jnp.minimum(plan.credit + plan.income, SAVINGS)
        doubt = plan.doubt + unease * plan.income
        due = (credit >= 1) & (doubt * credit / SAVINGS >= 0.5)
        return plan._replace(credit=credit, doubt=doubt), due

    def hear(plan: Budget, verdict: Verdict) -> Budget:
        return Budget(plan.income, plan.credit - 1, jnp.float32(0), ~verdict.passed)

    return Schedule(start, watch, hear)


def sam2_verifier(config: sam2.Sam2Config) -> Verifier:
    """It corrects position, size and aspect, and reports absence."""
    tracker = sam2.build(config, STRIDE)

    def init(params: Params, frame: Frame, box: Box) -> Sam2State:
        # The fast tracker already holds on to the centre that the user drew.
        state = tracker.init(params, frame, box)
        style = state.target.style._replace(offset=jnp.zeros(2))
        return state._replace(target=state.target._replace(style=style))

    def check(
        params: Params, state: Sam2State, frame: Frame, estimate: Estimate
    ) -> tuple[Sam2State, Verdict]:
        # Misses keep counting until the fast tracker thinks that it sees the target again.
        seen = estimate.score if estimate.match is None else estimate.match
        state, _ = tracker.correct(params, state, frame, estimate.box, seen)
        state, found = tracker.step(params, state, frame)
        box = state.target.box  # while it is absent, where it was sought
        passed = (found.score >= ABSENT_BELOW) & (boxes.iou(box, estimate.box) > AGREEMENT)
        return state, Verdict(passed, jnp.bool(True), box, found.score)

    return Verifier(init, check)


def build(config: PtavConfig) -> Tracker:
    pairing = Pairing(color_filter.COLOR_FILTER, sam2_verifier(config), on_doubt(config.interval))
    return ptav_tracker(pairing, config.lag)


def load(config: PtavConfig, checkpoint: Path | None) -> PtavParams:
    return PtavParams((), load_sam2(checkpoint, config.precision, config.model))
