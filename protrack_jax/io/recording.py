"""A recording: one source a sensor, paired, with its units and its alignment settled."""

import collections
import functools
import itertools
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError, require_range
from protrack_jax.io.alignment import Size
from protrack_jax.io.event_source import EventOptions
from protrack_jax.io.frames import SENSORS, Moment
from protrack_jax.io.in_step import Files, Streams
from protrack_jax.io.rig import Rig
from protrack_jax.io.sources import Source
from protrack_jax.io.stream import is_stream, public_name
from protrack_jax.io.survey import Align, make_setup, survey
from protrack_jax.io.timestamps import Times

_HELD_BYTES = 2**28  # of frames that can be read only once, while the survey looks ahead


class Recording:
    """Iterates, once, over each moment from `start`. No stream is opened before then."""

    def __init__(
        self,
        sources: Mapping[str, Source | None],
        frames: int | None = None,
        *,
        start: int = 0,
        align: Align | None = None,
        intrinsics: Sequence[float | str] | None = None,
        depth_scale: float | None = None,
        times: Times | None = None,
        fps: float | None = None,
        event_size: Size | None = None,
        event_unit: str | None = None,
    ) -> None:
        """The options are the flags of `protrack track`."""
        if frames is not None and not 1 <= frames <= sys.maxsize // 2:
            raise InputError(f"frames is {frames}; give 1 or more, up to {errors.MAX_FRAMES:,}")
        require_range("start", start, 0, sys.maxsize // 2)
        require_range("fps", 1 if fps is None else fps, 0.001, 1_000_000)
        self._sources = {n: source for n in SENSORS if (source := sources.get(n)) is not None}
        if not self._sources:
            raise InputError(f"there is no source; give any of {', '.join(SENSORS)}")
        self.start, self._limit, self._stopped = start, frames, False
        self.sensors = tuple(self._sources)
        self.modalities = tuple({"color": None, **self._sources})  # colour may be another's picture
        self.is_live = any(map(is_stream, self._sources.values()))
        self.lacking = collections.Counter[str]()  # frames that a sensor had none for
        self._count = 0
        self.skipped = 0  # live frames that a newer one overtook

        self._events = EventOptions(times, fps, event_size, event_unit)
        stop = frames and start + frames
        self._in_step: Files | Streams
        if all(map(is_stream, self._sources.values())):
            self._in_step = Streams(self._sources, start)
        else:
            self._in_step = Files(self._sources, start, stop, self._events)
        self.setup = make_setup(self.sensors, align, intrinsics, depth_scale, self._in_step.stated)
        rest = self._in_step.length and max(self._in_step.length - start, 0)
        self.expected_frames = min((n for n in (rest, frames) if n is not None), default=None)
        if not self.is_live:
            errors.check_length(self._in_step.label, self.expected_frames or 0)
        self._moments: Any = self._in_step.moments(stop)
        self._held: collections.deque[Moment | Exception] = collections.deque()

    @property
    def fps(self) -> float | None:
        return self._events.fps or self._in_step.fps

    @functools.cached_property
    def rig(self) -> Rig:
        return survey(self._look_ahead(), self.sensors, self.setup)

    @functools.cached_property
    def first(self) -> Moment:
        if (moment := next(self._moments, None)) is None:
            late = f" from {self.start} on; give an earlier start" if self.start else ""
            raise InputError(f"{self._in_step.label} has no frames{late}")
        return moment

    def describe(self) -> dict[str, Any]:
        """To store beside results. Defaults are None, as in folders that lack their keys."""
        times, fps, size, unit = self._events
        timed_by = str(Path(times).resolve()) if isinstance(times, str | os.PathLike) else None
        events = {"times": timed_by, "fps": fps, "size": size} | ({"unit": unit} if unit else {})
        moved = [n for n in self.sensors[1:] if n in self.rig.warps or not self.rig.uses(n)]
        return {
            "sources": {
                name: public_name(str(s)) if is_stream(s) else str(Path(str(s)).resolve())
                for name, s in self._sources.items()
            },
            "start": self.start or None,
            "events": events if any(events.values()) else None,
            "depth_scale": self.setup.depth_scale,
            "alignment": {name: self.rig.alignment[name] for name in moved} or None,
            "frame_limit": self._limit,
            "live": self.is_live,
        }

    def stop(self) -> None:
        """End the recording after the frame that is being read."""
        self._stopped = True

    def close(self) -> None:
        """Let go of its cameras, which threads of their own would go on reading."""
        if isinstance(self._in_step, Streams):
            self._moments.close()

    def warn_of_gaps(self) -> None:
        """Say what was missing, once it has been read."""
        warn = logging.getLogger(__name__).warning
        for name, frames in self.lacking.items():
            warn(f"{frames} of {self._count} frames were tracked without {name}: it had none near.")
        if self.skipped:
            warn(f"{self.skipped} frames were skipped, to keep up with {self._in_step.label}.")

    def __iter__(self) -> Iterator[Moment]:
        rig = self.rig
        held = (self._held.popleft() for _ in range(len(self._held)))
        for count, moment in enumerate(itertools.chain([self.first], held, self._moments), 1):
            if isinstance(moment, Exception):
                raise moment
            if not self.is_live:
                errors.check_length(self._in_step.label, count)
            self.lacking.update(name for name in self.sensors if name not in moment.names)
            self._count, self.skipped = count, moment.number + 1 - self.start - count
            yield moment._replace(rig=rig)
            if self._stopped:
                break

    def _look_ahead(self) -> Iterator[Moment]:
        """The moments once more, without using them up."""
        yield self.first
        if self._in_step.is_rereadable:
            yield from itertools.islice(self._in_step.moments(None), 1, None)
        elif not self.is_live:  # where waiting would lose the target
            size = sum(np.asarray(image).nbytes for image in self.first.images().values())
            try:
                for moment in itertools.islice(self._moments, _HELD_BYTES // size):
                    self._held.append(moment)
                    yield moment
            except Exception as error:  # it is raised in its turn
                self._held.append(error)
