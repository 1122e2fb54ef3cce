"""What sets the five trackers apart: settings that a user may change, and a fixed recipe."""

import dataclasses
from typing import Literal, NamedTuple

from protrack_jax.engine.device import Precision
from protrack_jax.errors import InputError, require_range
from protrack_jax.models.discriminative.classifier import STRIDE

LEAST_MEMORY = 32  # room for the first frame's samples, and for some more


@dataclasses.dataclass(frozen=True)
class DiscriminativeConfig:
    """The defaults are SuperDiMP's."""

    precision: Precision = "auto"
    seed: int = 0
    crop_size: int = 352
    search_factor: float = 6.0  # the crop's side over the target's
    not_found_below: float = 0.25  # the raw peak
    memory_size: int = 50
    learning_rate: float = 0.01  # a new sample's weight; a hard negative's is twice that
    train_interval: int = 20
    first_steps: int = 10  # of the filter's optimiser, on the first frame
    train_steps: int = 2  # every `train_interval` frames
    hard_negative_steps: int = 1
    box_steps: int = 10  # up the IoU-Net's gradient; 0 keeps the box's size

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**31 - 1)
        require_range("crop_size", self.crop_size, 64, 1024)
        if self.crop_size % (2 * STRIDE):
            raise InputError(f"crop_size is {self.crop_size}; give a multiple of {2 * STRIDE}")
        require_range("search_factor", self.search_factor, 1, 32)
        require_range("not_found_below", self.not_found_below, 0.001, 1)
        require_range("memory_size", self.memory_size, LEAST_MEMORY, 1000)
        require_range("learning_rate", self.learning_rate, 0.0001, 0.4)
        require_range("train_interval", self.train_interval, 1, 2**31 - 1)
        for name in ("first_steps", "train_steps", "hard_negative_steps", "box_steps"):
            require_range(name, getattr(self, name), 0, 1000)

    @property
    def target_side(self) -> float:
        """In the crop's pixels."""
        return self.crop_size / self.search_factor

    @property
    def label_sigma(self) -> float:
        """In cells."""
        return self.target_side / STRIDE / 4


@dataclasses.dataclass(frozen=True)
class KeepTrackConfig(DiscriminativeConfig):
    crop_size: int = 480
    search_factor: float = 8.0
    candidate_above: float = 0.05  # the score from which a local peak is followed
    max_candidates: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("candidate_above", self.candidate_above, 0, self.not_found_below)
        require_range("max_candidates", self.max_candidates, 1, 512)


class Augmentation(NamedTuple):
    """The first frame's samples, beyond the plain one, four shifted ones and a mirrored one."""

    blurs: tuple[tuple[float, float], ...]  # standard deviations along x and y, in pixels
    angles: tuple[float, ...]  # in degrees
    dropouts: int


class Recipe(NamedTuple):
    augmentation: Augmentation
    keeps_crop_inside: bool
    box_ascent: Literal["scaled", "relative"]


_FEW = Augmentation(((1, 3), (3, 1), (2, 2)), (10, -10, 45, -45), 2)
_MANY = Augmentation(
    ((0.2, 2), (2, 0.2), *_FEW.blurs), (5, -5, 10, -10, 20, -20, 30, -30, 45, -45, -60, 60), 7
)
ATOM = Recipe(_MANY, False, "scaled")
DIMP = Recipe(_FEW, False, "scaled")
PRDIMP = Recipe(_FEW, True, "relative")  # SuperDiMP's and KeepTrack's too
