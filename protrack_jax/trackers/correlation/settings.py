"""The settings that every correlation filter has."""

import dataclasses

from protrack_jax.core.boxes import Box, around, center
from protrack_jax.errors import require_range


@dataclasses.dataclass(frozen=True)
class FilterConfig:
    cells: int  # along each side of the search window
    padding: float  # the window is 1 + padding times the target
    learning_rate: float

    def __post_init__(self) -> None:
        require_range("cells", self.cells, 8, 128)
        require_range("padding", self.padding, 0.25, 5)
        require_range("learning_rate", self.learning_rate, 0, 1)

    @property
    def target_cells(self) -> float:
        return self.cells / (1 + self.padding)

    def window(self, box: Box) -> Box:
        return around(center(box), box[2:] * (1 + self.padding))
