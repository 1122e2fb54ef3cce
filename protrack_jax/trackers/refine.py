"""The paper's refinement stage: a second STARK, on a tight crop around any tracker's box."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.runtime import resolve_precision
from protrack_jax.tracker import Estimate, Params, State, Tracker
from protrack_jax.trackers import LoadedTracker, as_loaded, stark


@dataclasses.dataclass(frozen=True)
class RefinedConfig:
    tracker: Any
    refiner: stark.StarkConfig


class RefinedState(NamedTuple):
    tracker: State
    refiner: State


def with_refiner(tracker: str | LoadedTracker, checkpoint: str | os.PathLike[str]) -> LoadedTracker:
    """The tracker with its boxes refined, in its own precision if it has one."""
    inner = as_loaded(tracker)
    precision = resolve_precision(getattr(inner.config, "precision", "auto"))
    config = stark.StarkConfig(precision, update_interval=0)  # the paper's keeps its first template
    model = jax.device_put(stark.load("stark_refiner", config, Path(checkpoint)))
    return LoadedTracker(
        f"{inner.name}_refined",
        RefinedConfig(inner.config, config),
        inner.checkpoint or Path(checkpoint),
        refine(inner.tracker, config),
        (inner.params, model),
    )


@functools.cache
def refine(tracker: Tracker, config: stark.StarkConfig) -> Tracker:
    """Takes the pair of the two's parameters. The score and the score map stay the tracker's."""
    refiner = stark.build(config)

    def init(params: Params, frame: Frame, box: Box) -> RefinedState:
        return RefinedState(
            tracker.init(params[0], frame, box), refiner.init(params[1], frame, box)
        )

    def locate(params: Params, state: RefinedState, frame: Frame) -> Estimate:
        coarse = tracker.locate(params[0], state.tracker, frame)
        fine = refiner.locate(params[1], state.refiner._replace(box=coarse.box), frame)
        return coarse._replace(box=fine.box, reuse=(coarse, fine.box))

    def update(
        params: Params, state: RefinedState, frame: Frame, estimate: Estimate
    ) -> RefinedState:
        coarse, fine_box = estimate.reuse
        box = unless_replaced(coarse.box, fine_box, estimate)
        own = coarse._replace(box=box, score=estimate.score)
        return RefinedState(
            tracker.update(params[0], state.tracker, frame, own),
            refiner.update(params[1], state.refiner, frame, estimate),
        )

    return Tracker(init, locate, update)


def unless_replaced(own: Box, reported: Box, estimate: Estimate) -> Box:
    """A part goes on from its own box, unless an outer wrapper has replaced the reported one."""
    return jnp.where((estimate.box == reported).all(), own, estimate.box)
