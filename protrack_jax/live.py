"""Tracking frame by frame, for a camera."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from protrack_jax import runner
from protrack_jax.errors import InputError
from protrack_jax.frame import check_box, make_frame, stack_frames
from protrack_jax.modalities import DEFAULT_LAM, Images
from protrack_jax.prompt import Lam, Prompt, make_prompt
from protrack_jax.tracker import ABSENT_BELOW, State
from protrack_jax.tracker_names import DEFAULT_TRACKER
from protrack_jax.trackers import LoadedTracker, as_loaded

LiveFrame = np.ndarray | Mapping[str, np.ndarray]  # the colour image, or images by modality


class Sighting(NamedTuple):
    box: np.ndarray  # x, y, w, h
    score: float

    @property
    def present(self) -> bool:
        return self.score >= ABSENT_BELOW


class LiveTracker:
    """`start` once, then `update` with each frame. Set `bgr` for frames straight from OpenCV."""

    def __init__(
        self,
        tracker: str | LoadedTracker = DEFAULT_TRACKER,
        *,
        lam: Lam = DEFAULT_LAM,
        colormap: str = "jet",
        bgr: bool = False,
    ) -> None:
        self._loaded = as_loaded(tracker)
        self._lam, self._colormap, self._bgr = lam, colormap, bgr
        self._prompt: Prompt | None = None
        self._state: State = None

    def start(
        self, frame: LiveFrame, box: Sequence[float] | np.ndarray, **auxiliary: np.ndarray
    ) -> None:
        """Take up a new target. Compiling happens here, so the first `update` is not slow."""
        images = self._images(frame, auxiliary)
        prompt = make_prompt(images, self._lam, self._colormap)
        first = make_frame(images, prompt)
        self._state = runner.begin(
            self._loaded.tracker, self._loaded.params, first, check_box(box, first), length=1
        )
        self._prompt = prompt

    def update(self, frame: LiveFrame, **auxiliary: np.ndarray) -> Sighting:
        """Find the target in the next frame. A refused frame leaves the tracker as it was."""
        if self._prompt is None:
            raise InputError("there is no target yet; call start(frame, box) before update")
        frames = stack_frames([make_frame(self._images(frame, auxiliary), self._prompt)])
        self._state, (boxes, scores) = runner.scan_chunk(
            self._loaded.tracker, self._loaded.params, self._state, frames, np.int32(1)
        )
        return Sighting(np.asarray(boxes, np.float64)[0], np.asarray(scores).item())

    def _images(self, frame: LiveFrame, auxiliary: Images) -> Images:
        images = {**(frame if isinstance(frame, Mapping) else {"color": frame}), **auxiliary}
        if self._bgr:
            return {k: im[..., 2::-1] if np.ndim(im) == 3 else im for k, im in images.items()}
        return images
