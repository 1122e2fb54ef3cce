"""Raw events, accumulated into one picture a frame."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.event_files import event_blocks

Size = tuple[int, int]  # width, height
_LEVELS = np.array([127, 255, 0], np.uint8)  # indexed by the sign of a pixel's sum
_NANOSECONDS_FROM = 1e17  # as microseconds since 1970, that would be the year 5138


def at_rate(path: Path, size: Size, fps: float) -> Iterator[np.ndarray]:
    """Frame n holds the n-th 1/fps seconds from the first event. They end with the events."""
    times = _first_block(path)[:, 0]
    per_second = 1 if (times % 1).any() else 1e6 if times[0] < _NANOSECONDS_FROM else 1e9
    period = per_second / fps
    origin = times[0] - max(1e-6 * period, np.spacing(times[0]))
    yield from _accumulate(path, size, (origin + n * period for n in itertools.count()), period)


def at_times(path: Path, size: Size, times: Iterable[float], start: int) -> Iterator[np.ndarray]:
    """Frame n holds the events after frame n − 1's time, up to its own.

    Frame 0 looks back as far as frame 1 does. The events must begin by the frame after `start`.
    """
    events, times = _first_block(path)[:, 0], iter(times)
    opening = list(itertools.islice(times, 2))
    if len(opening) < 2:
        raise InputError(f"{path} needs the times of at least two frames; give more, or --fps")
    period = opening[1] - opening[0]
    clock = "give the frames' times in the events' unit and on their clock"
    if period < 1 and not (events % 1).any():
        raise InputError(f"{path} has whole times, and frames are {period:g} apart; {clock}")
    ends, edges = itertools.tee(itertools.chain(opening, times))
    frames = _accumulate(path, size, itertools.chain([opening[0] - period], edges), period)
    for index, end in enumerate(ends):
        if index > start and end < events[0]:
            raise InputError(
                f"{path} begins at {events[0]:.16g}, after frame {index} at {end:.16g}; "
                f"{clock}, or begin later with --start"
            )
        if (frame := next(frames, None)) is None:
            raise InputError(
                f"{path}, which begins at {events[0]:.16g}, has ended before frame {index} at "
                f"{end:.16g}; {clock}, or stop there with --frames {max(index - start, 1)}"
            )
        yield frame


def _first_block(path: Path) -> np.ndarray:
    block = next(event_blocks(path), None)
    if block is None:
        raise InputError(f"{path} holds no events; give one t x y p row for each")
    _require(np.isfinite(block).all(axis=1), block, 0, path, "is not four finite numbers; mend it")
    return block


def _accumulate(
    path: Path, size: Size, edges: Iterable[float], period: float
) -> Iterator[np.ndarray]:
    """Between each two edges: white where a pixel's polarities sum above 0, and black below."""
    blocks = _checked(path, size, period)
    block = next(blocks, None)
    for window in itertools.pairwise(edges):
        sums, reached = np.zeros(size[0] * size[1], np.int32), False
        while block is not None:
            times, pixels, signs = block
            low, high = np.searchsorted(times, window, "right")
            np.add.at(sums, pixels[low:high], signs[low:high])
            reached |= low < len(times)
            if high < len(times):
                break
            block = next(blocks, None)
        if not reached:
            return
        yield _LEVELS[np.sign(sums)].reshape(size[::-1])


def _checked(path: Path, size: Size, jitter: float) -> Iterator[tuple[np.ndarray, ...]]:
    """Each block's times, pixels and signs. An event up to `jitter` late counts where it stands."""
    latest, count = -np.inf, 0
    for block in event_blocks(path):
        t, x, y, polarity = block.T
        times = np.maximum(np.maximum.accumulate(t), latest)
        columns = "order the columns t x y p, or name them in a header"
        for sound, fault in (
            (np.isfinite(block).all(axis=1), "is not four finite numbers; mend it"),
            (np.isin(polarity, (-1, 0, 1)), f"has no polarity of 0, 1 or −1; {columns}"),
            ((x == np.floor(x)) & (y == np.floor(y)), f"is not at a whole pixel; {columns}"),
            (
                (x >= 0) & (y >= 0) & (x < size[0]) & (y < size[1]),
                f"lies outside {size[0]}×{size[1]} pixels; give --event_size, or {columns}",
            ),
            (t >= times - jitter, "is out of order; sort the events by time"),
        ):
            _require(sound, block, count, path, fault)
        latest, count = times[-1], count + len(block)
        yield times, (y * size[0] + x).astype(np.intp), np.where(polarity > 0, 1, -1).astype("i4")


def _require(sound: np.ndarray, block: np.ndarray, before: int, path: Path, fault: str) -> None:
    if not sound.all():
        values = " ".join(f"{value:.16g}" for value in block[sound.argmin()])
        raise InputError(f"{path}: event {before + sound.argmin() + 1} ({values}) {fault}")
