"""A recording: one source a modality, read in step."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.images import list_images, read_image, with_missing_frames
from protrack_jax.io.stream import Stream, is_stream
from protrack_jax.io.video import Video
from protrack_jax.modalities import Images, Loader

Location = str | os.PathLike[str]
# A folder of images, a video file, a camera or stream, or frames one by one as arrays or files.
Source = Location | Iterable[np.ndarray | Location]
_Read = Callable[[], np.ndarray]


class _Channel(NamedTuple):
    label: str
    reads: Iterable[_Read]
    length: int | None
    video: Video | Stream | None = None  # its length is only what a header says


class Recording:
    """Iterates, once, over a loader for each moment."""

    def __init__(self, sources: Mapping[str, Source | None], frames: int | None = None) -> None:
        if frames is not None and frames < 1:
            raise InputError(f"frames is {frames}; give 1 or more")
        self._limit = frames
        self._streams = {
            name: _open(name, source) for name, source in sources.items() if source is not None
        }
        self.modalities = tuple(self._streams)
        counted = [s for s in self._streams.values() if s.length is not None and not s.video]
        if len({self._limited(stream.length) for stream in counted}) > 1:
            lengths = ", ".join(f"{stream.label} has {stream.length}" for stream in counted)
            raise _unequal(lengths, min(stream.length or 0 for stream in counted))
        color = self._streams["color"]
        self.expected_frames = self._limited(color.length)
        self.fps = color.video.fps if color.video else None
        self.is_live = any(isinstance(s.video, Stream) for s in self._streams.values())
        self._stopped = False

    def stop(self) -> None:
        """End the recording after the frame that is being read."""
        self._stopped = True

    def __iter__(self) -> Iterator[Loader]:
        moments = itertools.zip_longest(*(stream.reads for stream in self._streams.values()))
        for index, reads in enumerate(itertools.islice(moments, self._limit)):
            if None in reads:
                short = list(self._streams.values())[reads.index(None)]
                raise _unequal(f"{short.label} has {index}, and another has more", index)
            yield functools.partial(_load, dict(zip(self._streams, reads, strict=True)))
            if self._stopped:
                return

    def _limited(self, length: int | None) -> int | None:
        return min((n for n in (length, self._limit) if n is not None), default=None)


def _open(modality: str, source: Source) -> _Channel:
    if not isinstance(source, str | os.PathLike):
        length = len(source) if isinstance(source, Sized) else None
        return _Channel(modality, (_reader(item, modality) for item in source), length)
    if is_stream(source):
        stream = Stream(str(source))
        reads = (functools.partial(np.asarray, image) for image in stream.frames())
        return _Channel(f"{modality} ({stream.name})", reads, None, stream)
    path = Path(source)
    label = f"{modality} ({path})"
    if path.is_dir():
        return _open(modality, with_missing_frames(list_images(path)))._replace(label=label)
    if not path.exists():
        raise InputError(f"{label} does not exist; give a folder of images or a video file")
    video = Video(path)
    reads = (functools.partial(np.asarray, image) for image in video.frames(modality))
    return _Channel(label, reads, video.stated_frames or None, video)


def _reader(item: np.ndarray | Location, modality: str) -> _Read:
    if isinstance(item, str | os.PathLike):
        return functools.partial(read_image, Path(item), modality)
    # Copied now: a camera may refill its buffer while this frame waits in the queue.
    return functools.partial(np.asarray, np.array(item))


def _load(reads: Mapping[str, _Read]) -> Images:
    return {name: read() for name, read in reads.items()}


def _unequal(lengths: str, shortest: int) -> InputError:
    return InputError(
        f"the modalities have unequal numbers of frames: {lengths}; give each the same frames, "
        f"or track the first ones with --frames {shortest}"
    )
