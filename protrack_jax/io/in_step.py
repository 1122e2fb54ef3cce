"""A recording's sensors, opened and read in step with the first, which is the reference."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io import pairing
from protrack_jax.io.alignment import Entry, Size, size_of
from protrack_jax.io.channel import Channel, Read
from protrack_jax.io.event_source import EventOptions, EventSource
from protrack_jax.io.frames import Moment
from protrack_jax.io.newest import Newest
from protrack_jax.io.rig import as_readings
from protrack_jax.io.sources import Source, open_source
from protrack_jax.io.stream import Stream, is_stream
from protrack_jax.io.survey import Setup


class Files:
    """Sources that wait until they are read. A stream among them is made to, and has no times."""

    def __init__(
        self, sources: Mapping[str, Source], start: int, stop: int | None, options: EventOptions
    ) -> None:
        self._start, self._name = start, next(iter(sources))
        channels: dict[str, Channel] = {}
        raw: dict[str, EventSource] = {}
        for name, source in sources.items():
            if is_stream(source):
                stream = Stream(str(source), name)
                channels[name] = Channel(stream.label, stream.reads, is_rereadable=False)
            elif isinstance(opened := open_source(name, source), Path):
                raw[name] = EventSource(name, opened, options)
            else:
                channels[name] = opened
        if not raw and (options.times is not None or options.size or options.unit):
            raise InputError("times, event_size and event_unit are for a file of raw events")
        if self._name in raw:
            channels = {self._name: raw.pop(self._name).alone(), **channels}
        self._reference, self._partners = pairing.pair(channels, stop, options.fps)
        self._events: dict[str, Callable[[Size], pairing.Partner]] = {
            name: events.beside(self._reference, stop) for name, events in raw.items()
        }
        self._labels = {name: source.label for name, source in (channels | raw).items()}
        clock, self.label = self._reference.clock, self._reference.label
        self.length = self._reference.length
        self.fps = 1 / clock.period if clock and clock.period else None
        self.is_rereadable = all(channel.is_rereadable for channel in channels.values())
        self.stated = _stated(channels)

    def moments(self, stop: int | None) -> Iterator[Moment]:
        partners = {name: make() for name, make in self._partners.items()}
        for number, read in enumerate(itertools.islice(self._reference.reads(), stop)):
            if read is None:
                raise InputError(f"{self.label} lacks frame {number}; only other sensors may")
            if not number and self._events:
                image = _moment(0, {self._name: read}, self._labels).images()[self._name]
                size = size_of(as_readings(self._name, image))
                partners |= {name: make(size) for name, make in self._events.items()}
            others = {name: partner(number, read.time) for name, partner in partners.items()}
            if number >= self._start:
                yield _moment(number, {self._name: read, **others}, self._labels)
            if number + 1 == stop:
                return
        for name, partner in partners.items():
            if isinstance(partner, pairing.ByNumber) and partner.has_more():
                raise pairing.unequal(f"{self._labels[name]} has more than {self.label}")


class Streams:
    """Live sources. The reference's newest frame goes with those that arrived nearest to it."""

    length, is_rereadable, stated = None, False, Setup()

    def __init__(self, sources: Mapping[str, Source], start: int) -> None:
        self._start, self._name = start, next(iter(sources))
        self._streams = {name: Stream(str(source), name) for name, source in sources.items()}
        self.label = self._streams[self._name].label

    @property
    def fps(self) -> float | None:
        return self._streams[self._name].fps

    def moments(self, stop: int | None) -> Iterator[Moment]:
        labels = {name: stream.label for name, stream in self._streams.items()}
        with contextlib.ExitStack() as stack:
            # The reference is opened last, so that its first frame has the others beside it.
            (_, reference), *others = self._streams.items()
            partners = {name: _partner(stream, stack) for name, stream in others}
            frames: Iterable[tuple[int, Read]]
            frames = itertools.islice(enumerate(reference.open()), self._start, stop)
            if not reference.is_file:
                frames = stack.enter_context(Newest(frames))
            for number, read in frames:
                reads = {name: partner(number, read.time) for name, partner in partners.items()}
                yield _moment(number, {self._name: read, **reads}, labels)


def _partner(stream: Stream, stack: contextlib.ExitStack) -> pairing.Partner:
    reads = stream.open()
    if not stream.is_file:
        return stack.enter_context(Newest(enumerate(reads))).at
    period = 1 / (stream.fps or 1)
    return pairing.ByTime(Channel(stream.label, lambda: reads), period, near=period)


def _moment(number: int, reads: Mapping[str, Read | None], labels: Mapping[str, str]) -> Moment:
    had = {name: read for name, read in reads.items() if read}
    names = {name: read.file or f"frame {number} of {labels[name]}" for name, read in had.items()}
    return Moment(names, lambda: {name: read.fetch() for name, read in had.items()}, None, number)


def _stated(channels: Mapping[str, Channel]) -> Setup:
    """What the files say of their cameras."""
    (reference, known), *others = ((name, channel.camera) for name, channel in channels.items())
    entries: dict[str, Entry] = {reference: {"intrinsics": known.intrinsics}} if known else {}
    for name, camera in others:
        # Without a transform between them, a depth camera is taken to be in colour's housing.
        if known and camera and (camera.anchor == known.anchor or name == "depth"):
            is_placed = camera.anchor == known.anchor
            pose = np.linalg.solve(known.pose, camera.pose).round(9) if is_placed else np.eye(4)
            entries[name] = {
                "intrinsics": camera.intrinsics,
                "rotation": pose[:3, :3].tolist(),
                "translation": pose[:3, 3].tolist(),
            }
    return Setup(entries, None, channels["depth"].depth_scale if "depth" in channels else None)
