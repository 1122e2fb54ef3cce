"""Track many sequences at once. A lane takes the next sequence the moment its own ends."""

import collections
import dataclasses
import math
import os
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from protrack_jax import runner
from protrack_jax.errors import InputError
from protrack_jax.evaluation.lanes import Lanes
from protrack_jax.frame import Frame, check_box, layout, pad_frame, stack_frames
from protrack_jax.prefetch import one_ahead
from protrack_jax.tracker import Params, Tracker

MAX_DEFAULT_BATCH = 32
_FULL_CHUNKS = 8  # beyond this many lanes, chunks shorten so that their memory stays the same


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    frames: int
    box: np.ndarray  # in the first frame
    kind: Hashable  # jobs of one kind have one frame layout
    open: Callable[[], Callable[[int], Frame]]  # called only once a lane takes the job


class Tracked(NamedTuple):
    boxes: np.ndarray  # [frames, 4]; row 0 is the job's box
    scores: np.ndarray
    seconds: float  # its share of the batch's time, without compilation


@dataclasses.dataclass
class _Slot:
    """A job in a lane. The reading thread owns `position`, and the tracking thread the rest."""

    job: Job
    read: Callable[[int], Frame]
    rows: np.ndarray  # [frames, 5]: box and score
    position: int = 1
    seconds: float = 0


class _Chunk(NamedTuple):
    starts: list[tuple[int, Frame, np.ndarray]]  # lane, first frame and box
    frames: Frame | None  # [lanes, steps]
    spans: dict[int, tuple[_Slot, range]]  # by lane: which of its job's frames these are
    failures: list[tuple[Job, InputError]]


class _LayoutChanged(InputError):
    """A frame no longer fits the batch's compiled program."""


