"""Cameras and network streams: frames that come once, as they happen."""

import errno
import functools
import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2

from protrack_jax.errors import InputError
from protrack_jax.io.channel import Read, as_read
from protrack_jax.io.video import Converter

TIMEOUT_S = 10
_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_CAMERA = re.compile(r"(?:/dev/video)?(\d{1,2})")
_GREY_16 = int.from_bytes(b"Y16 ", "little")
_OPTIONS = {"analyzeduration": "100000"}  # microseconds; by default FFmpeg holds back five seconds


def is_stream(source: object) -> bool:
    """An address such as rtsp://..., or a camera's number where no folder has that name."""
    if not isinstance(source, str):
        return False
    return bool(_ADDRESS.match(source) or (_CAMERA.fullmatch(source) and not Path(source).is_dir()))


def public_name(source: str) -> str:
    """Safe to print or store. Passwords and keys stand in an address's user, path or query."""
    if camera := _CAMERA.fullmatch(source):
        return f"camera {camera[1]}"
    scheme, _, rest = source.partition("://")
    authority = re.split(r"[/?#]", rest)[0]
    # An @ further on may end a password that has a slash in it, so nothing is safe to show.
    host = "..." if "@" in rest[len(authority) :] else authority.rpartition("@")[2]
    return f"{scheme}://{host}"


class Stream:
    """Nothing is opened until its frames are asked for."""

    def __init__(self, source: str, modality: str) -> None:
        self.name, self._source, self._modality = public_name(source), source, modality
        self.label = f"{modality} ({self.name})"
        self.fps: float | None = None
        self.is_file = False  # on a server, so it waits for its reader

    def open(self) -> Iterator[Read]:
        """Its `reads`, once the first has come and the attributes are known."""
        reads = self.reads()
        return itertools.chain([next(reads)], reads)

    def reads(self) -> Iterator[Read]:
        """Until the sender closes it. A frame's time is that of its arrival, or else a file's."""
        camera, count = _CAMERA.fullmatch(self._source), 0
        try:
            for read in self._camera(int(camera[1])) if camera else self._address():
                yield read if self.is_file else read._replace(time=time.monotonic())
                count += 1
            if count:
                return
        except EOFError, av.FFmpegError:  # whose message would show the address
            pass
        raise InputError(f"{self.name} stopped after {count} frames; check the connection")

    def _camera(self, number: int) -> Iterator[Read]:
        capture = cv2.VideoCapture(number)
        if not capture.isOpened():
            raise self._closed("that it is plugged in and that no other program uses it")
        try:
            if self._modality in ("depth", "thermal"):
                capture.set(cv2.CAP_PROP_FOURCC, _GREY_16)
                if capture.get(cv2.CAP_PROP_FOURCC) == _GREY_16:
                    capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
            self.fps = float(capture.get(cv2.CAP_PROP_FPS))
            while (image := capture.read()[1]) is not None:
                yield as_read(cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if image.ndim == 3 else image)
        finally:
            capture.release()
        raise EOFError  # a camera has no end

    def _address(self) -> Iterator[Read]:
        try:
            container = av.open(self._source, container_options=_OPTIONS, timeout=TIMEOUT_S)
            stream = container.streams.video[0]
        except av.FFmpegError, IndexError:
            raise self._closed("its address, its password and the network") from None
        self.fps, self.is_file = float(stream.guessed_rate or 0), bool(container.duration)
        convert, is_torn = Converter(self._modality), False
        with container:
            for packet in _packets(container, stream):
                is_torn = packet.is_corrupt if packet.size else is_torn
                try:
                    frames = packet.decode()
                except av.InvalidDataError:  # a network loses packets, and the next may be whole
                    frames, is_torn = [], True
                for frame in frames:  # one that is skipped is never converted
                    seconds = (frame.time or 0) - (container.start_time or 0) / av.time_base
                    yield Read(functools.partial(convert, frame), seconds)
        if is_torn:
            raise EOFError

    def _closed(self, remedy: str) -> InputError:
        return InputError(f"cannot open {self.name}; check {remedy}")


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    try:
        yield from container.demux(stream)
    except av.FFmpegError as error:
        # Motion JPEG ends by closing the connection, which FFmpeg takes for a failure.
        if (container.format.name, error.errno) != ("mpjpeg", errno.EIO):
            raise
