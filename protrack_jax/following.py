"""Tracking frames as they come. A tracker may revise its recent boxes as it learns more."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from protrack_jax import runner
from protrack_jax.canvas import pad_frame, stack_frames
from protrack_jax.frame import Frame
from protrack_jax.tracker import Params, Tracker

FINISH_TIMEOUT_S = 30.0


class Report(NamedTuple):
    """The target in one frame. A later report on the same frame replaces it."""

    frame: int  # the first frame is 0
    box: np.ndarray
    score: float


class Follower(Protocol):
    @property
    def settled(self) -> int:
        """The number of frames, from the first, that will not be revised."""

    def update(self, frame: Frame) -> list[Report]:
        """Revisions of earlier frames, if any, and last the report on this one."""

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> list[Report]:
        """Settle every frame, and return the last revisions."""


class _InTurn:
    """Does all of a frame's work before it answers, so it never revises."""

    def __init__(self, tracker: Tracker, params: Params, first: Frame, box: np.ndarray) -> None:
        self._tracker, self._params = tracker, params
        self._state = runner.begin(tracker, params, first, box, length=1, rehearsal=1)
        self.settled = 1

    def update(self, frame: Frame) -> list[Report]:
        self._state, (boxes, scores) = runner.scan_chunk(
            self._tracker, self._params, self._state, stack_frames([frame]), np.int32(1)
        )
        self.settled += 1
        box, score = np.asarray(boxes, np.float64)[0], np.asarray(scores).item()
        return [Report(self.settled - 1, box, score)]

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> list[Report]:
        return []


def follower(tracker: Tracker, params: Params, first: Frame, box: np.ndarray) -> Follower:
    """Compiled, and ready for the second frame."""
    if not tracker.live:
        return _InTurn(tracker, params, first, box)
    state = runner.start(tracker, params, pad_frame(first), box.astype(np.float32))
    return tracker.live(params, state, first)


def settled_rows(live: Follower, jobs: Iterable[runner.Job]) -> Iterator[runner.Tracked]:
    """Track each frame as it arrives, and yield it once its box is final.

    If the source or the tracker fails, the frames before are yielded as they stand.
    """
    frames: dict[int, Frame] = {}
    reports: dict[int, Report] = {}

    def release(end: float) -> Iterator[runner.Tracked]:
        for index in [index for index in frames if index < end]:
            _, box, score = reports.pop(index)
            yield runner.Tracked([frames.pop(index)], box[None], np.array([score]))

    try:
        for index, job in enumerate(jobs, 1):
            frame = job()
            reports |= {report.frame: report for report in live.update(frame)}
            frames[index] = frame
            yield from release(live.settled)
        reports |= {report.frame: report for report in live.finish()}
    except (Exception, KeyboardInterrupt):
        yield from release(np.inf)
        raise
    yield from release(np.inf)
