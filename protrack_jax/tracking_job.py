"""Track a recording into a folder: the work behind `protrack track` and `protrack demo`."""

import contextlib
import itertools
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from protrack_jax import runner, runtime
from protrack_jax.frame import Frame
from protrack_jax.io import overlay
from protrack_jax.io.recording import Recording
from protrack_jax.io.run_folder import RunFolder
from protrack_jax.prompt import Prompt, dye
from protrack_jax.tracker import ABSENT_BELOW
from protrack_jax.trackers import LoadedTracker

_dye = jax.jit(dye, static_argnums=0)


def track_into(
    folder: RunFolder,
    loaded: LoadedTracker,
    recording: Recording,
    box: Sequence[float] | np.ndarray,
    prompt: Prompt,
    *,
    video: bool,
    panels: bool,
    launched: float,
) -> float:
    """Return the frames a second. `launched` is the `time.perf_counter` when start-up began."""
    chunks = runner.run(loaded.tracker, loaded.params, recording, box, prompt)
    first = next(chunks)  # a bad box or first frame is refused before the folder is touched
    ready = time.perf_counter()
    folder.begin()
    facts: dict[str, Any] = {"complete": False}
    try:
        with (
            contextlib.closing(overlay.VideoWriter(folder.video, recording.fps)) as writer,
            tqdm(total=recording.expected_frames, unit="frame") as bar,
        ):
            for chunk in itertools.chain([first], chunks):
                start = folder.frames
                folder.append(chunk.boxes, chunk.scores)
                for index, row in enumerate(zip(*chunk, strict=True) if video else (), start):
                    writer.write(_picture(index, *row, panels=panels))
                bar.update(len(chunk.boxes))
        facts["complete"] = True
    except BaseException as error:
        facts["error"] = str(error) or type(error).__name__
        raise
    finally:
        fps = max(folder.frames - 1, 0) / (time.perf_counter() - ready)
        folder.describe(**facts, fps=fps, startup_s=ready - launched, **runtime.describe())
    return fps


def _picture(index: int, frame: Frame, box: np.ndarray, score: float, panels: bool) -> np.ndarray:
    views = [frame.pixels["color"]]
    for name, levels in frame.levels.items() if panels else ():
        views.append(np.asarray(_dye(name, frame.pixels[name], levels, frame.prompt.colormap)))
    present = score >= ABSENT_BELOW
    return overlay.draw(
        [view.reshape(frame.size[1], frame.size[0], 3) for view in views],
        box if present else None,
        f"{index}  {score:.2f}" + ("" if present else "  absent"),
    )
