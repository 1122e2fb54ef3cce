"""One sensor's frames in order, as every kind of source gives them."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.frames import Stored

# What a topic's or a stream's name says of it. The first that matches counts.
_HINTS = {
    "depth": r"depth",
    "thermal": r"therm|lwir|boson|lepton",
    "event": r"event",
    "color": r"colou?r|rgb",
}


class Read(NamedTuple):
    fetch: Callable[[], Stored]
    time: float = np.nan  # in seconds
    file: str | None = None


class Clock(NamedTuple):
    """When a source's frames were taken, in seconds."""

    first: float
    last: float  # as far as is known without reading them all; else infinity
    period: float  # the usual time from one to the next
    is_shared: bool  # other sources may be on it too; a video's merely counts from its start


class Camera(NamedTuple):
    intrinsics: list[float]  # fx, fy, cx, cy
    pose: np.ndarray  # 4×4, from its frame to `anchor`'s
    anchor: str


class Channel(NamedTuple):
    label: str
    reads: Callable[[], Iterator[Read | None]]  # from the first; None is a moment without a frame
    length: int | None = None
    clock: Clock | None = None
    paths: Sequence[str] = ()
    recount: Callable[[], int] | None = None  # the true length, where the other is a header's
    is_rereadable: bool = True
    camera: Camera | None = None
    depth_scale: float | None = None


def as_read(image: np.ndarray, time: float = np.nan) -> Read:
    return Read(functools.partial(np.asarray, image), time)


def clock_of(times: Sequence[float] | np.ndarray) -> Clock:
    period = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    return Clock(float(times[0]), float(times[-1]), period, is_shared=True)


def hinted(name: str) -> str | None:
    """The modality that a topic or a stream is named for."""
    return next((kind for kind, hint in _HINTS.items() if re.search(hint, name, re.I)), None)


def choose(source: object, modality: str, wanted: str | None, fits: Mapping[str, bool]) -> str:
    """One of a file's topics or streams. `fits` says whose pixels suit the modality."""
    if wanted is None:
        suited = [name for name in fits if fits[name] and hinted(name) in (modality, None)]
        found = [name for name in suited if hinted(name)] or suited
        cause = f"{'several' if found else 'nothing'} that could be {modality}"
    else:
        found = [name for name in fits if wanted.lstrip("/") in name.lstrip("/").split(":")]
        cause = f"nothing named {wanted}"
    if len(found) != 1:
        listed = ", ".join(f"#{name.rpartition(':')[2]}" for name in found or fits)
        raise InputError(f"{source} has {cause}; add one of these to its path: {listed}")
    return found[0]
