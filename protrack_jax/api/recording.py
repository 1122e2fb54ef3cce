"""A whole recording in one call."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from protrack_jax.core import ABSENT_BELOW
from protrack_jax.engine.feeding import Task, open_recording
from protrack_jax.engine.run import track_one
from protrack_jax.errors import InputError
from protrack_jax.io.box_files import first_box
from protrack_jax.io.recording import Recording, Times
from protrack_jax.io.sources import Source
from protrack_jax.prompts.choice import choose_prompt
from protrack_jax.prompts.paper import Lam
from protrack_jax.trackers.loading import LoadedTracker, as_loaded
from protrack_jax.trackers.names import DEFAULT_TRACKER


class Track(NamedTuple):
    boxes: np.ndarray  # [frames, 4]; row 0 is the given box
    scores: np.ndarray  # [frames], in [0, 1]

    @property
    def present(self) -> np.ndarray:
        """The frames in which the tracker sees the target."""
        return self.scores >= ABSENT_BELOW


class IncompleteTrack(InputError):
    """A frame could not be read or tracked. `track` holds the boxes of all the frames before it."""

    track: Track


def track(
    color: Source,
    box: Sequence[float] | np.ndarray | str | os.PathLike[str],
    *,
    depth: Source | None = None,
    thermal: Source | None = None,
    event: Source | None = None,
    tracker: str | LoadedTracker = DEFAULT_TRACKER,
    prompt: str | None = None,
    lam: Lam | None = None,
    colormap: str | None = None,
    start: int = 0,
    frames: int | None = None,
    times: Times | None = None,
    fps: float | None = None,
    event_size: tuple[int, int] | None = None,
    progress: bool = False,
) -> Track:
    """Follow the object that `box` marks in the first frame.

    Each source is a folder of images, a video file, or any iterable of RGB arrays or image files.
    `tracker` is a name, or the result of `load_tracker` for other weights or settings.
    The other arguments are the flags of `protrack track`.
    """
    sources = {"color": color, "depth": depth, "thermal": thermal, "event": event}
    if isinstance(box, str | os.PathLike):
        box = first_box(box if isinstance(box, str) else Path(box), start)
    recording = Recording(sources, frames, start=start, times=times, fps=fps, event_size=event_size)
    loaded = as_loaded(tracker)
    chosen = choose_prompt(loaded.name, prompt, lam, colormap)
    blend = chosen.blend(recording.modalities)
    task = Task(box, lambda: open_recording(recording, blend))
    chunks = track_one(chosen.wrap(loaded.tracker, recording.modalities), loaded.params, task)
    boxes, scores = [], []
    try:
        with tqdm(total=recording.expected_frames, unit="frame", disable=not progress) as bar:
            for chunk in chunks:
                boxes.append(chunk.outputs.box)
                scores.append(chunk.outputs.score)
                bar.update(len(chunk.frames))
    except InputError as error:
        if not boxes:
            raise
        incomplete = IncompleteTrack(str(error))
        incomplete.track = Track(np.concatenate(boxes), np.concatenate(scores))
        raise incomplete from error
    return Track(np.concatenate(boxes), np.concatenate(scores))
