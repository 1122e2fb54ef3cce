"""A whole recording in one call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from protrack_jax import runner
from protrack_jax.errors import InputError
from protrack_jax.io.recording import Recording, Source
from protrack_jax.modalities import DEFAULT_LAM
from protrack_jax.prompt import Lam, make_prompt
from protrack_jax.tracker import ABSENT_BELOW
from protrack_jax.tracker_names import DEFAULT_TRACKER
from protrack_jax.trackers import LoadedTracker, as_loaded


class Track(NamedTuple):
    boxes: np.ndarray  # [frames, 4]; row 0 is the given box
    scores: np.ndarray  # [frames], in [0, 1]

    @property
    def present(self) -> np.ndarray:
        """The frames in which the tracker sees the target."""
        return self.scores >= ABSENT_BELOW


class IncompleteTrack(InputError):
    """A frame could not be read. `track` holds the boxes of all the frames before it."""

    track: Track


def track(
    color: Source,
    box: Sequence[float] | np.ndarray,
    *,
    depth: Source | None = None,
    thermal: Source | None = None,
    event: Source | None = None,
    tracker: str | LoadedTracker = DEFAULT_TRACKER,
    lam: Lam = DEFAULT_LAM,
    colormap: str = "jet",
    frames: int | None = None,
    progress: bool = False,
) -> Track:
    """Follow the object that `box` marks in the first frame.

    Each source is a folder of images, a video file, or any iterable of RGB arrays or image files.
    `tracker` is a name, or the result of `load_tracker` for other weights or settings.
    """
    sources = {"color": color, "depth": depth, "thermal": thermal, "event": event}
    recording = Recording(sources, frames)
    prompt = make_prompt(recording.modalities, lam, colormap)
    loaded = as_loaded(tracker)
    boxes, scores = [], []
    try:
        with tqdm(total=recording.expected_frames, unit="frame", disable=not progress) as bar:
            for chunk in runner.run(loaded.tracker, loaded.params, recording, box, prompt):
                boxes.append(chunk.boxes)
                scores.append(chunk.scores)
                bar.update(len(chunk.boxes))
    except InputError as error:
        if not boxes:
            raise
        incomplete = IncompleteTrack(str(error))
        incomplete.track = Track(np.concatenate(boxes), np.concatenate(scores))
        raise incomplete from error
    return Track(np.concatenate(boxes), np.concatenate(scores))
