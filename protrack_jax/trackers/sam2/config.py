"""The settings of `sam2`."""

import dataclasses

from protrack_jax.engine.device import Precision
from protrack_jax.errors import InputError, require_range
from protrack_jax.models.sam2.image_encoder import Size
from protrack_jax.models.sam2.network import MAX_MEMORIES


@dataclasses.dataclass(frozen=True)
class Sam2Config:
    model: Size = "tiny"
    precision: Precision = "auto"
    crop_size: int = 192  # the network's input side
    search_factor: float = 3.2  # the search region's side over the target's
    memories: int = 4  # remembered frames, the first included
    memory_interval: int = 4  # frames between memories of a calm target

    def __post_init__(self) -> None:
        require_range("crop_size", self.crop_size, 64, 1024)
        require_range("search_factor", self.search_factor, 1.5, 16)
        require_range("memories", self.memories, 2, MAX_MEMORIES)
        require_range("memory_interval", self.memory_interval, 1, 1000)
        if self.crop_size % 32:
            raise InputError(f"crop_size is {self.crop_size}; give a multiple of 32")
