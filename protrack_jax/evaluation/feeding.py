"""The host side of a batch: give jobs to free lanes, and decode their frames chunk by chunk."""

import collections
import dataclasses
import os
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from protrack_jax import limits, runner
from protrack_jax.errors import InputError
from protrack_jax.frame import Frame, check_box, layout, pad_frame, stack_frames

_FULL_CHUNKS = 8  # beyond this many lanes, chunks shorten so that their memory stays the same


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    frames: int
    box: np.ndarray  # in the first frame
    layout: Hashable  # of its first frame; only jobs with equal ones share a batch
    open: Callable[[], Callable[[int], Frame]]  # called only once a lane takes the job

    def begin(self) -> tuple[Frame, Callable[[int], Frame]]:
        """The first frame, and what reads the others, which must have its size."""
        read = self.open()
        first = read(0)
        check_box(self.box, first)

        def read_later(index: int) -> Frame:
            frame = read(index)
            if (frame.size != first.size).any():
                raise limits.changed_size(f"image {index + 1}", frame.size, first.size)
            return frame

        return first, read_later


class Chunk(NamedTuple):
    starts: list[tuple[int, Frame, np.ndarray]]  # lane, first frame and box
    spans: dict[int, tuple[Job, range]]  # by lane: which of its job's frames follow
    failures: list[tuple[Job, InputError]]
    frames: Frame | None = None  # [lanes, steps]


class LayoutChanged(InputError):
    """A frame no longer fits the batch's compiled program."""


class _Reader:
    """One job's frames in order, decoded a chunk ahead."""

    def __init__(self, job: Job, lanes: int, pool: Executor) -> None:
        self.job, self.position = job, 1
        self._pool = pool
        self._decoding: collections.deque[Future[Frame]] = collections.deque()
        self.first, self._read = job.begin()
        shared = runner.chunk_length(self.first) * _FULL_CHUNKS // max(lanes, _FULL_CHUNKS)
        self.chunk_length = max(1, shared)
        self._ahead = max(self.chunk_length, runner.DECODE_THREADS // lanes + 1)  # no thread idles
        self._decode_ahead()

    @property
    def remaining(self) -> int:
        return self.job.frames - self.position

    def take(self, count: int) -> list[Frame]:
        due = [self._decoding.popleft() for _ in range(count)]
        self.position += count
        self._decode_ahead()
        frames = [future.result() for future in due]
        if any(layout(frame) != self.job.layout for frame in frames):
            raise LayoutChanged
        return frames

    def _decode_ahead(self) -> None:
        for offset in range(len(self._decoding), min(self._ahead, self.remaining)):
            self._decoding.append(self._pool.submit(self._read, self.position + offset))


def feed(jobs: list[Job], lanes: int) -> Iterator[Chunk]:
    """A chunk ends where the first of its jobs does, so that no lane waits for a refill."""
    waiting = collections.deque(jobs)
    readers: dict[int, _Reader] = {}
    latest: dict[int, Frame] = {}  # an idle lane keeps seeing this, so it asks for no re-detection
    with ThreadPoolExecutor(max(runner.DECODE_THREADS, min(lanes, os.cpu_count() or 1))) as pool:
        while waiting or readers:
            chunk = Chunk([], {}, [])
            for lane in range(lanes):
                while waiting and lane not in readers:
                    job = waiting.popleft()
                    try:
                        readers[lane] = _Reader(job, lanes, pool)
                        latest[lane] = readers[lane].first
                        chunk.starts.append((lane, pad_frame(latest[lane]), job.box))
                    except InputError as error:
                        chunk.failures.append((job, error))
            if not readers:
                yield chunk
                continue

            some = next(iter(readers.values()))
            steps = min(some.chunk_length, *(reader.remaining for reader in readers.values()))
            grid = [[latest.get(lane, some.first)] * max(steps, 1) for lane in range(lanes)]
            for lane, reader in list(readers.items()):
                span = range(reader.position, reader.position + steps)
                try:
                    grid[lane] = reader.take(steps) or grid[lane]
                    latest[lane], chunk.spans[lane] = grid[lane][-1], (reader.job, span)
                except InputError as error:
                    chunk.failures.append((reader.job, error))
                if lane not in chunk.spans or not reader.remaining:
                    del readers[lane]
            yield chunk._replace(frames=_stack(grid, some.chunk_length))


def _stack(grid: list[list[Frame]], length: int) -> Frame:
    """[lanes, length] frames. The padding has no pixels to copy."""
    blank = grid[0][0]._replace(pixels={name: p[:0] for name, p in grid[0][0].pixels.items()})
    stacked = stack_frames([f for row in grid for f in (*row, *[blank] * (length - len(row)))])
    return jax.tree.map(lambda leaf: leaf.reshape(len(grid), length, *leaf.shape[1:]), stacked)
