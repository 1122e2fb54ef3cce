"""Track many sequences at once. A lane takes the next sequence the moment its own ends."""

import collections
import functools
import math
import os
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np

from protrack_jax import runner
from protrack_jax.errors import InputError
from protrack_jax.evaluation.feeding import FULL_CHUNKS, Job, LayoutChanged, feed
from protrack_jax.evaluation.lanes import Lanes, ThreadLanes
from protrack_jax.prefetch import one_ahead
from protrack_jax.tracker import Params, Tracker
from protrack_jax.trackers.outside import keeps_own_state

MAX_DEFAULT_BATCH = 32


class Tracked(NamedTuple):
    boxes: np.ndarray  # [frames, 4]; row 0 is the job's box
    scores: np.ndarray
    seconds: float  # its share of the batch's time, without compilation


def track_jobs(
    tracker: Tracker,
    params: Params,
    jobs: list[Job],
    batch_size: int | None = None,
    on_frames: Callable[[int], object] = lambda count: None,
) -> Iterator[tuple[Job, Tracked | InputError]]:
    """Yield each job as it ends. Bad input ends its own job, and no other."""
    by_layout = collections.defaultdict(list)
    for job in sorted(jobs, key=lambda job: -job.frames):  # the longest must not be left till last
        by_layout[job.layout].append(job)
    for alike in by_layout.values():
        for job, outcome in _track(_lanes(tracker, params, alike, batch_size), alike, on_frames):
            if isinstance(outcome, LayoutChanged):
                outcome = _track_alone(tracker, params, job)
            yield job, outcome


def _lanes(tracker: Tracker, params: Params, jobs: list[Job], batch_size: int | None) -> Lanes:
    devices = min(jax.local_device_count(), len(jobs))
    if keeps_own_state(params):
        return ThreadLanes(tracker, params, 1)
    if devices == 1 and not batch_size and jax.default_backend() == "cpu":
        # One sequence's kernels are too small to keep even two cores busy, also under vmap.
        return ThreadLanes(tracker, params, min(os.cpu_count() or 1, FULL_CHUNKS, len(jobs)))
    per_device = min(batch_size or _default_batch(jobs, devices), -(-len(jobs) // devices))
    if devices * per_device == 1:
        return ThreadLanes(tracker, params, 1)
    return Lanes(tracker, params, devices, per_device)


def _default_batch(jobs: list[Job], devices: int) -> int:
    if jax.default_backend() == "cpu":
        return 1
    # The run lasts as long as its longest sequence, so further lanes would only idle.
    useful = sum(job.frames for job in jobs) / jobs[0].frames
    return min(MAX_DEFAULT_BATCH, math.ceil(useful / devices))


def _track(
    lanes: Lanes, jobs: list[Job], on_frames: Callable[[int], object]
) -> Iterator[tuple[Job, Tracked | InputError]]:
    pieces: dict[Job, list[Tracked]] = collections.defaultdict(list)
    clock = None
    uploaded = (
        c._replace(frames=c.frames and lanes.upload(c.frames)) for c in feed(jobs, lanes.count)
    )
    for chunk in one_ahead(uploaded):
        for job, error in chunk.failures:
            pieces.pop(job, None)
            yield job, error
        for start in chunk.starts:
            lanes.start(*start)
        if chunk.frames is None:
            continue
        if clock is None:
            lanes.advance(chunk.frames, np.zeros(lanes.count))  # compiles, off the clock
            clock = time.perf_counter()
        steps = np.zeros(lanes.count, int)
        steps[list(chunk.spans)] = [len(span) for _, span in chunk.spans.values()]
        boxes, scores = lanes.advance(chunk.frames, steps)
        previous, clock = clock, time.perf_counter()
        on_frames(int(steps.sum()) + len(chunk.starts))
        for lane, (job, span) in chunk.spans.items():
            own, share = (lane, slice(len(span))), (clock - previous) / len(chunk.spans)
            pieces[job].append(Tracked(boxes[own].copy(), scores[own].copy(), share))
            if span.stop == job.frames:
                yield job, _joined(job, pieces.pop(job))


def _track_alone(tracker: Tracker, params: Params, job: Job) -> Tracked | InputError:
    """By the single-sequence runner, which follows changes of image format."""
    try:
        first, read = job.begin()
        state = runner.begin(tracker, params, first, job.box, runner.chunk_length(first))
        began = time.perf_counter()
        later = (functools.partial(read, index) for index in range(1, job.frames))
        chunks = runner.scan_chunks(tracker, params, state, first, later)
        whole = _joined(job, [Tracked(chunk.boxes, chunk.scores, 0) for _, chunk in chunks])
        return whole._replace(seconds=time.perf_counter() - began)
    except InputError as error:
        return error


def _joined(job: Job, pieces: list[Tracked]) -> Tracked:
    boxes, scores, seconds = zip(Tracked(job.box[None], np.ones(1), 0), *pieces, strict=True)
    return Tracked(np.concatenate(boxes), np.concatenate(scores), sum(seconds))
