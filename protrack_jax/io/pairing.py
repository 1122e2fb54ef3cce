"""Which of a sensor's frames belongs to each of the reference's: by time, or else by number."""

import functools
import logging
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.channel import Channel, Clock, Read, clock_of
from protrack_jax.io.frames import check_pairing, file_number

# From the number and the time of each frame of the reference, in order. None is no frame.
Partner = Callable[[int, float], Read | None]

STALE_S = 0.1  # a slow sensor's frame serves no longer, unless the reference is as slow
_LEEWAY = 1.1  # periods, so that a neighbour stands in for one lost frame
_SPARE = 1.1  # a sensor with so many times another's frames ran at another rate
_TIE_S = 0.001  # containers round their times to this
_NUMBERS_A_SECOND = 30  # where only a numbering is shared


class ByTime:
    """The nearest frame, if it is near enough. `shift` takes the reference's times to its own."""

    def __init__(self, channel: Channel, period: float, near: float, shift: float = 0) -> None:
        self._reads, self._shift = filter(None, channel.reads()), shift
        self._period, self._near = period, near
        self._latest: list[Read] = []  # the last two

    def __call__(self, number: int, time: float) -> Read | None:
        time += self._shift
        # A frame that is all but on time ends the search, so that no later damage is met early.
        while not self._latest or self._latest[-1].time < time - self._period / 10:
            if (read := next(self._reads, None)) is None:
                break
            self._latest = [*self._latest[-1:], read]
        gaps = [abs(read.time - time) for read in self._latest]
        best = min([*gaps, self._near]) + min(_TIE_S, self._period / 10)
        return next((r for r, gap in zip(self._latest, gaps, strict=True) if gap <= best), None)


class ByNumber:
    def __init__(self, channel: Channel) -> None:
        self._label, self._reads = channel.label, channel.reads()

    def __call__(self, number: int, time: float) -> Read | None:
        for read in self._reads:
            return read
        raise unequal(f"{self._label} has {number}, and another has more")

    def has_more(self) -> bool:
        return any(True for _ in self._reads)


def pair(
    channels: Mapping[str, Channel], stop: int | None = None, fps: float | None = None
) -> tuple[Channel, dict[str, Callable[[], Partner]]]:
    """The first, which is the reference, and what makes each other's partner for one pass.

    `stop` is the number at which reading ends, and `fps` the rate of a reference without times.
    """
    (name, reference), *others = _timed_by_numbers(channels).items()
    if fps and not reference.clock and any(c.length != reference.length for _, c in others):
        reference = _at_rate(reference, fps)
    partners: dict[str, Callable[[], Partner]] = {}
    for other, channel in others:
        if by_time := _by_time(reference, channel):
            partners[other] = by_time
        else:
            check_counts(reference, channel, stop)
            check_pairing({name: reference.paths[:stop], other: channel.paths[:stop]})
            partners[other] = functools.partial(ByNumber, channel)
    return reference, partners


def check_counts(one: Channel, other: Channel, stop: int | None) -> None:
    """Of two that are paired by number."""
    if all(lengths := _lengths(one, other)):
        fewer, more = sorted(lengths)
        if fewer < min(more, stop or more) or more > _SPARE * fewer:
            raise unequal(f"{one.label} has {lengths[0]}, {other.label} has {lengths[1]}")


def _lengths(*channels: Channel) -> list[int]:
    """0 where unknown. A video is counted only if its header disagrees with the other."""
    stated = [channel.length or 0 for channel in channels]
    if len(set(stated)) == 1 or not all(c.length or c.recount for c in channels):
        return stated
    return [c.recount() if c.recount else n for c, n in zip(channels, stated, strict=True)]


def _by_time(reference: Channel, channel: Channel) -> Callable[[], Partner] | None:
    """None if no clock relates the two."""
    known, own = reference.clock, channel.clock
    if not known or not own:
        return None
    near, shift = _LEEWAY * max(known.period, min(own.period, STALE_S)), 0.0
    if known.is_shared != own.is_shared or not _overlap(known, own, near):
        if len(set(_lengths(reference, channel))) == 1:
            return None
        if known.is_shared and own.is_shared:
            raise InputError(
                f"{reference.label} lasts from {known.first:.3f} to {known.last:.3f} s, and "
                f"{channel.label} from {own.first:.3f} to {own.last:.3f}; put them on one clock"
            )
        note = "%s and %s share no clock, and are taken to begin together."
        logging.getLogger(__name__).warning(note, reference.label, channel.label)
        shift = own.first - known.first
    return functools.partial(ByTime, channel, own.period, near, shift)


def _timed_by_numbers(channels: Mapping[str, Channel]) -> Mapping[str, Channel]:
    """Folders that count the same moments, but not all of them: 3, 6 and 9 beside 1 to 9."""
    if any(c.clock or not c.paths for c in channels.values()):
        return channels
    if len({channel.length for channel in channels.values()}) == 1:
        return channels
    numbers = {name: np.array([*map(file_number, c.paths)], float) for name, c in channels.items()}
    if not all(len(n) > 1 and (np.diff(n) > 0).all() for n in numbers.values()):
        return channels
    clocks = list(map(clock_of, numbers.values()))
    firsts, lasts, periods, _ = np.transpose(clocks)
    if periods.max() == 1 or lasts.min() - firsts.max() < 0.75 * (lasts.max() - firsts.min()):
        return channels
    scale = periods.min() * _NUMBERS_A_SECOND
    return {name: with_times(channel, numbers[name] / scale) for name, channel in channels.items()}


def with_times(channel: Channel, times: np.ndarray) -> Channel:
    def reads() -> Iterator[Read | None]:
        for read, time in zip(channel.reads(), times, strict=True):
            yield read and read._replace(time=time)

    return channel._replace(reads=reads, clock=clock_of(times))


def _at_rate(channel: Channel, fps: float) -> Channel:
    def reads() -> Iterator[Read | None]:
        for number, read in enumerate(channel.reads()):
            yield read and read._replace(time=number / fps)

    clock = Clock(0, (channel.length or np.inf) / fps, 1 / fps, is_shared=False)
    return channel._replace(reads=reads, clock=clock)


def unequal(lengths: str) -> InputError:
    return InputError(
        f"the sensors have unequal numbers of frames, and no times to pair them by: {lengths}; "
        "name each file by its time, or give every sensor one frame for each moment"
    )


def _overlap(one: Clock, other: Clock, near: float) -> bool:
    return max(one.first, other.first) <= min(one.last, other.last) + near
