"""Video files, read frame by frame."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError

_COUNTED = {".avi", ".m4v", ".mov", ".mp4"}  # these state their frames; others a duration
_GRAY16 = {int.from_bytes(tag, "little") for tag in (b"Y1\0\x10", b"\x10\x001Y", b"b16g")}


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        capture = self._open()
        self.fps = capture.get(cv2.CAP_PROP_FPS)
        self.stated_frames = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        size = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        errors.check_size(str(path), *map(int, size))
        capture.release()

    def frames(self, modality: str) -> Iterator[np.ndarray]:
        """RGB frames, or 16-bit readings where an auxiliary modality's file holds them."""
        capture = self._open()
        raw = modality != "color" and int(capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)) in _GRAY16
        capture.set(cv2.CAP_PROP_CONVERT_RGB, float(not raw))
        decoded, seconds = 0, 0.0
        try:
            while (image := capture.read()[1]) is not None:
                decoded, seconds = decoded + 1, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                yield image if raw else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        finally:
            capture.release()
        # The stated count is a guess when the frame rate varies, so the clock may vouch instead.
        reached = max(decoded, seconds * self.fps + 1)
        # Edit lists hide a frame or two, and a duration includes the sound, which may end later.
        slack = 2 if self.path.suffix.lower() in _COUNTED else max(2, self.fps / 4)
        if not decoded or reached + slack < self.stated_frames:
            raise InputError(
                f"{self.path} is damaged or cut short: only {decoded} of its {self.stated_frames} "
                f"frames decode; copy it again, or stop there with --frames {decoded}"
            )

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise InputError(
                f"{self.path} is damaged, cut short or not a video; "
                "give a whole video file or a folder of images"
            )
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # upright, as a player shows it
        return capture
