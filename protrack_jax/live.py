"""Tracking frame by frame, for a camera."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.following import FINISH_TIMEOUT_S, Follower, Report, follower
from protrack_jax.frame import check_box, make_frame
from protrack_jax.modalities import Images
from protrack_jax.prompt import Lam, Prompt
from protrack_jax.prompt_choice import choose_prompt
from protrack_jax.tracker import ABSENT_BELOW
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
    """`start` once, then `update` with each frame. Set `bgr` for frames straight from OpenCV.

    A PTAV tracker verifies on a thread of its own, and may improve boxes that it has returned.
    `on_revision` is then called with each one's frame, box and score, from `update` or `finish`.
    """

    def __init__(
        self,
        tracker: str | LoadedTracker = DEFAULT_TRACKER,
        *,
        prompt: str = "fixed",
        lam: Lam | None = None,
        colormap: str | None = None,
        bgr: bool = False,
        on_revision: Callable[[Report], object] | None = None,
    ) -> None:
        self._choice = choose_prompt(prompt, lam, colormap)
        self._loaded, self._bgr = as_loaded(tracker), bgr
        self._on_revision = on_revision
        self._target: tuple[Follower, Prompt] | None = None

    def start(
        self, frame: LiveFrame, box: Sequence[float] | np.ndarray, **auxiliary: np.ndarray
    ) -> None:
        """Take up a new target. Compiling happens here, so the first `update` is not slow."""
        images = self._images(frame, auxiliary)
        prompt = self._choice.prompt(images)
        first = make_frame(images, prompt)
        tracker, params = self._choice.adapt(self._loaded.tracker, images), self._loaded.params
        self._target = follower(tracker, params, first, check_box(box, first)), prompt

    def update(self, frame: LiveFrame, **auxiliary: np.ndarray) -> Sighting:
        """Find the target in the next frame. A refused frame leaves the tracker as it was."""
        if self._target is None:
            raise InputError("there is no target yet; call start(frame, box) before update")
        live, prompt = self._target
        *revisions, report = live.update(make_frame(self._images(frame, auxiliary), prompt))
        self._revise(revisions)
        return Sighting(report.box, report.score)

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> None:
        """Wait for the verdicts still owed, so that every box so far is final."""
        if self._target is not None:
            self._revise(self._target[0].finish(timeout))

    def _revise(self, revisions: list[Report]) -> None:
        if self._on_revision:
            for revision in revisions:
                self._on_revision(revision)

    def _images(self, frame: LiveFrame, auxiliary: Images) -> Images:
        images = {**(frame if isinstance(frame, Mapping) else {"color": frame}), **auxiliary}
        if self._bgr:
            return {k: im[..., 2::-1] if np.ndim(im) == 3 else im for k, im in images.items()}
        return images
