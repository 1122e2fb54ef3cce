"""What a tracker is: three pure functions over a state of fixed shapes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

from protrack_jax.boxes import Box
from protrack_jax.frame import Frame

Params = Any  # frozen weights
State = Any  # everything that the next frame needs

ABSENT_BELOW = 0.25  # every tracker scales its score so that less than this means "not in view"


class Estimate(NamedTuple):
    box: Box
    score: jax.Array  # in [0, 1]: the confidence that the box is the target
    window: Box  # the region that was searched
    score_map: jax.Array  # [rows, columns] over the window; higher is more like the target
    reuse: Any = ()  # work that `update` need not repeat


class Tracker(NamedTuple):
    """A wrapper may act between `locate` and `update`, and may replace the box and the score.

    The three functions define the tracker. `scan` and `live` are optional, other ways to schedule
    the same work, so a wrapper leaves them out.
    """

    init: Callable[[Params, Frame, Box], State]
    locate: Callable[[Params, State, Frame], Estimate]
    update: Callable[[Params, State, Frame, Estimate], State]  # move there, and learn
    scan: Callable[[Params, State, Frame, jax.Array], Any] | None = None  # as `runner.scan_chunk`
    live: Callable[[Params, State, Frame], Any] | None = None  # makes a `following.Follower`

    def step(self, params: Params, state: State, frame: Frame) -> tuple[State, Estimate]:
        estimate = self.locate(params, state, frame)
        return self.update(params, state, frame, estimate), estimate


class TrackerSpec(NamedTuple):
    """How to make the tracker behind a name."""

    config: Any  # a frozen dataclass holding the defaults; `--set` replaces its fields
    build: Callable[[Any], Tracker]
    load: Callable[[Any, Path | None], Params]  # from the configuration and `--checkpoint`
