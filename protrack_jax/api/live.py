"""Tracking frame by frame, for a camera."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from protrack_jax.core import ABSENT_BELOW
from protrack_jax.core.frame import Frame, check_box, make_frame, next_frame
from protrack_jax.engine.live import FINISH_TIMEOUT_S, Follower, Revision, follower
from protrack_jax.errors import InputError
from protrack_jax.io.frames import SENSORS, Images, Moment
from protrack_jax.io.rig import Rig
from protrack_jax.io.survey import Align, make_setup, survey
from protrack_jax.prompts.choice import choose_prompt
from protrack_jax.prompts.paper import Lam
from protrack_jax.trackers.loading import LoadedTracker, as_loaded
from protrack_jax.trackers.names import DEFAULT_TRACKER

# The colour image, or images by modality. None is a sensor without a frame.
LiveFrame = np.ndarray | Mapping[str, np.ndarray | None]


class Sighting(NamedTuple):
    box: np.ndarray  # x, y, w, h
    score: float

    @property
    def present(self) -> bool:
        return self.score >= ABSENT_BELOW


class Report(NamedTuple):
    """The target in one frame. A later report on the same frame replaces it."""

    frame: int  # the first frame is 0
    box: np.ndarray
    score: float


class LiveTracker:
    """`start` once, then `update` with each frame. Set `bgr` for frames straight from OpenCV.

    A PTAV tracker verifies on a thread of its own, and may improve boxes that it has returned.
    `on_revision` is then called with each one's frame, box and score, from `update` or `finish`.
    With `in_turn`, `update` waits for the verifier instead, and every box is final.

    `align`, `intrinsics` and `depth_scale` are as for `track`, and settled by the first frame.
    With `benchmark`, frames are taken as a published benchmark's: aligned, and capped at 5 m.
    """

    def __init__(
        self,
        tracker: str | LoadedTracker = DEFAULT_TRACKER,
        *,
        prompt: str | None = None,
        lam: Lam | None = None,
        colormap: str | None = None,
        bgr: bool = False,
        on_revision: Callable[[Report], object] | None = None,
        in_turn: bool = False,
        align: Align | None = None,
        intrinsics: Sequence[float] | None = None,
        depth_scale: float | None = None,
        benchmark: bool = False,
    ) -> None:
        self._loaded, self._bgr = as_loaded(tracker), bgr
        self._prompt = choose_prompt(self._loaded.name, prompt, lam, colormap)
        self._on_revision, self._in_turn = on_revision, in_turn
        self._options, self._benchmark = (align, intrinsics, depth_scale), benchmark
        self._target: tuple[Follower, Frame, Rig] | None = None

    def start(
        self, frame: LiveFrame, box: Sequence[float] | np.ndarray, **auxiliary: np.ndarray | None
    ) -> None:
        """Take up a new target, with every sensor. Compiling happens here, and only here."""
        images, rig = self._images(frame, auxiliary), Rig()
        if (sensors := [name for name in SENSORS if name in images]) and not self._benchmark:
            moment = Moment(dict.fromkeys(sensors, "a frame"), images.copy)
            rig = survey([moment], sensors, make_setup(sensors, *self._options))
        modalities = {"color", *sensors}
        first = make_frame(images, self._prompt.blend(modalities), rig)
        tracker, params = self._prompt.wrap(self._loaded.tracker, modalities), self._loaded.params
        live = follower(tracker, params, first, check_box(box, first), self._in_turn)
        self._target = live, first, rig

    def update(self, frame: LiveFrame, **auxiliary: np.ndarray | None) -> Sighting:
        """Find the target in the next frame, which may lack any sensor but the reference.

        A refused frame leaves the tracker as it was.
        """
        if self._target is None:
            raise InputError("there is no target yet; call start(frame, box) before update")
        live, first, rig = self._target
        later = next_frame(self._images(frame, auxiliary), first, "a frame", rig)
        *revisions, last = live.update(_in_layout_of(first, later))
        self._revise(revisions)
        return Sighting(*_report(last)[1:])

    def finish(self, timeout: float = FINISH_TIMEOUT_S) -> None:
        """Wait for the verdicts still owed, so that every box so far is final."""
        if self._target is not None:
            self._revise(self._target[0].finish(timeout))

    def _revise(self, revisions: list[Revision]) -> None:
        if self._on_revision:
            for revision in revisions:
                self._on_revision(_report(revision))

    def _images(self, frame: LiveFrame, auxiliary: Mapping[str, np.ndarray | None]) -> Images:
        given = {**(frame if isinstance(frame, Mapping) else {"color": frame}), **auxiliary}
        images = {name: image for name, image in given.items() if image is not None}
        if self._bgr:
            return {k: im[..., 2::-1] if np.ndim(im) == 3 else im for k, im in images.items()}
        return images


def _in_layout_of(first: Frame, frame: Frame) -> Frame:
    """Another layout would need another program."""
    for name, like in first.pixels.items():
        if (pixels := frame.pixels[name]).dtype != like.dtype:
            raise InputError(
                f"a {name} frame has another type of number than the first; "
                "convert it, or call start again"
            )
        if pixels.shape != like.shape:  # grey in one channel or in three
            frame.pixels[name] = np.broadcast_to(pixels[:, pixels.shape[1] // 2, None], like.shape)
    return frame


def _report(revision: Revision) -> Report:
    output = revision.output
    return Report(revision.frame, output.box.astype(np.float64), float(output.score))
