"""PTAV live: the caller's thread tracks and replays, while another verifies."""

import atexit
import functools
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from concurrent import futures
from typing import Any, NamedTuple

import jax

from protrack_jax.core import Estimate, Frame, Params, State, Tracker
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.engine.live import FINISH_TIMEOUT_S, Revision, revision
from protrack_jax.engine.programs import Program
from protrack_jax.ptav.pairing import Checkpoint, Pairing, Plan, PtavState, Review, check

HISTORY_FRAMES, HISTORY_BYTES = 64, 256 * 2**20
_EXIT_TIMEOUT_S = 3.0
_running: weakref.WeakSet[futures.Future] = weakref.WeakSet()


class _Entry(NamedTuple):
    number: int
    frame: Frame
    checkpoint: Checkpoint


class TwoThreads:
    """A `live.Follower`. The verifier's thread is handed values and shares no state.

    `update` never waits: a check that falls due while the verifier is busy moves to the newest
    frame, and a verdict older than the history is dropped. With `patient`, every check is made
    where it is due and `update` waits on a full history, which gives the boxes of the scan.
    """

    def __init__(
        self,
        tracker: Tracker,
        params: Params,
        state: PtavState,
        first: Frame,
        *,
        history: int = HISTORY_FRAMES,
        patient: bool = False,
    ) -> None:
        self._tracker, self._params, self.patient = tracker, params, patient
        self._fast, self._verifier, self._plan = state
        frame = jax.device_put(pad_frame(first))
        frame_bytes = sum(pixels.nbytes for pixels in frame.pixels.values())
        self._history = deque[_Entry](maxlen=min(history, max(8, HISTORY_BYTES // frame_bytes)))
        self._frames = 1
        self._pending: tuple[int, futures.Future[Review]] | None = None
        # Compile everything now, on the first frame, and discard the results.
        checkpoint = Checkpoint(state.fast, _step(tracker, params, state.fast, frame)[1])
        plan, _ = _watch(tracker, state.plan, checkpoint.estimate)
        jax.block_until_ready(self._checker(plan, checkpoint, frame)())

    @property
    def settled(self) -> int:
        return self._history[0].number if self._history else self._frames

    def update(self, frame: Frame) -> list[Revision]:
        """An error in the verifier is raised here, once, and leaves this frame untracked."""
        revisions = []
        while self._pending and self.patient and len(self._history) == self._history.maxlen:
            revisions += self._hear(timeout=None)
            self._ask()
        if self._pending and self._pending[1].done():
            revisions += self._hear(timeout=0)
        report = self._track(self._frames, jax.device_put(pad_frame(frame)))
        self._frames += 1
        self._ask()
        return [*revisions, report]

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> list[Revision]:
        revisions = []
        self._ask()
        while self._pending:
            revisions += self._hear(timeout)
            self._ask()
        return revisions

    def _track(self, number: int, frame: Frame) -> Revision:
        before = self._fast
        self._fast, estimate = _step(self._tracker, self._params, before, frame)
        self._history.append(_Entry(number, frame, Checkpoint(before, estimate)))
        return revision(number, estimate.output, self._params)

    def _ask(self) -> None:
        """Show the schedule the frames that it has not seen, until one goes to the verifier."""
        owed = False
        while self._history and not self._pending:
            number, frame, checkpoint = self._history[0]
            self._plan, due = _watch(self._tracker, self._plan, checkpoint.estimate)
            owed |= bool(due)
            if owed and (self.patient or len(self._history) == 1):
                self._pending = number, _on_thread(self._checker(self._plan, checkpoint, frame))
            else:
                self._history.popleft()

    def _checker(self, plan: Plan, checkpoint: Checkpoint, frame: Frame) -> Callable[[], Review]:
        slow = PtavState((), self._verifier, plan)
        return functools.partial(_check, self._tracker, self._params, slow, checkpoint, frame)

    def _hear(self, timeout: float | None) -> list[Revision]:
        """Take the pending verdict, and roll back if it corrects."""
        assert self._pending
        number, outcome = self._pending
        if not futures.wait([outcome], timeout).done:
            raise TimeoutError(f"the verifier gave no verdict on frame {number} in {timeout:g} s")
        self._pending, in_time = None, self.settled == number
        if in_time:
            self._history.popleft()
        review = outcome.result()
        self._verifier, self._plan = review.verifier, review.plan
        if not in_time:
            warnings.warn(
                f"a verdict came more than {self._history.maxlen} frames late and was dropped; "
                "feed frames more slowly, or track a recording instead",
                RuntimeWarning,
                stacklevel=1,
            )
            return []
        revisions = [revision(number, review.output, self._params)]
        if review.corrected:
            self._fast, since = review.fast, list(self._history)
            self._history.clear()
            revisions += [self._track(entry.number, entry.frame) for entry in since]
        return revisions


def _pairing(tracker: Any) -> Pairing:
    """The programs take the whole tracker, whose key finds them on disk."""
    return tracker.scheduling.pairing


@Program
def _step(tracker: Tracker, params: Params, fast: State, frame: Frame) -> tuple[State, Estimate]:
    return _pairing(tracker).fast.step(params, fast, frame)


@Program
def _watch(tracker: Tracker, plan: Plan, estimate: Estimate) -> tuple[Plan, jax.Array]:
    return _pairing(tracker).schedule.watch(plan, estimate)


@Program
def _check(tracker: Tracker, *inputs: Any) -> Review:
    return check(_pairing(tracker), *inputs)


def _on_thread[T](job: Callable[[], T]) -> futures.Future[T]:
    """A pool's threads are joined at exit, so a stuck verifier would hang the program."""
    outcome: futures.Future[T] = futures.Future()

    def work() -> None:
        try:
            outcome.set_result(jax.block_until_ready(job()))
        except BaseException as error:
            outcome.set_exception(error)

    _running.add(outcome)
    threading.Thread(target=work, name="protrack-verify", daemon=True).start()
    return outcome


@atexit.register
def _let_checks_end() -> None:
    """Python aborts if it shuts down under a thread that is inside XLA."""
    futures.wait(list(_running), _EXIT_TIMEOUT_S)
