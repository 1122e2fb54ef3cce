"""Cameras and network streams: frames that come once, as they happen."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from protrack_jax.errors import InputError

TIMEOUT_S = 10
_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_CAMERA = re.compile(r"(?:/dev/video)?(\d{1,2})")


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
    def __init__(self, source: str) -> None:
        self.name = public_name(source)
        self._camera = _CAMERA.fullmatch(source)
        if self._camera:
            self._capture = cv2.VideoCapture(int(self._camera[1]))
        else:
            waits = cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC
            timeouts = [number for wait in waits for number in (wait, TIMEOUT_S * 1000)]
            self._capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, timeouts)
        if not self._capture.isOpened():
            remedy = "its address, its password and the network"
            if self._camera:
                remedy = "that it is plugged in and that no other program uses it"
            raise InputError(f"cannot open {self.name}; check {remedy}")
        self.fps = self._capture.get(cv2.CAP_PROP_FPS)

    def frames(self) -> Iterator[np.ndarray]:
        """RGB frames, until the sender closes the stream."""
        count, stalled = 0, False
        try:
            while True:
                asked = time.monotonic()
                image = self._capture.read()[1]
                # To OpenCV a timeout is the stream's end, after the frames that it still holds.
                stalled |= time.monotonic() - asked >= TIMEOUT_S
                if image is None:
                    break
                count += 1
                yield cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        finally:
            self._capture.release()
        if self._camera or stalled or not count:
            raise InputError(f"{self.name} stopped after {count} frames; check the connection")
