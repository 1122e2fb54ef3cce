"""A file of raw events as a sensor: its size, its unit of time, and when its frames end."""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError, require_range
from protrack_jax.io import aedat4, event_files
from protrack_jax.io.alignment import Size
from protrack_jax.io.channel import Channel, Clock, Read, as_read
from protrack_jax.io.event_frames import Accumulator, first_block
from protrack_jax.io.pairing import Partner, check_counts, unequal
from protrack_jax.io.timestamps import UNITS, Times, checked_times, epoch_unit

_SENSORS = ((128, 128), (240, 180), (304, 240), (320, 240), (346, 260), (640, 480), (1280, 720))
_MISMATCH = 10  # times longer or shorter than the frames, beyond which a unit is not believed
_LONGEST_S = 1800  # that whole times are taken to be microseconds for, with no frames to go by


class EventOptions(NamedTuple):
    times: Times | None = None  # of the frames, in the events' unit and on their clock
    fps: float | None = None
    size: Size | None = None
    unit: str | None = None


class _Timing(NamedTuple):
    """In the events' unit."""

    end: Callable[[int, float], float | None]  # of a frame, from its number and its seconds
    period: float


class EventSource:
    def __init__(self, modality: str, path: Path, options: EventOptions) -> None:
        self.label, self._path, self._options = f"{modality} ({path})", path, options
        if options.unit not in (None, *UNITS):
            raise InputError(f"event_unit is {options.unit!r}; choose one of {', '.join(UNITS)}")
        if options.size:
            require_range("the shorter side of event_size", min(options.size), 1, errors.MAX_PIXELS)
        self._size = options.size or event_files.stated_size(path)
        errors.check_size(self.label, *self._size or (0, 0))
        self._times = None if options.times is None else checked_times(options.times)

    def alone(self) -> Channel:
        """As the reference. Its frames end with the events."""
        timing = self._timing(None, None)
        size = self._size or self._likely_size() or _extent(event_files.event_blocks(self._path))
        errors.check_size(self.label, *size)

        def reads() -> Iterator[Read]:
            events = Accumulator(self._path, size, timing.period)
            for number in itertools.count():
                end = timing.end(number, np.nan)
                if end is None or (image := events.until(end)) is None:
                    return
                yield as_read(image)

        length = None if self._times is None else len(self._times)
        return Channel(self.label, reads, length)

    def beside(self, reference: Channel, stop: int | None) -> Callable[[Size], Partner]:
        """Makes a partner for each pass, given the size of the reference's frames."""
        if self._times is not None:
            timed = Channel(f"{self.label}, by its frame times,", reference.reads, len(self._times))
            check_counts(reference, timed, stop)
        timing = self._timing(reference.clock, reference.length)
        size = self._size or self._likely_size()

        def partner(frame_size: Size) -> Partner:
            events = Accumulator(self._path, size or frame_size, timing.period)

            def at(number: int, time: float) -> Read | None:
                if (end := timing.end(number, time)) is None:
                    raise unequal(f"{self.label}, by its frame times, has {number}")
                image = events.until(end)
                has_begun = end + timing.period >= self._opening[0, 0]
                return as_read(image) if image is not None and has_begun else None

            return at

        return partner

    @functools.cached_property
    def _opening(self) -> np.ndarray:
        return first_block(self._path)

    @functools.cached_property
    def _span(self) -> float:
        return event_files.last_time(self._path) - self._opening[0, 0]

    def _timing(self, clock: Clock | None, length: int | None) -> _Timing:
        if self._times is not None:
            timing = self._by_times(iter(self._times))
            self._check_clock(self._times)
            return timing
        fps = self._options.fps
        if not fps and aedat4.is_aedat(self._path) and aedat4.stream(self._path, "frame"):
            return self._by_times(frame["t"] for frame in aedat4.packets(self._path, "frame"))
        if not fps and not (clock and clock.period):
            raise InputError(
                f"{self.label} is taken for raw events, which need the frames' times; "
                "give --times FILE with one a frame, or --fps N"
            )
        if fps or not clock:
            period_s = 1 / (fps or 1)
            clock = Clock(0, (length or np.inf) * period_s, period_s, is_shared=False)
        first, unit = self._opening[0, 0], self._unit(clock)
        period = clock.period * unit
        if clock.is_shared and bool(epoch_unit(first)) == bool(epoch_unit(clock.first)):
            return _Timing(lambda _, time: time * unit, period)
        # They begin together, and a frame looks ahead.
        origin, began = first - max(1e-6 * period, np.spacing(first)), clock.first
        if fps:
            return _Timing(lambda number, _: origin + (number + 1) * period, period)
        return _Timing(lambda _, time: origin + (time - began) * unit + period, period)

    def _by_times(self, times: Iterator[float]) -> _Timing:
        known = list(itertools.islice(times, 2))
        if len(known) < 2:
            raise InputError(f"{self._path} needs the times of two frames; give more, or --fps")

        def end(number: int, _: float) -> float | None:
            known.extend(itertools.islice(times, max(number + 1 - len(known), 0)))
            return known[number] if number < len(known) else None

        return _Timing(end, known[1] - known[0])

    def _check_clock(self, times: np.ndarray) -> None:
        path, events = self._path, self._opening[:, 0]
        remedy = "give the frames' times in the events' unit and on their clock"
        if (period := times[1] - times[0]) < 1 and not (events % 1).any():
            raise InputError(f"{path} has whole times, and frames are {period:g} apart; {remedy}")
        if events[0] > times[-1]:
            raise InputError(
                f"{path} begins at {events[0]:.16g}, after the last frame at {times[-1]:.16g}; "
                + remedy
            )
        if not event_files.counts_microseconds(path) and events[0] + self._span < times[1]:
            raise InputError(
                f"{path} ends at {events[0] + self._span:.16g}, before the second frame at "
                f"{times[1]:.16g}; {remedy}"
            )

    def _unit(self, clock: Clock) -> float:
        """Counts a second."""
        times, duration = self._opening[:, 0], clock.last - clock.first
        if self._options.unit or event_files.counts_microseconds(self._path):
            return UNITS[self._options.unit or "us"]
        if unit := epoch_unit(times[0]):
            return unit
        if duration < np.inf:
            for unit in UNITS.values():
                if duration / _MISMATCH < self._span / unit < duration * _MISMATCH:
                    return unit
        if (times % 1).any():
            return UNITS["s"]
        if duration == np.inf:
            frames = np.ptp(times) / UNITS["us"] / clock.period
            if frames > len(times):  # most would be empty
                return UNITS["ns"]
            if clock.period <= self._span / UNITS["us"] <= _LONGEST_S:
                return UNITS["us"]
        beside = f", beside {duration:.3g} s of frames" if duration < np.inf else ""
        raise InputError(
            f"{self._path} spans {self._span:.6g} in a unit that is in doubt{beside}; "
            f"give --event_unit {'|'.join(UNITS)}"
        )

    def _likely_size(self) -> Size | None:
        """A real sensor's noise soon reaches its last row and column."""
        seen = _extent(itertools.islice(event_files.event_blocks(self._path), 8))
        return next((s for s in _SENSORS if all(0 <= d <= 2 for d in np.subtract(s, seen))), None)


def _extent(blocks: Iterator[np.ndarray]) -> Size:
    corners = (np.nan_to_num(block[:, 1:3], posinf=0).max(axis=0) for block in blocks)
    width, height = map(int, functools.reduce(np.maximum, corners, np.zeros(2)) + 1)
    return width, height
