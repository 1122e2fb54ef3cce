"""Video files, read frame by frame."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError
from protrack_jax.io.channel import Channel, Clock, Read, as_read, choose, hinted
from protrack_jax.io.images import as_picture

_SUFFIXES = ".3gp .asf .avi .flv .h264 .h265 .m4v .mkv .mov .mp4 .mpg .mts .ts .webm .wmv"
_EPOCH_FROM = 1e8  # seconds; no video starts three years in
_LOST_FRAMES, _LOST_S = 2.5, 0.15  # by which a container's stated duration may exceed its packets'


class Video:
    def __init__(self, path: Path, modality: str = "color", name: str | None = None) -> None:
        """`name` is the number or the title of one of its video streams."""
        self.path, self._modality = path, modality
        with self._open() as container:
            stream = _choose_stream(container, path, modality, name)
            errors.check_size(str(path), stream.cctx.width, stream.cctx.height)
            self._index, flags = stream.index, av.format.Flags(container.format.flags)
            self.fps = float(stream.average_rate or stream.guessed_rate or 0) or 25.0
            self._stated_s = (container.duration or 0) / av.time_base
            own_s = _duration(stream) or self._stated_s
            self.stated_frames = round(own_s * self.fps)
            if container.format.name == "avi":  # FFmpeg shortens a truncated one's duration
                self._stated_s = float(stream.frames * stream.time_base)
            # A transport stream's clock starts anywhere.
            is_adrift = av.format.Flags.ts_discont in flags
            self._origin = (container.start_time or 0) / av.time_base if is_adrift else 0
            first = float((stream.start_time or 0) * stream.time_base) - self._origin
            clock = Clock(first, first + (own_s or np.inf), 1 / self.fps, first > _EPOCH_FROM)
            self.clock = clock if av.format.Flags.no_timestamps not in flags else None

    def channel(self, label: str) -> Channel:
        return Channel(
            label, self.reads, self.stated_frames or None, self.clock, recount=self._count
        )

    def _count(self) -> int:
        """Its frames, without decoding them. Damage is left to be met in its turn."""
        with self._open() as container, contextlib.suppress(av.FFmpegError, EOFError):
            return sum(p.size > 0 and not p.is_discard for p in self._packets(container))
        return self.stated_frames

    def reads(self) -> Iterator[Read]:
        count, cause, convert = 0, "no frame decodes", Converter(self._modality)
        with self._open() as container:
            stream = container.streams[self._index]
            stream.cctx.thread_type = "AUTO"
            try:
                for frame in self._frames(container, stream):
                    is_untimed = container.format.name == "avi" and stream.cctx.has_b_frames
                    stamp = None if is_untimed else frame.best_effort_timestamp
                    time = count / self.fps if stamp is None else float(stamp * stream.time_base)
                    yield as_read(convert(frame), time - self._origin)
                    count += 1
                if count:
                    return
            except (av.FFmpegError, EOFError) as error:
                cause = str(getattr(error, "strerror", error))
        raise InputError(
            f"{self.path} is damaged or cut short after {count} frames ({cause}); "
            "copy it again, or stop before there with --frames"
        )

    def _frames(self, container: Any, stream: Any) -> Iterator[av.VideoFrame]:
        for packet in self._packets(container):
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise EOFError("the decoder finds errors in the next")
                yield frame

    def _packets(self, container: Any) -> Iterator[Any]:
        reached, is_keyed = 0.0, False
        for packet in container.demux():  # sound too, as the stated duration may be its
            if packet.pts is not None:
                end = packet.pts + (packet.duration or 0)
                reached = max(reached, float(end * packet.time_base))
            if packet.stream.index == self._index:
                if packet.is_corrupt:
                    raise EOFError("a packet is incomplete")
                if is_keyed := is_keyed or packet.is_keyframe:  # a recorder may join between two
                    yield packet
        if reached and reached + max(_LOST_FRAMES / self.fps, _LOST_S) < self._stated_s:
            raise EOFError(f"it ends at {reached:.2f} of its {self._stated_s:.2f} s")

    def _open(self) -> Any:
        try:
            return av.open(self.path)
        except PermissionError as error:
            raise InputError(f"{self.path}: {error.strerror}; check the path") from None
        except av.FFmpegError:
            raise _unreadable(self.path) from None


class Converter:
    """Decoded frames as upright RGB, or as readings where they are grey beyond 8 bits."""

    def __init__(self, modality: str) -> None:
        self._modality, self._reformatter = modality, av.video.reformatter.VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        if _holds_readings(frame.format):
            image = frame.to_ndarray()
            image = as_picture(image) if self._modality == "color" else image
        else:
            image = self._reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))


def _duration(stream: Any) -> float:
    """In seconds. Matroska has it only as a tag, and only from some writers."""
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
        return float(np.dot([*map(float, tag.groups())], [3600, 60, 1]))
    return float((stream.duration or 0) * stream.time_base)


def _holds_readings(pixels: av.VideoFormat | None) -> bool:
    return pixels is not None and pixels.name.startswith("gray") and pixels.bits_per_pixel > 8


def _choose_stream(container: Any, path: Path, modality: str, wanted: str | None) -> Any:
    cover = av.stream.Disposition.attached_pic
    streams = [stream for stream in container.streams.video if cover not in stream.disposition]
    if not streams:
        raise _unreadable(path)
    named, fits = {}, {}
    for number, stream in enumerate(streams):
        title = {key.lower(): value for key, value in stream.metadata.items()}.get("title")
        named[name := f"{number}:{title}" if title else str(number)] = stream
        is_deep = stream.cctx is not None and _holds_readings(stream.cctx.format)
        fits[name] = hinted(name) == modality or is_deep == (modality in ("depth", "thermal"))
    is_only = len(streams) == 1 and wanted is None
    stream = streams[0] if is_only else named[choose(path, modality, wanted, fits)]
    if stream.cctx is None:
        raise InputError(f"{path} has a codec that protrack does not read; convert it to H.264")
    return stream


def _unreadable(path: Path) -> InputError:
    if path.suffix.lower() in _SUFFIXES.split():
        return InputError(
            f"{path} is damaged, cut short or not a video; "
            "give a whole video file or a folder of images"
        )
    return InputError(
        f"{path} is in a format that protrack does not read; "
        "export it as images, a video, a ROS bag, or events in text, NumPy or HDF5"
    )
