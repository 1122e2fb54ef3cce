"""The host's side: give recordings to free lanes, and decode their frames chunk by chunk."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import numpy as np

from protrack_jax.core.frame import Blend, Frame, make_frame, next_frame
from protrack_jax.engine.canvas import Stack, chunk_length, layout
from protrack_jax.errors import InputError
from protrack_jax.io.frames import Moment
from protrack_jax.io.prefetch import DECODE_THREADS, decoding_pool

FULL_CHUNKS = 8  # beyond this many lanes, chunks shorten so that their memory stays the same


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """One target in one recording."""

    box: Any  # in the first frame
    open: Callable[[], tuple[Frame, Iterator[Moment]]]  # called once a lane takes the task
    frames: int = 1  # as far as known; the longest tasks go first
    layout: Hashable = None  # of its first frame; only tasks with equal ones share a batch


class Chunk(NamedTuple):
    started: list[tuple[int, Task, Frame]]  # with the lane and the first frame
    frames: dict[int, tuple[Task, list[Frame]]]  # by lane
    ended: list[tuple[Task, Exception | None]]  # after those frames
    stacked: Frame | None = None  # [lanes, steps]


class LayoutChanged(InputError):
    """An image's format has changed, as from grey to colour, and no longer fits the batch."""


def open_recording(moments: Iterable[Moment], blend: Blend) -> tuple[Frame, Iterator[Moment]]:
    """The first frame, and the moments after it."""
    moment = next(later := iter(moments))
    return make_frame(moment.images(), blend, moment.rig), later


def decode(moment: Moment, first: Frame) -> Frame:
    return next_frame(moment.images(), first, next(iter(moment.names.values())), moment.rig)


class _Reader:
    """A task in its lane. It looks one moment ahead, to know where a chunk must end."""

    def __init__(self, task: Task, lane: int) -> None:
        self.task, self.lane, self.failed = task, lane, False
        self.first, self._moments = task.open()
        self.upcoming: Moment | Exception | None = None
        self.take()

    def take(self) -> Any:
        taken = self.upcoming
        try:
            self.upcoming = next(self._moments, None)
        except Exception as error:  # a video fails while it is iterated; report that in its turn
            self.upcoming, self._moments = error, iter(())
        return taken


class _Plan(NamedTuple):
    """A chunk whose frames are still being decoded."""

    chunk: Chunk
    stack: Any
    readers: dict[_Reader, bool]  # and whether each ends here
    decoding: list[Future[list[Frame | Exception]]]  # step after step, each with every reader


def feed(tasks: Iterable[Task], lanes: int) -> Iterator[Chunk]:
    """The chunks in order, while threads decode those that follow."""
    threads = max(DECODE_THREADS, min(lanes, os.cpu_count() or 1))
    plans: collections.deque[_Plan] = collections.deque()
    latest: dict[int, Frame] = {}
    with decoding_pool(threads) as pool:
        for plan in _plans(iter(tasks), lanes, pool, threads):
            plans.append(plan)
            # Enough must be left to keep every thread busy, however short the chunks are.
            while sum(len(p.decoding) or 1 for p in itertools.islice(plans, 1, None)) >= threads:
                yield from _completed(plans.popleft(), lanes, latest)
        while plans:
            yield from _completed(plans.popleft(), lanes, latest)


def _plans(tasks: Iterator[Task], lanes: int, pool: Executor, threads: int) -> Iterator[_Plan]:
    """A chunk ends where the first of its recordings does, so that no lane waits for a refill."""
    readers: dict[int, _Reader] = {}
    while True:
        chunk = Chunk([], {}, [])
        for lane in range(lanes):
            while lane not in readers and (task := next(tasks, None)):
                try:
                    readers[lane] = _Reader(task, lane)
                    chunk.started.append((lane, task, readers[lane].first))
                except InputError as error:
                    chunk.ended.append((task, error))
        if not readers:
            return (yield _Plan(chunk, None, {}, []))
        like = next(iter(readers.values())).first
        length = max(1, chunk_length(like) * FULL_CHUNKS // max(lanes, FULL_CHUNKS))
        stack, places = Stack(like, lanes, length), []
        for step in range(length):
            if all(reader.upcoming for reader in readers.values()):
                places += [(stack, reader, step, reader.take()) for reader in readers.values()]
        # Few jobs, as each costs time under the GIL, which is what limits a host of many cores.
        share = max(1, len(places) // threads)
        shares = (places[first : first + share] for first in range(0, len(places), share))
        jobs = [pool.submit(list, itertools.starmap(_decode_onto, part)) for part in shares]
        yield _Plan(chunk, stack, {r: not r.upcoming for r in readers.values()}, jobs)  # type: ignore[arg-type]
        readers = {lane: r for lane, r in readers.items() if r.upcoming and not r.failed}


def _decode_onto(stack: Stack, reader: _Reader, step: int, moment: Any) -> Frame | Exception:
    """The thread that decodes a frame also stacks it, while its pixels are still in the cache."""
    try:
        frame = moment if isinstance(moment, Exception) else decode(moment, reader.first)
    except Exception as error:
        return error
    if isinstance(frame, Frame) and layout(frame) == stack.layout:
        return stack.put(frame, reader.lane, step)
    return LayoutChanged() if isinstance(frame, Frame) and len(stack.frames.size) > 1 else frame


def _completed(plan: _Plan, lanes: int, latest: dict[int, Frame]) -> Iterator[Chunk]:
    """Wait for the frames. A recording ends before its first that fails."""
    chunk, stack, readers, decoding = plan
    decoded, counts = [item for job in decoding for item in job.result()], np.zeros(lanes, int)
    for place, (reader, ends) in enumerate(readers.items()):
        if not reader.failed:  # in an earlier chunk, when this one was planned already
            own: list[Any] = [*decoded[place :: len(readers)], None]
            count = counts[reader.lane] = [isinstance(item, Frame) for item in own].index(False)
            reader.failed = own[count] is not None
            chunk.ended.extend([(reader.task, own[count])] * (ends or reader.failed))
            if count:
                chunk.frames[reader.lane] = reader.task, own[:count]
                latest[reader.lane] = own[count - 1]
    if lanes == 1 and counts[0] and {*map(layout, chunk.frames[0][1])} != {stack.layout}:
        for frame in chunk.frames[0][1]:  # one lane can change its program from frame to frame
            alone = Stack(frame, 1, chunk_length(frame))
            yield Chunk([], {0: (reader.task, [alone.put(frame, 0, 0)])}, [], alone.frames)
        return (yield chunk._replace(frames={}))
    for lane, count in enumerate(counts):
        # An idle lane is shown its latest frame, so that it asks for no re-detection.
        for step in range(count, counts.max()):
            latest[lane] = stack.put(latest.get(lane, reader.first), lane, step)
    yield chunk._replace(stacked=stack.frames if chunk.frames else None)
