"""One modality's frames, from any kind of source."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError
from protrack_jax.io import aedat4
from protrack_jax.io.event_files import is_event_file
from protrack_jax.io.frames import Stored, read_file
from protrack_jax.io.images import as_picture, frame_names, reading_arrays
from protrack_jax.io.stream import Stream, is_stream
from protrack_jax.io.video import Video

Location = str | os.PathLike[str]
# A folder of images, a file, a camera or stream, or frames one by one as arrays or files.
Source = Location | Iterable[np.ndarray | Location]
Read = tuple[str | None, Callable[[], Stored]]  # a frame's file, if it has one, and its content


class Channel(NamedTuple):
    label: str
    reads: Iterator[Read]
    length: int | None = None
    video: Video | Stream | None = None  # its length is only what a header says
    paths: Sequence[str] = ()
    open_ended: bool = False  # it may outlast the colour frames


def open_source(modality: str, source: Source) -> Channel | Path:
    """Raw events come back as their path: only the frames' times make pictures of them."""
    if not isinstance(source, str | os.PathLike):
        length = len(source) if isinstance(source, Sized) else None
        return Channel(modality, (_reader(item) for item in source), length)
    if is_stream(source):
        stream = Stream(str(source))
        return Channel(f"{modality} ({stream.name})", as_reads(stream.frames()), video=stream)
    path = Path(source)
    label = f"{modality} ({path})"
    if path.is_dir():
        paths = [f"{path}{os.sep}{name}" for name in frame_names(path)]
        return Channel(label, map(_reader, paths), len(paths), paths=paths)
    if not path.exists():
        raise InputError(f"{label} does not exist; give a folder of images or a video file")
    if modality == "color" and aedat4.is_aedat(path) and aedat4.stream(path, "frame"):
        frames = aedat4.packets(path, "frame")
        return Channel(label, as_reads(as_picture(frame["pixels"]) for frame in frames))
    if is_event_file(path):
        if modality not in ("color", "event"):
            raise InputError(
                f"{label} holds no frames; give a folder of images, a video or an N×H×W .npy file"
            )
        return path
    if path.suffix.lower() == ".npy":
        length, height, width, *_ = np.load(path, mmap_mode="r").shape
        errors.check_size(label, width, height)
        reads = ((None, functools.partial(_layer, path, n)) for n in range(length))
        return Channel(label, reads, length)
    video = Video(path)
    return Channel(label, as_reads(video.frames(modality)), video.stated_frames or None, video)


def as_reads(images: Iterable[np.ndarray]) -> Iterator[Read]:
    return ((None, functools.partial(np.asarray, image)) for image in images)


def _reader(item: np.ndarray | Location) -> Read:
    if isinstance(item, str | os.PathLike):
        return os.fspath(item), functools.partial(read_file, os.fspath(item))
    # Copied now: a camera may refill its buffer while this frame waits in the queue.
    return None, functools.partial(np.asarray, np.array(item))


def _layer(path: Path, index: int) -> np.ndarray:
    with reading_arrays(path):  # mapped anew, so that read pages are let go
        return np.array(np.load(path, mmap_mode="r")[index])
