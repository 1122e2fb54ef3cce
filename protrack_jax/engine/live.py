"""Tracking frames as they come. A tracker may revise its recent outputs as it learns more."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import jax
import numpy as np

from protrack_jax.core import Frame, Output, Params, Tracker
from protrack_jax.engine import scan
from protrack_jax.engine.canvas import pad_frame, stack_frames
from protrack_jax.engine.lanes import Lanes
from protrack_jax.engine.run import Tracked

FINISH_TIMEOUT_S = 30.0


class Revision(NamedTuple):
    """What is known of one frame. A later one on the same frame replaces it."""

    frame: int  # the first frame is 0
    output: Output


class Follower(Protocol):
    @property
    def settled(self) -> int:
        """The number of frames, from the first, that will not be revised."""

    def update(self, frame: Frame) -> list[Revision]:
        """Revisions of earlier frames, if any, and last the one on this frame."""

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> list[Revision]:
        """Settle every frame, and return the last revisions."""


class _InTurn:
    """One lane with chunks of one frame. It does all the work before it answers."""

    def __init__(self, lane: Lanes) -> None:
        self._lane, self.settled = lane, 1

    def update(self, frame: Frame) -> list[Revision]:
        outputs = self._lane.advance(stack_frames([frame]), np.ones(1, np.int32))
        self.settled += 1
        output = jax.tree.map(lambda leaf: leaf[0, 0], outputs)
        return [revision(self.settled - 1, output, self._lane.params)]

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> list[Revision]:
        return []


def follower(
    tracker: Tracker, params: Params, first: Frame, box: np.ndarray, in_turn: bool = False
) -> Follower:
    """Compiled, and ready for the second frame. `in_turn` rules out revisions."""
    if in_turn or not tracker.scheduling:
        return _InTurn(Lanes(tracker, params, scan.begin(tracker, params, first, box, length=1)))
    state = scan.start(tracker, params, pad_frame(first), box.astype(np.float32))
    return tracker.scheduling.follower(tracker, params, state, first)


def revision(frame: int, output: Output, params: Params) -> Revision:
    output = jax.tree.map(np.asarray, output)
    if any(np.isnan(leaf).any() for leaf in jax.tree.leaves(output)):
        raise scan.failure(params)
    return Revision(frame, output)


def settled_rows(live: Follower, frames: Iterable[Frame]) -> Iterator[Tracked]:
    """Track each frame as it arrives, and yield it once its output is final.

    If the source or the tracker fails, the frames before are yielded as they stand.
    """
    waiting: dict[int, Frame] = {}
    outputs: dict[int, Output] = {}

    def release(end: float) -> Iterator[Tracked]:
        for index in [index for index in waiting if index < end]:
            stacked = jax.tree.map(lambda leaf: leaf[None], outputs.pop(index))
            yield Tracked([waiting.pop(index)], stacked)

    try:
        for index, frame in enumerate(frames, 1):
            outputs.update(live.update(frame))
            waiting[index] = frame
            yield from release(live.settled)
        outputs.update(live.finish())
    except Exception, KeyboardInterrupt:
        yield from release(np.inf)
        raise
    yield from release(np.inf)
