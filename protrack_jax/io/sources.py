"""One sensor's frames, from any kind of source."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from pathlib import Path

import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError
from protrack_jax.io import aedat4, bags, timestamps
from protrack_jax.io.channel import Channel, Read, as_read
from protrack_jax.io.event_files import TEXT_SUFFIXES, is_event_file
from protrack_jax.io.frames import read_file
from protrack_jax.io.images import as_picture, frame_names, reading_arrays
from protrack_jax.io.pairing import with_times
from protrack_jax.io.video import Video

Location = str | os.PathLike[str]
# A folder of images, a file, a camera or stream, or frames one by one as arrays or files.
Source = Location | Iterable[np.ndarray | Location | None]


def split_name(source: Location) -> tuple[Path, str | None]:
    """PATH#NAME picks a topic or a stream, unless a file has that very name."""
    path, mark, name = os.fspath(source).rpartition("#")
    is_named = mark and not os.path.exists(source) and os.path.exists(path)  # noqa: PTH110
    return (Path(path), name) if is_named else (Path(source), None)


def open_source(modality: str, source: Source) -> Channel | Path:
    """Raw events come back as their path: only the frames' times make pictures of them."""
    if not isinstance(source, str | os.PathLike):
        length = len(source) if isinstance(source, Sized) else None
        is_held = isinstance(source, Sequence | np.ndarray)
        return Channel(modality, lambda: map(_reader, source), length, is_rereadable=is_held)
    path, name = split_name(source)
    label = f"{modality} ({source})"
    if not path.exists():
        raise InputError(f"{label} does not exist; give a folder of images or a video file")
    if bags.is_bag(path):
        return bags.open_bag(path, modality, name)
    if not (path.is_dir() or path.suffix.lower() == ".npy" or is_event_file(path)):
        return Video(path, modality, name).channel(label)
    if name is not None:
        raise InputError(f"{path} has no topics or streams to choose from; drop #{name}")
    if path.is_dir():
        return open_files(label, [f"{path}{os.sep}{name}" for name in frame_names(path)])
    if path.suffix.lower() in TEXT_SUFFIXES and timestamps.is_image_list(path):
        return open_files(label, *timestamps.read_image_list(path))
    if modality == "color" and aedat4.is_aedat(path) and aedat4.stream(path, "frame"):
        return Channel(label, functools.partial(_davis_frames, path))
    if is_event_file(path):
        if modality not in ("color", "event"):
            raise InputError(
                f"{label} holds no frames that protrack reads; "
                "give a folder or a list of images, a video, a bag or an N×H×W .npy file"
            )
        return path
    length, height, width, *_ = np.load(path, mmap_mode="r").shape
    errors.check_size(label, width, height)
    return Channel(label, functools.partial(_layers, path, length), length)


def open_files(label: str, paths: Sequence[str], times: np.ndarray | None = None) -> Channel:
    channel = Channel(label, lambda: map(_reader, paths), len(paths), paths=paths)
    times = timestamps.times_in_names(paths) if times is None else times
    return channel if times is None else with_times(channel, times)


def _reader(item: np.ndarray | Location | None) -> Read | None:
    if isinstance(item, str | os.PathLike):
        return Read(functools.partial(read_file, os.fspath(item)), file=os.fspath(item))
    # Copied now: a camera may refill its buffer while this frame waits in the queue.
    return None if item is None else as_read(np.array(item))


def _davis_frames(path: Path) -> Iterator[Read]:
    return (as_read(as_picture(frame["pixels"])) for frame in aedat4.packets(path, "frame"))


def _layers(path: Path, length: int) -> Iterator[Read]:
    return (Read(functools.partial(_layer, path, index)) for index in range(length))


def _layer(path: Path, index: int) -> np.ndarray:
    with reading_arrays(path):  # mapped anew, so that read pages are let go
        return np.array(np.load(path, mmap_mode="r")[index])
