"""The host side of a batch: give jobs to free lanes, and decode their frames chunk by chunk."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np

from protrack_jax import limits, runner
from protrack_jax.canvas import Stack, layout, pad_frame
from protrack_jax.errors import InputError
from protrack_jax.frame import Frame, check_box
from protrack_jax.prefetch import DECODE_THREADS, decoding_pool

FULL_CHUNKS = 8  # beyond this many lanes, chunks shorten so that their memory stays the same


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


class _Place(NamedTuple):
    """Where in a chunk a reader's frame goes."""

    reader: _Reader
    number: int
    lane: int
    step: int


class _Plan(NamedTuple):
    """A chunk whose frames are still being decoded."""

    chunk: Chunk
    stack: Stack | None
    readers: dict[int, _Reader]  # by lane
    decoding: list[Future[list[tuple[int, Frame | InputError]]]]  # each frame beside its lane

    @property
    def tasks(self) -> int:
        return max(1, len(self.decoding))


def feed(jobs: list[Job], lanes: int) -> Iterator[Chunk]:
    """The chunks in order, while threads decode those that follow."""
    threads = max(DECODE_THREADS, min(lanes, os.cpu_count() or 1))
    plans: collections.deque[_Plan] = collections.deque()
    latest: dict[int, Frame] = {}
    with decoding_pool(threads) as pool:
        for plan in _plans(jobs, lanes, pool, threads):
            plans.append(plan)
            # Enough must be left to keep every thread busy, however short the chunks are.
            while sum(later.tasks for later in itertools.islice(plans, 1, None)) >= threads:
                yield _completed(plans.popleft(), lanes, latest)
        while plans:
            yield _completed(plans.popleft(), lanes, latest)


def _plans(jobs: list[Job], lanes: int, pool: Executor, threads: int) -> Iterator[_Plan]:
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
            yield _Plan(chunk, None, {}, [])
            continue
        like = next(iter(readers.values())).first
        length = max(1, runner.chunk_length(like) * FULL_CHUNKS // max(lanes, FULL_CHUNKS))
        steps = min(length, *(reader.job.frames - reader.position for reader in readers.values()))
        stack, places = Stack(like, lanes, length), []
        for lane, reader in readers.items():
            span = range(reader.position, reader.position + steps)
            places += [_Place(reader, index, lane, step) for step, index in enumerate(span)]
            chunk.spans[lane], reader.position = (reader.job, span), span.stop
        # Few tasks, as each costs time under the GIL, which is what limits a host of many cores.
        share = max(1, len(places) // threads)
        shares = (places[first : first + share] for first in range(0, len(places), share))
        yield _Plan(chunk, stack, readers, [pool.submit(_decode, stack, part) for part in shares])
        readers = {n: r for n, r in readers.items() if r.position < r.job.frames and not r.failed}


def _decode(stack: Stack, places: list[_Place]) -> list[tuple[int, Frame | InputError]]:
    def decoded(place: _Place) -> Frame | InputError:
        try:
            frame = place.reader.read(place.number)
        except InputError as error:
            return error
        fits = layout(frame) == stack.layout
        return stack.put(frame, place.lane, place.step) if fits else LayoutChanged()

    return [(place.lane, decoded(place)) for place in places]


def _completed(plan: _Plan, lanes: int, latest: dict[int, Frame]) -> Chunk:
    """Wait for the frames. An idle lane is shown its `latest`, so it asks for no re-detection."""
    chunk, stack, readers, decoding = plan
    if stack is None:
        return chunk
    steps = max(len(span) for _, span in chunk.spans.values())
    for lane, frame in itertools.chain.from_iterable(task.result() for task in decoding):
        if isinstance(frame, Frame):
            latest[lane] = frame
        elif not readers[lane].failed:
            readers[lane].failed = True
            chunk.failures.append((readers[lane].job, frame))
    for lane, reader in readers.items():
        if reader.failed:  # perhaps in an earlier chunk, when this one was planned already
            del chunk.spans[lane]
    for lane in set(range(lanes)) - set(chunk.spans):
        for step in range(steps):
            latest[lane] = stack.put(latest.get(lane, reader.first), lane, step)
    return chunk._replace(frames=stack.frames)
