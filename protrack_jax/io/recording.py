"""A recording: one source a modality, read in step."""

import functools
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError, require_range
from protrack_jax.io import aedat4, event_frames
from protrack_jax.io.event_files import read_times
from protrack_jax.io.frames import Moment, check_pairing
from protrack_jax.io.sources import Channel, Location, Read, Source, as_reads, open_source
from protrack_jax.io.stream import Stream, is_stream, public_name

Times = Location | Sequence[float] | np.ndarray  # one a frame, in the events' unit


class Recording:
    """Iterates, once, over each moment from `start`."""

    def __init__(
        self,
        sources: Mapping[str, Source | None],
        frames: int | None = None,
        *,
        start: int = 0,
        times: Times | None = None,
        fps: float | None = None,
        event_size: tuple[int, int] | None = None,
    ) -> None:
        """`times` or `fps` cut raw events into frames, and `event_size` is their sensor's."""
        if frames is not None and not 1 <= frames <= sys.maxsize // 2:
            raise InputError(f"frames is {frames}; give 1 or more, up to {errors.MAX_FRAMES:,}")
        require_range("start", start, 0, sys.maxsize // 2)
        require_range("fps", 1 if fps is None else fps, 0.001, 1_000_000)
        self.start, self._limit, self._stopped = start, frames, False
        opened = {name: open_source(name, s) for name, s in sources.items() if s is not None}
        color = opened["color"]
        self.fps = fps or (color.video.fps if isinstance(color, Channel) and color.video else None)
        has_raw_events = any(isinstance(source, Path) for source in opened.values())
        if (times is not None or event_size) and not has_raw_events:
            raise InputError("times and event_size are for a file of raw events; drop them")
        timed_by = str(Path(times).resolve()) if isinstance(times, str | os.PathLike) else None
        self._events_by: dict[str, Any] = {"times": timed_by, "fps": fps, "size": event_size}
        self._channels = {
            n: self._events(n, s, times) if isinstance(s, Path) else s for n, s in opened.items()
        }
        self._reads = {n: itertools.islice(c.reads, start, None) for n, c in self._channels.items()}
        self.modalities = tuple(self._channels)
        self.is_live = any(isinstance(c.video, Stream) for c in self._channels.values())
        self.expected_frames = self._extent(self._channels["color"].length)
        if not self.is_live:
            errors.check_length(self._channels["color"].label, self.expected_frames or 0)
        counted = {c.label: c.length for c in self._channels.values() if c.length and not c.video}
        if len(extents := {self._extent(length) or 0 for length in counted.values()}) > 1:
            lengths = ", ".join(f"{label} has {length}" for label, length in counted.items())
            raise _unequal(lengths, min(extents))
        end = start + (frames or errors.MAX_FRAMES)
        check_pairing({name: channel.paths[:end] for name, channel in self._channels.items()})
        self._sources = sources

    def describe(self) -> dict[str, Any]:
        """To store beside results. Defaults are None, as in folders that lack their keys."""
        named = {name: str(source) for name, source in self._sources.items() if source is not None}
        return {
            "sources": {
                name: public_name(source) if is_stream(source) else str(Path(source).resolve())
                for name, source in named.items()
            },
            "start": self.start or None,
            "events": self._events_by if any(self._events_by.values()) else None,
            "frame_limit": self._limit,
            "live": self.is_live,
        }

    @functools.cached_property
    def first_color(self) -> np.ndarray:
        if (read := next(self._reads["color"], None)) is None:
            label = self._channels["color"].label
            late = f" from {self.start} on; give an earlier start" if self.start else ""
            raise InputError(f"{label} has no frames{late}")
        return self._moment(self.start, {"color": read}).images()["color"]

    def stop(self) -> None:
        """End the recording after the frame that is being read."""
        self._stopped = True

    def __iter__(self) -> Iterator[Moment]:
        color = itertools.chain(as_reads([self.first_color]), self._reads["color"])
        moments = itertools.zip_longest(*(self._reads | {"color": color}).values())
        for index, moment in enumerate(itertools.islice(moments, self._limit)):
            reads = dict(zip(self._channels, moment, strict=True))
            if ended := [self._channels[name].label for name in reads if not reads[name]]:
                if not reads["color"] and all(
                    channel.open_ended for name, channel in self._channels.items() if reads[name]
                ):
                    return
                raise _unequal(f"{ended[0]} has {self.start + index}, and another has more", index)
            if not self.is_live:
                errors.check_length(self._channels["color"].label, index + 1)
            yield self._moment(self.start + index, reads)
            if self._stopped:
                return

    def _moment(self, number: int, reads: Mapping[str, Read]) -> Moment:
        names = {
            name: file or f"frame {number} of {self._channels[name].label}"
            for name, (file, _) in reads.items()
        }
        return Moment(names, lambda: {name: fetch() for name, (_, fetch) in reads.items()})

    def _extent(self, length: int | None) -> int | None:
        """How many frames of a source of this length are read."""
        rest = length and max(length - self.start, 0)
        return min((n for n in (rest, self._limit) if n is not None), default=None)

    def _events(self, modality: str, path: Path, times: Times | None) -> Channel:
        fps, size = self._events_by["fps"], self._events_by["size"]
        label, length = f"{modality} ({path})", None
        clock: Iterable[float] | None = None
        if times is not None:
            clock = _checked_times(times)
            label, length = f"{label}, by its frame times,", len(clock)
        elif not fps and aedat4.is_aedat(path) and aedat4.stream(path, "frame"):
            clock = (frame["t"] for frame in aedat4.packets(path, "frame"))
        elif not self.fps:
            raise InputError(
                f"{label} is taken for raw events, which need the frames' times; "
                "give --times FILE with one a frame, or --fps N"
            )
        if aedat4.is_aedat(path) and (sensor := aedat4.stream(path, "events")):
            size = size or (sensor["width"], sensor["height"])
        if modality == "color" and not size:
            raise InputError(f"{label} does not state its sensor's size; give --event_size WxH")
        if size:
            require_range("the shorter side of event_size", min(size), 1, errors.MAX_PIXELS)
            errors.check_size(label, *size)

        def frames() -> Iterator[np.ndarray]:
            grid = size or (self.first_color.shape[1], self.first_color.shape[0])
            if clock is None:
                yield from event_frames.at_rate(path, grid, self.fps or 0)
            else:
                yield from event_frames.at_times(path, grid, clock, self.start)

        return Channel(label, as_reads(frames()), length, open_ended=clock is None)


def _checked_times(times: Times) -> np.ndarray:
    source = times if isinstance(times, str | os.PathLike) else None
    values = read_times(Path(source)) if source else np.asarray(times, np.float64)
    if values.ndim != 1 or not len(values):
        raise InputError(f"{source or 'times'} holds no list of times; give one a frame")
    if np.isnan(values).any():
        frame = np.isnan(values).argmax()
        raise InputError(f"{source or 'times'}: frame {frame} has no time; give it one")
    rising = np.isfinite(values) & np.append(True, np.diff(values) > 0)
    if not rising.all():
        raise InputError(
            f"{source or 'times'}: frame {rising.argmin()} is at {values[rising.argmin()]:.16g}; "
            "give each frame a later time than the one before"
        )
    return values


def _unequal(lengths: str, shortest: int) -> InputError:
    return InputError(
        f"the modalities have unequal numbers of frames: {lengths}; give each the same frames, "
        f"or track the first ones with --frames {shortest}"
    )
