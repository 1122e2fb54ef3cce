"""When to spend the verifier."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Estimate
from protrack_jax.ptav.pairing import Schedule, Verdict


class Grid(NamedTuple):
    interval: jax.Array  # in the state, so that all intervals share a compiled program
    frames: jax.Array  # seen so far, the first included
    failing: jax.Array


def periodic(interval: int) -> Schedule:
    """The paper's: every `interval`-th frame, and every frame from a failure until a pass."""

    def watch(plan: Grid, estimate: Estimate) -> tuple[Grid, jax.Array]:
        plan = plan._replace(frames=plan.frames + 1)
        return plan, plan.failing | (plan.frames % plan.interval == 0)

    def hear(plan: Grid, verdict: Verdict) -> Grid:
        return plan._replace(failing=~verdict.passed)

    return Schedule(lambda: Grid(jnp.int32(interval), jnp.int32(1), jnp.bool(False)), watch, hear)
