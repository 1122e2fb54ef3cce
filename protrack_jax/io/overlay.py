"""The video with the boxes drawn on it."""

import contextlib
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc

from protrack_jax.io.atomic import writing

DEFAULT_FPS = 25.0
_RATES = 0.1, 1000  # no screen shows an event camera's
_LARGEST = 3000  # the mean side of 4K, beyond which graphics cards decode no H.264
_GREEN, _AMBER, _BLACK = (0, 255, 0), (255, 190, 0), (0, 0, 0)


def draw(views: Sequence[np.ndarray], box: np.ndarray | None, caption: str) -> np.ndarray:
    """RGB views side by side, each with the box unless the target is absent."""
    panels = [np.array(view) for view in views]
    scale = max(1, round(max(panels[0].shape[:2]) / 640))
    if box is not None:
        left, top, right, bottom = np.rint([*box[:2], *(box[:2] + box[2:])]).astype(int).tolist()
        for panel in panels:
            cv2.rectangle(panel, (left, top), (right - 1, bottom - 1), _GREEN, 2 * scale)
    font = (cv2.FONT_HERSHEY_SIMPLEX, 0.45 * scale)
    (width, height), _ = cv2.getTextSize(caption, *font, scale)
    cv2.rectangle(panels[0], (0, 0), (width + 8 * scale, height + 8 * scale), _BLACK, cv2.FILLED)
    origin, ink = (4 * scale, height + 3 * scale), _AMBER if box is None else (255, 255, 255)
    cv2.putText(panels[0], caption, origin, *font, ink, scale, cv2.LINE_AA)
    return np.hstack(panels)


class VideoWriter:
    """H.264 in MP4, as browsers play it. It takes its size from the first frame."""

    def __init__(self, path: Path, fps: float | None) -> None:
        self._path, self._fps = path, np.clip(fps or DEFAULT_FPS, *_RATES)
        self._container: Any = None
        self._is_whole = False

    def write(self, image: np.ndarray, number: int) -> None:
        """A frame whose number is left out repeats the one before it."""
        if (shrink := _LARGEST / np.sqrt(image.shape[0] * image.shape[1])) < 1:
            image = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        if any(odd := np.array(image.shape[:2]) % 2):  # the codec needs even sides
            image = cv2.copyMakeBorder(image, 0, odd[0], 0, odd[1], cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        frame.pts = number
        with writing(self._path, av.FFmpegError):
            if self._container is None:
                self._open(frame.width, frame.height)
            self._container.mux(self._container.streams[0].encode(frame))

    def finish(self) -> None:
        container, self._container = self._container, None
        if container is not None:
            with writing(self._path, av.FFmpegError), container:
                container.mux(container.streams[0].encode(None))
            self._is_whole = True

    def close(self) -> bool:
        """Returns whether there is a file that plays."""
        with contextlib.suppress(OSError):
            self.finish()
        return self._is_whole

    def _open(self, width: int, height: int) -> None:
        self._container = av.open(self._path, "w", "mp4", options={"movflags": "faststart"})
        rate = Fraction(self._fps).limit_denominator(1001)
        codec = self._container.add_stream("libx264", rate, {"preset": "superfast"}).cctx
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        # As the conversion is. Unless all four are stated, Chromium guesses them from the size.
        codec.colorspace, codec.color_range = Colorspace.ITU601, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.IEC61966_2_1