def track_jobs(
    tracker: Tracker,
    params: Params,
    jobs: list[Job],
    batch_size: int | None = None,
    on_frames: Callable[[int], object] = lambda count: None,
) -> Iterator[tuple[Job, Tracked | InputError]]:
    """Yield each job as it ends. Bad input ends its own job, and no other."""
    kinds = collections.defaultdict(list)
    for job in sorted(jobs, key=lambda job: -job.frames):  # the longest must not be left till last
        kinds[job.kind].append(job)
    for alike in kinds.values():
        devices = min(jax.local_device_count(), len(alike))
        per_device = min(batch_size or _default_batch(alike, devices), -(-len(alike) // devices))
        lanes = Lanes(tracker, params, devices, per_device)
        for job, outcome in _track(lanes, alike, on_frames):
            if isinstance(outcome, _LayoutChanged):
                outcome = _track_alone(tracker, params, job)
            yield job, outcome


def _default_batch(jobs: list[Job], devices: int) -> int:
    if jax.default_backend() == "cpu":  # one sequence already keeps its cores busy
        return 1
    # The run lasts as long as its longest sequence, so further lanes would only idle.
    useful = sum(job.frames for job in jobs) / jobs[0].frames
    return min(MAX_DEFAULT_BATCH, math.ceil(useful / devices))


def _track(
    lanes: Lanes, jobs: list[Job], on_frames: Callable[[int], object]
) -> Iterator[tuple[Job, Tracked | InputError]]:
    clock = None
    for chunk in one_ahead(_read_chunks(lanes, jobs)):
        yield from chunk.failures
        for start in chunk.starts:
            lanes.start(*start)
        if chunk.frames is None:
            continue
        steps = np.zeros(lanes.count, int)
        if clock is None:
            lanes.advance(chunk.frames, np.zeros_like(steps))  # compiles, off the clock
            clock = time.perf_counter()
        for lane, (_, span) in chunk.spans.items():
            steps[lane] = len(span)
        boxes, scores = lanes.advance(chunk.frames, steps)
        previous, clock = clock, time.perf_counter()
        on_frames(int(steps.sum()) + len(chunk.starts))
        for lane, (slot, span) in chunk.spans.items():
            slot.rows[span] = np.column_stack([boxes[lane], scores[lane]])[: len(span)]
            slot.seconds += (clock - previous) / len(chunk.spans)
            if span.stop == slot.job.frames:
                yield slot.job, Tracked(slot.rows[:, :4], slot.rows[:, 4], slot.seconds)


def _read_chunks(lanes: Lanes, jobs: list[Job]) -> Iterator[_Chunk]:
    """A chunk ends where the first of its jobs does, so that no lane waits for a refill."""
    waiting = collections.deque(jobs)
    slots: dict[int, _Slot] = {}
    latest: dict[int, Frame] = {}  # an idle lane keeps seeing this, and so asks for no re-detection
    with ThreadPoolExecutor(
        max(runner.DECODE_THREADS, min(lanes.count, os.cpu_count() or 1))
    ) as pool:
        while waiting or slots:
            chunk = _Chunk([], None, {}, [])
            for lane in range(lanes.count):
                while waiting and lane not in slots:
                    job = waiting.popleft()
                    try:
                        slots[lane], latest[lane] = _begin(job)
                        chunk.starts.append((lane, pad_frame(latest[lane]), job.box))
                    except InputError as error:
                        chunk.failures.append((job, error))
            if not slots:
                yield chunk
                continue

            model = next(iter(latest.values()))
            length = max(
                1, runner.chunk_length(model) * _FULL_CHUNKS // max(lanes.count, _FULL_CHUNKS)
            )
            steps = min(length, *(slot.job.frames - slot.position for slot in slots.values()))
            spans = {lane: range(s.position, s.position + steps) for lane, s in slots.items()}
            decoding = {lane: pool.map(slots[lane].read, span) for lane, span in spans.items()}
            rows = {}
            for lane, slot in list(slots.items()):
                try:
                    rows[lane] = _fitting(list(decoding[lane]), model)
                    latest[lane] = (rows[lane] or [latest[lane]])[-1]
                    chunk.spans[lane], slot.position = (slot, spans[lane]), spans[lane].stop
                except InputError as error:
                    chunk.failures.append((slot.job, error))
                if lane not in rows or slot.position == slot.job.frames:
                    del slots[lane]
            grid = [
                rows.get(lane) or [latest.get(lane, model)] * max(steps, 1)
                for lane in range(lanes.count)
            ]
            yield chunk._replace(frames=lanes.upload(_stack(grid, length)))


def _begin(job: Job) -> tuple[_Slot, Frame]:
    read = job.open()
    first = read(0)
    rows = np.empty((job.frames, 5))
    rows[0] = [*check_box(job.box, first), 1]
    return _Slot(job, read, rows), first


def _fitting(frames: list[Frame], model: Frame) -> list[Frame]:
    if any(layout(frame) != layout(model) for frame in frames):
        raise _LayoutChanged
    return frames


def _stack(grid: list[list[Frame]], length: int) -> Frame:
    """[lanes, length] frames. The padding has no pixels to copy."""
    blank = grid[0][0]._replace(pixels={name: p[:0] for name, p in grid[0][0].pixels.items()})
    stacked = stack_frames([f for row in grid for f in (*row, *[blank] * (length - len(row)))])
    return jax.tree.map(lambda leaf: leaf.reshape(len(grid), length, *leaf.shape[1:]), stacked)


def _track_alone(tracker: Tracker, params: Params, job: Job) -> Tracked | InputError:
    """Frame by frame, which follows a recording through changes of size or image format."""
    began = time.perf_counter()
    try:
        slot, first = _begin(job)
        state = runner.start(tracker, params, pad_frame(first), job.box.astype(np.float32))
        for index in range(1, job.frames):
            frames = stack_frames([slot.read(index)])
            state, (box, score) = runner.scan_chunk(tracker, params, state, frames, np.int32(1))
            slot.rows[index] = np.append(box, score)
    except InputError as error:
        return error
    return Tracked(slot.rows[:, :4], slot.rows[:, 4], time.perf_counter() - began)
