"""The video with the boxes drawn on it."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.video import Video

DEFAULT_FPS = 25.0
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
    """An MP4 file that takes its size from the first frame."""

    def __init__(self, path: Path, fps: float | None) -> None:
        # MPEG-4 counts time in 16 bits, and no screen shows an event camera's rate.
        self._path, self._fps = path, min(float(fps or DEFAULT_FPS), 1000)
        self._writer: cv2.VideoWriter | None = None
        self._frames = 0

    def write(self, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        if self._writer is None:
            self._size = (width + width % 2, height + height % 2)  # the codec needs even sides
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self._writer = cv2.VideoWriter(str(self._path.resolve()), codec, self._fps, self._size)
            if not self._writer.isOpened():
                raise InputError(f"cannot write {self._path}; check the folder, or drop --video")
        if (width, height) != self._size:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        self._writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        self._frames += 1

    def finish(self) -> None:
        """Close the file, and see that it is whole: OpenCV does not report a full disk."""
        self.close()
        if not self._frames:
            return
        with contextlib.suppress(InputError):
            if Video(self._path).stated_frames == self._frames:
                return
        raise InputError(f"cannot write all of {self._path}; free some space, and run again")

    def close(self) -> bool:
        """Returns whether there is a file."""
        if self._writer is not None:
            self._writer.release()
        return self._path.exists() and self._frames > 0
