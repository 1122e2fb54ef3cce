"""STARK_RGBD, the ensemble behind the paper's scores: STARK-DeiT, SuperDiMP and the refiner."""

import dataclasses
from pathlib import Path
from typing import Any

from protrack_jax.core import Params, Tracker, TrackerSpec
from protrack_jax.engine.device import Precision
from protrack_jax.errors import require_range
from protrack_jax.trackers import discriminative, stark
from protrack_jax.trackers.refine import Refiner
from protrack_jax.trackers.stark_rgbd.ensemble import ensemble
from protrack_jax.weights.official import find_checkpoints

_SUPER_DIMP = discriminative.SPECS["super_dimp"]


@dataclasses.dataclass(frozen=True)
class StarkRgbdConfig:
    precision: Precision = "auto"
    fallback_below: float = 0.2  # STARK's score, once rescored by motion, at which SuperDiMP leads
    seed: int = 0  # of SuperDiMP's random draws

    def __post_init__(self) -> None:
        require_range("fallback_below", self.fallback_below, 0, 1)

    def of_starks(self) -> stark.StarkConfig:
        return stark.StarkConfig(self.precision, update_interval=0)

    def of_super_dimp(self) -> Any:
        return dataclasses.replace(_SUPER_DIMP.config, precision=self.precision, seed=self.seed)


def load(config: StarkRgbdConfig, checkpoint: Path | None) -> Params:
    networks = "stark_deit", "super_dimp", "stark_refiner"
    main, fallback, refiner = find_checkpoints("stark_rgbd", checkpoint, *networks)
    return (
        (
            stark.load("stark_deit", config.of_starks(), main),
            _SUPER_DIMP.load(config.of_super_dimp(), fallback),
        ),
        stark.load("stark_refiner", config.of_starks(), refiner),
    )


def build(config: StarkRgbdConfig) -> Tracker:
    main, fallback = stark.build(config.of_starks()), _SUPER_DIMP.build(config.of_super_dimp())
    return ensemble(main, fallback, Refiner(config.of_starks()), config.fallback_below)


SPECS = {"stark_rgbd": TrackerSpec(StarkRgbdConfig(), build, load)}
