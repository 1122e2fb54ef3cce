"""One modality's frames, from any kind of source."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protrack_jax import limits
from protrack_jax.errors import InputError
from protrack_jax.io import aedat4
from protrack_jax.io.event_files import is_event_file
from protrack_jax.io.images import as_picture, frame_names, read_image, reading_arrays
from protrack_jax.io.stream import Stream, is_stream
from protrack_jax.io.video import Video

Location = str | os.PathLike[str]
# A folder of images, a file, a camera or stream, or frames one by one as arrays or files.
Source = Location | Iterable[np.ndarray | Location]
Read = Callable[[], np.ndarray]


class Channel(NamedTuple):
    label: str
    reads: Iterator[Read]
    length: int | None = None
    video: Video | Stream | None = None  # its length is only what a header says
    names: Sequence[str] = ()  # of its files
    open_ended: bool = False  # it may outlast the colour frames


def open_source(modality: str, source: Source) -> Channel | Path:
    """Raw events come back as their path: only the frames' times make pictures of them."""
    if not isinstance(source, str | os.PathLike):
        length = len(source) if isinstance(source, Sized) else None
        return Channel(modality, (_reader(item, modality) for item in source), length)
    if is_stream(source):
        stream = Stream(str(source))
        return Channel(f"{modality} ({stream.name})", as_reads(stream.frames()), video=stream)
    path = Path(source)
    label = f"{modality} ({path})"
    if path.is_dir():
        names = frame_names(path)
        reads = (_reader(path / name, modality) for name in names)
        return Channel(label, reads, len(names), names=names)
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
        limits.check_size(label, width, height)
        return Channel(label, (functools.partial(_layer, path, n) for n in range(length)), length)
    video = Video(path)
    return Channel(label, as_reads(video.frames(modality)), video.stated_frames or None, video)


def as_reads(images: Iterable[np.ndarray]) -> Iterator[Read]:
    return (functools.partial(np.asarray, image) for image in images)


def _reader(item: np.ndarray | Location, modality: str) -> Read:
    if isinstance(item, str | os.PathLike):
        return functools.partial(read_image, Path(item), modality)
    # Copied now: a camera may refill its buffer while this frame waits in the queue.
    return functools.partial(np.asarray, np.array(item))


def _layer(path: Path, index: int) -> np.ndarray:
    with reading_arrays(path):  # mapped anew, so that read pages are let go
        return np.array(np.load(path, mmap_mode="r")[index])
