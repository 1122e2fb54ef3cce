"""Keeping up with a live source: a thread takes its frames as they come, and drops stale ones."""

import collections
import itertools
import threading
from collections.abc import Iterator
from typing import Self

from protrack_jax.io.channel import Read

PATIENCE_S = 0.15  # for which a frame may wait, so that a burst or a slow step loses none
NEAR_S = 0.25  # between the arrivals of two sensors' frames of one moment


class Newest:
    """Of numbered frames. It returns once the first has come."""

    def __init__(self, frames: Iterator[tuple[int, Read]]) -> None:
        self._frames, self._change = frames, threading.Condition()
        self._first = list(itertools.islice(self._frames, 1))
        self._waiting = collections.deque(self._first)
        self._error: Exception | None = None
        self._has_ended = self._is_closed = False
        self._thread = threading.Thread(target=self._drain, name="protrack-live", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[tuple[int, Read]]:
        """Frames and their numbers: each in turn or, from when one goes stale, the newest."""
        for number, read in self._first:
            yield number, read
            is_behind = False
            while taken := self._after(number, is_behind):
                yield taken
                number, is_behind = taken[0], taken[0] > number + 1

    def at(self, number: int, time: float) -> Read | None:
        """As a `Partner`: the frame that arrived nearest to that time."""
        if self._error:
            raise self._error
        with self._change:
            near = [read for _, read in self._waiting if abs(read.time - time) < NEAR_S]
        return min(near, key=lambda read: abs(read.time - time), default=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._thread.join(1)  # the interpreter must not exit under a running decoder

    def _after(self, number: int, is_behind: bool) -> tuple[int, Read] | None:
        with self._change:
            self._change.wait_for(lambda: self._waiting[-1][0] > number or self._has_ended)
            while len(self._waiting) > 1 and self._waiting[0][0] <= number:
                self._waiting.popleft()
            if (oldest := self._waiting[0])[0] > number:
                return oldest if oldest[0] == number + 1 and not is_behind else self._waiting[-1]
        if self._error:
            raise self._error
        return None

    def _drain(self) -> None:
        try:
            for number, read in self._frames:
                with self._change:
                    self._waiting.append((number, read))
                    while self._waiting[0][1].time < read.time - PATIENCE_S:
                        self._waiting.popleft()
                    self._change.notify_all()
                if self._is_closed:
                    return
        except Exception as error:  # it is raised to the tracker, after the frames before it
            self._error = error
        finally:
            del self._frames  # which lets go of the camera
            with self._change:
                self._has_ended = True
                self._change.notify_all()
