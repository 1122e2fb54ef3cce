"""`ptav`: the scout on every frame, and sam2 where the scout is unsure."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.errors import require_range
from protrack_jax.ptav import scout
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.ptav.pairing import Pairing, PtavParams, Schedule, Verdict
from protrack_jax.ptav.segmenter import sam2_verifier
from protrack_jax.tracker import ABSENT_BELOW, Estimate, Tracker
from protrack_jax.trackers.sam2 import Sam2Config
from protrack_jax.weights.sam2 import load_sam2

SAVINGS = 4.0  # the most checks that easy frames can put by for hard ones
# A frame's doubt is in checks per interval, and a check is due when half of one has added up.
BASE_DOUBT = 0.35  # even a sure filter drifts, and never resizes
LOW_PEAK_DOUBT = 2.2
FAILED_DOUBT = 0.6
ABSENT_DOUBT = 2.0
SURE_PEAK = 0.6
FIRST_DOUBT = 0.3  # the filter has seen one frame only


@dataclasses.dataclass(frozen=True)
class PtavConfig(Sam2Config):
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
        peak = estimate.reuse.peak
        tracking = BASE_DOUBT + LOW_PEAK_DOUBT * (1 - peak / SURE_PEAK).clip(0, 1) ** 3
        searching = ABSENT_DOUBT * jnp.where(peak > scout.RETURN_PEAK, 4, 1)
        present = estimate.score >= ABSENT_BELOW
        unease = jnp.where(present, tracking + FAILED_DOUBT * plan.failed, searching)
        credit = jnp.minimum(plan.credit + plan.income, SAVINGS)
        doubt = plan.doubt + unease * plan.income
        due = (credit >= 1) & (doubt * credit / SAVINGS >= 0.5)
        return plan._replace(credit=credit, doubt=doubt), due

    def hear(plan: Budget, verdict: Verdict) -> Budget:
        return Budget(plan.income, plan.credit - 1, jnp.float32(0), ~verdict.passed)

    return Schedule(start, watch, hear)


def build(config: PtavConfig) -> Tracker:
    pairing = Pairing(scout.SCOUT, sam2_verifier(config), on_doubt(config.interval), scout.correct)
    return ptav_tracker(pairing, config.lag)


def load(config: PtavConfig, checkpoint: Path | None) -> PtavParams:
    return PtavParams((), load_sam2(checkpoint, config.precision))
