"""The paper's refinement stage: a second STARK, on a tight crop around any tracker's box."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import jax

from protrack_jax.core import Box, Frame, Params, State, Wrapper, wrap
from protrack_jax.engine.device import resolve_precision
from protrack_jax.trackers import stark
from protrack_jax.trackers.loading import LoadedTracker, as_loaded


@dataclasses.dataclass(frozen=True)
class RefinedConfig:
    tracker: Any
    refiner: stark.StarkConfig


@dataclasses.dataclass(frozen=True)
class Refiner(Wrapper):
    """Its parameters are the pair of the tracker's and its own. It keeps its first template."""

    config: stark.StarkConfig

    def inner_params(self, params: Params) -> Params:
        return params[0]

    def init(self, params: Params, frame: Frame, box: Box) -> State:
        return stark.build(self.config).init(params[1], frame, box)

    def adjust(
        self, params: Params, own: State, frame: Frame, box: Box, score: Any
    ) -> tuple[Box, Any]:
        refiner = stark.build(self.config)
        aimed, _ = refiner.correct(params[1], own, frame, box)
        return refiner.locate(params[1], aimed, frame).box, ()


def with_refiner(tracker: str | LoadedTracker, checkpoint: str | os.PathLike[str]) -> LoadedTracker:
    """The tracker with its boxes refined, in its own precision if it has one."""
    inner = as_loaded(tracker)
    precision = resolve_precision(getattr(inner.config, "precision", "auto"))
    config = stark.StarkConfig(precision, update_interval=0)
    model = jax.device_put(stark.load("stark_refiner", config, Path(checkpoint)))
    return LoadedTracker(
        f"{inner.name}_refined",
        RefinedConfig(inner.config, config),
        inner.checkpoint or Path(checkpoint),
        wrap(inner.tracker, Refiner(config)),
        (inner.params, model),
    )
