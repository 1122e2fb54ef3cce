"""Raw events, accumulated into one picture a frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.alignment import Size
from protrack_jax.io.event_files import event_blocks

_LEVELS = np.array([127, 255, 0], np.uint8)  # indexed by the sign of a pixel's sum
_COLUMNS = "order the columns t x y p, or name them in a header"


class Accumulator:
    """Pictures of consecutive spans of time, the first of which is `period` long."""

    def __init__(self, path: Path, size: Size, period: float) -> None:
        self._size, self._period, self._end = size, period, np.nan
        self._blocks = _checked(path, size, period)
        self._block = next(self._blocks, None)

    def until(self, end: float) -> np.ndarray | None:
        """White where a pixel's polarities sum above 0, and black below. None after the events."""
        window = end - self._period if np.isnan(self._end) else self._end, end
        sums, reached, self._end = np.zeros(self._size[0] * self._size[1], np.int32), False, end
        while self._block is not None:
            times, pixels, signs = self._block
            low, high = np.searchsorted(times, window, "right")
            np.add.at(sums, pixels[low:high], signs[low:high])
            reached |= low < len(times)
            if high < len(times):
                break
            self._block = next(self._blocks, None)
        return _LEVELS[np.sign(sums)].reshape(self._size[::-1]) if reached else None


def first_block(path: Path) -> np.ndarray:
    block = next(event_blocks(path), None)
    if block is None:
        raise InputError(f"{path} holds no events; give one t x y p row for each")
    _check_columns(block, 0, path)
    return block


def _checked(path: Path, size: Size, jitter: float) -> Iterator[tuple[np.ndarray, ...]]:
    """Each block's times, pixels and signs. An event up to `jitter` late counts where it stands."""
    latest, count = -np.inf, 0
    for block in event_blocks(path):
        t, x, y, polarity = block.T
        times = np.maximum(np.maximum.accumulate(t), latest)
        _check_columns(block, count, path)
        for sound, fault in (
            (
                (x >= 0) & (y >= 0) & (x < size[0]) & (y < size[1]),
                f"lies outside {size[0]}×{size[1]} pixels; give --event_size, or {_COLUMNS}",
            ),
            (t >= times - jitter, "is out of order; sort the events by time"),
        ):
            _require(sound, block, count, path, fault)
        latest, count = times[-1], count + len(block)
        yield times, (y * size[0] + x).astype(np.intp), np.where(polarity > 0, 1, -1).astype("i4")


def _check_columns(block: np.ndarray, before: int, path: Path) -> None:
    _, x, y, polarity = block.T
    for sound, fault in (
        (np.isfinite(block).all(axis=1), "is not four finite numbers; mend it"),
        (np.isin(polarity, (-1, 0, 1)), f"has no polarity of 0, 1 or −1; {_COLUMNS}"),
        ((x == np.floor(x)) & (y == np.floor(y)), f"is not at a whole pixel; {_COLUMNS}"),
    ):
        _require(sound, block, before, path, fault)


def _require(sound: np.ndarray, block: np.ndarray, before: int, path: Path, fault: str) -> None:
    if not sound.all():
        values = " ".join(f"{value:.16g}" for value in block[sound.argmin()])
        raise InputError(f"{path}: event {before + sound.argmin() + 1} ({values}) {fault}")
