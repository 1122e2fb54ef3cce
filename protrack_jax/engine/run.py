"""Track recordings: a scan over each chunk, while threads decode the next. One is one lane."""

import collections
import math
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np

from protrack_jax.core.frame import Frame, check_box
from protrack_jax.core.tracker import CERTAIN, Output, Params, State, Tracker, host_states
from protrack_jax.engine import scan
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.engine.feeding import FULL_CHUNKS, LayoutChanged, Task, feed
from protrack_jax.engine.lanes import BatchedLanes, Lanes
from protrack_jax.errors import InputError
from protrack_jax.io.frames import Moment
from protrack_jax.io.prefetch import interleaved, one_ahead

MAX_DEFAULT_BATCH = 32


class Tracked(NamedTuple):
    """Consecutive frames of one recording, and what was found in each."""

    frames: list[Frame]
    outputs: Output  # stacked, on the host
    is_first: bool = False  # it holds only the first frame, with the given box
    state: State = None  # of the lanes, after these frames; it lasts until the next are asked for
    number: int | None = None  # of the first of them, where a live source may have skipped some


def first_row(first: Frame, box: np.ndarray) -> Tracked:
    return Tracked([first], Output(box[None], np.full(1, CERTAIN)), is_first=True)


def track_one(tracker: Tracker, params: Params, task: Task) -> Iterator[Tracked]:
    """The first frame, once all is compiled; then chunk after chunk.

    If a frame cannot be read, every frame before it is yielded before the error is raised.
    """
    first, moments = task.open()
    box = check_box(task.box, first)
    state = scan.begin(tracker, params, first, box)
    yield first_row(first, box)
    yield from track_from(tracker, params, state, first, moments)


def track_from(
    tracker: Tracker, params: Params, state: State, first: Frame, moments: Iterator[Moment]
) -> Iterator[Tracked]:
    """Go on from a state, which is used up."""
    task = Task(None, lambda: (first, moments))
    for _, event in _drive(Lanes(tracker, params, state), [task]):
        if isinstance(event, BaseException):
            raise event
        if event:
            yield event


# A task's chunks, and then None or the error that ended it. A task may begin again.
Events = Iterator[tuple[Task, Tracked | BaseException | None]]


def track_many(
    tracker: Tracker, params: Params, tasks: Iterable[Task], batch_size: int | None = None
) -> Events:
    """A lane takes the next task the moment its own ends. Bad input ends only its own task."""
    by_layout = collections.defaultdict(list)
    for task in sorted(tasks, key=lambda task: -task.frames):
        by_layout[task.layout].append(task)

    def alone(task: Task) -> Events:
        try:
            yield from ((task, tracked) for tracked in track_one(tracker, params, task))
            yield task, None
        except InputError as error:
            yield task, error

    for alike in by_layout.values():
        devices, on_cpu = min(jax.local_device_count(), len(alike)), jax.default_backend() == "cpu"
        # A run lasts as long as its longest task, so further lanes would only idle.
        useful = math.ceil(sum(task.frames for task in alike) / alike[0].frames / devices)
        per_device = batch_size or (1 if on_cpu else min(MAX_DEFAULT_BATCH, useful))
        per_device = min(per_device, math.ceil(len(alike) / devices))
        if host_states(params) or devices * per_device == 1:
            # One recording's kernels are too small to keep two cores busy, also under vmap.
            shared = on_cpu and not batch_size and not host_states(params)
            threads = min(os.cpu_count() or 1, FULL_CHUNKS) if shared else 1
            yield from interleaved(map(alone, alike), threads)
            continue
        for task, event in _drive(BatchedLanes(tracker, params, devices, per_device), alike):
            yield from alone(task) if isinstance(event, LayoutChanged) else [(task, event)]


def _drive(lanes: Lanes, tasks: list[Task]) -> Events:
    fed = feed(tasks, lanes.count)
    chunks = (c._replace(stacked=c.stacked and lanes.upload(c.stacked)) for c in fed)
    spoilt: set[Task] = set()  # by NaN; their lanes run on unheard
    for chunk in one_ahead(chunks):
        if isinstance(lanes, BatchedLanes) and chunk.started:
            for lane, task, first in chunk.started:
                inputs = pad_frame(first), task.box.astype(np.float32)
                lanes.start(lane, scan.start(lanes.tracker, lanes.params, *inputs))
            if chunk.stacked:  # compiles it before any task's time begins
                lanes.advance(chunk.stacked, np.zeros(lanes.count, np.int32))
            yield from ((task, first_row(first, task.box)) for _, task, first in chunk.started)
        if chunk.stacked:
            steps = np.zeros(lanes.count, np.int32)
            steps[list(chunk.frames)] = [len(frames) for _, frames in chunk.frames.values()]
            outputs = lanes.advance(chunk.stacked, steps)
        for lane, (task, frames) in chunk.frames.items():
            sound = scan.sound_steps(_part(outputs, lane, len(frames)))
            state = lanes.state if sound == len(frames) else None
            if task not in spoilt and sound:
                yield task, Tracked(frames[:sound], _part(outputs, lane, sound), state=state)
            if task not in spoilt and sound < len(frames):
                spoilt.add(task)
                yield task, scan.failure(lanes.params)
        yield from ((task, error) for task, error in chunk.ended if task not in spoilt)


def _part(outputs: Output, lane: int, steps: int) -> Output:
    return jax.tree.map(lambda leaf: leaf[lane, :steps].copy(), outputs)
