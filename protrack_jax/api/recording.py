"""A whole recording in one call."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from protrack_jax.api import stream
from protrack_jax.core import ABSENT_BELOW, Blend, Output, Params, Tracker
from protrack_jax.core.frame import check_box
from protrack_jax.engine.feeding import Task, open_recording
from protrack_jax.engine.run import Tracked, first_row, track_one
from protrack_jax.errors import InputError
from protrack_jax.io.box_files import first_box
from protrack_jax.io.recording import Recording
from protrack_jax.io.sources import Source
from protrack_jax.io.survey import Align
from protrack_jax.io.timestamps import Times
from protrack_jax.prompts.choice import choose_prompt
from protrack_jax.prompts.paper import Lam
from protrack_jax.trackers.loading import LoadedTracker, as_loaded
from protrack_jax.trackers.names import DEFAULT_TRACKER


class Track(NamedTuple):
    boxes: np.ndarray  # [frames, 4]; row 0 is the given box, and a skipped live frame's is NaN
    scores: np.ndarray  # [frames], in [0, 1]

    @property
    def present(self) -> np.ndarray:
        """The frames in which the tracker sees the target."""
        return self.scores >= ABSENT_BELOW


class IncompleteTrack(InputError):
    """A frame could not be read or tracked. `track` holds the boxes of all the frames before it."""

    track: Track


def track(
    color: Source | None = None,
    box: Sequence[float] | np.ndarray | str | os.PathLike[str] | None = None,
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
    align: Align | None = None,
    intrinsics: Sequence[float] | None = None,
    depth_scale: float | None = None,
    times: Times | None = None,
    fps: float | None = None,
    event_size: tuple[int, int] | None = None,
    event_unit: str | None = None,
    progress: bool = False,
) -> Track:
    """Follow the object that `box` marks in the first frame.

    Give any of the four sensors; boxes are in the pixels of the first. Each is a folder of images,
    a file, or any iterable of RGB arrays or image files, in which None is a frame that it lacks.
    `tracker` is a name, or the result of `load_tracker` for other weights or settings.
    The other arguments are the flags of `protrack track`.
    """
    sources = {"color": color, "depth": depth, "thermal": thermal, "event": event}
    if box is None:
        raise InputError("there is no box; give the target's x, y, w, h in the first frame")
    if isinstance(box, str | os.PathLike):
        box = first_box(box if isinstance(box, str) else Path(box), start)
    recording = Recording(
        sources,
        frames,
        start=start,
        align=align,
        intrinsics=intrinsics,
        depth_scale=depth_scale,
        times=times,
        fps=fps,
        event_size=event_size,
        event_unit=event_unit,
    )
    loaded = as_loaded(tracker)
    chosen = choose_prompt(loaded.name, prompt, lam, colormap)
    blend = chosen.blend(recording.modalities)
    wrapped = chosen.wrap(loaded.tracker, recording.modalities)
    if recording.is_live:
        chunks = _track_live(wrapped, loaded.params, recording, blend, box)
    else:
        task = Task(box, lambda: open_recording(recording, blend))
        chunks = track_one(wrapped, loaded.params, task)
    boxes, scores = [], []
    bar = tqdm(total=recording.expected_frames, unit="frame", disable=not progress)
    try:
        with bar, contextlib.closing(recording):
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
    recording.warn_of_gaps()
    return Track(np.concatenate(boxes), np.concatenate(scores))


def _track_live(
    tracker: Tracker, params: Params, recording: Recording, blend: Blend, box: Any
) -> Iterator[Tracked]:
    """With a row for each skipped frame too, so that a row's index is its frame."""
    stream.rehearse(tracker, params, recording, blend)
    first, moments = open_recording(recording, blend)
    yield first_row(first, box := check_box(box, first))
    last = recording.start
    for row in stream.follow(tracker, params, first, box, moments):
        skipped = (row.number or 0) - last - 1
        yield Tracked([], Output(np.full((skipped, 4), np.nan), np.zeros(skipped)))
        yield row
        last += skipped + 1
