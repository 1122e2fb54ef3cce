"""The host side of a batch: give jobs to free lanes, and decode their frames chunk by chunk."""

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, Future, wait
from typing import NamedTuple

import numpy as np

from protrack_jax import limits, runner
from protrack_jax.canvas import Stack, layout, pad_frame
from protrack_jax.errors import InputError
from protrack_jax.frame import Frame, check_box
from protrack_jax.prefetch import DECODE_THREADS, decoding_pool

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


@dataclasses.dataclass(eq=False)
class _Reader:
    """A job in its lane."""

    job: Job
    first: Frame
    read: Callable[[int], Frame]
    position: int = 1  # the next frame to ask for
    failed: bool = False


class _Plan(NamedTuple):
    """A chunk whose frames are still being decoded."""

    chunk: Chunk
    stack: Stack | None
    decoding: dict[int, tuple[_Reader, list[Future[Frame]]]]  # by lane

    @property
    def size(self) -> int:
        return max(1, sum(len(frames) for _, frames in self.decoding.values()))


def feed(jobs: list[Job], lanes: int) -> Iterator[Chunk]:
    """The chunks in order, while threads decode those that follow."""
    threads = max(DECODE_THREADS, min(lanes, os.cpu_count() or 1))
    plans: collections.deque[_Plan] = collections.deque()
    latest: dict[int, Frame] = {}
    with decoding_pool(threads) as pool:
        for plan in _plans(jobs, lanes, pool):
            plans.append(plan)
            # Enough must be left to keep every thread busy, however short the chunks are.
            while sum(later.size for later in itertools.islice(plans, 1, None)) >= threads:
                yield _completed(plans.popleft(), lanes, latest)
        while plans:
            yield _completed(plans.popleft(), lanes, latest)


def _plans(jobs: list[Job], lanes: int, pool: Executor) -> Iterator[_Plan]:
    """A chunk ends where the first of its jobs does, so that no lane waits for a refill."""
    waiting = collections.deque(jobs)
    readers: dict[int, _Reader] = {}
    while waiting or readers:
        chunk = Chunk([], {}, [])
        for lane in range(lanes):
            while waiting and lane not in readers:
                job = waiting.popleft()
                try:
                    readers[lane] = _Reader(job, *job.begin())
                    chunk.starts.append((lane, pad_frame(readers[lane].first), job.box))
                except InputError as error:
                    chunk.failures.append((job, error))
        if not readers:
            yield _Plan(chunk, None, {})
            continue
        like = next(iter(readers.values())).first
        length = max(1, runner.chunk_length(like) * _FULL_CHUNKS // max(lanes, _FULL_CHUNKS))
        steps = min(length, *(reader.job.frames - reader.position for reader in readers.values()))
        stack, decoding = Stack(like, lanes, length), {}
        for lane, reader in readers.items():
            span = range(reader.position, reader.position + steps)
            decode = functools.partial(_decode, reader, stack, lane)
            decoding[lane] = reader, [pool.submit(decode, *numbers) for numbers in enumerate(span)]
            chunk.spans[lane], reader.position = (reader.job, span), span.stop
        yield _Plan(chunk, stack, decoding)
        readers = {n: r for n, r in readers.items() if r.position < r.job.frames and not r.failed}


def _decode(reader: _Reader, stack: Stack, lane: int, step: int, index: int) -> Frame:
    frame = reader.read(index)
    if layout(frame) != stack.layout:
        raise LayoutChanged
    return stack.put(frame, lane, step)


def _completed(plan: _Plan, lanes: int, latest: dict[int, Frame]) -> Chunk:
    """Wait for the frames. An idle lane is shown its `latest`, so it asks for no re-detection."""
    chunk, stack, decoding = plan
    if stack is None:
        return chunk
    steps = max(len(frames) for _, frames in decoding.values())
    for lane, (reader, frames) in decoding.items():
        wait(frames)  # even after an error, lest a thread write to a stack that is in use
        try:
            latest[lane] = [reader.first, *(frame.result() for frame in frames)][-1]
        except InputError as error:
            if not reader.failed:
                chunk.failures.append((reader.job, error))
            reader.failed = True
        if reader.failed:  # perhaps in an earlier chunk, when this one was planned already
            del chunk.spans[lane]
    for lane in set(range(lanes)) - set(chunk.spans):
        for step in range(steps):
            latest[lane] = stack.put(latest.get(lane, reader.first), lane, step)
    return chunk._replace(frames=stack.frames)
