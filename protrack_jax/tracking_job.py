"""Track a recording into a folder: the work behind `protrack track` and `protrack demo`."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from protrack_jax import following, runner, runtime
from protrack_jax.frame import Frame, check_box
from protrack_jax.io import overlay
from protrack_jax.io.recording import Recording
from protrack_jax.io.run_folder import SAVE_EVERY_S, RunFolder
from protrack_jax.prompt import Prompt, dye
from protrack_jax.resume import Carries, fingerprint
from protrack_jax.tracker import ABSENT_BELOW, State
from protrack_jax.trackers import LoadedTracker
from protrack_jax.trackers.outside import keeps_own_state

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
    save_every: float = SAVE_EVERY_S,
) -> float:
    """Return the frames a second. `launched` is the `time.perf_counter` when start-up began."""
    # A bad box or first frame is refused before the folder is touched.
    first, jobs = runner.open_recording(recording, prompt)
    box = check_box(box, first)
    with contextlib.closing(overlay.VideoWriter(folder.video, recording.fps)) as writer:

        def draw(index: int, frame: Frame, box: np.ndarray, score: float) -> None:
            writer.write(_picture(recording.start + index, frame, box, score, panels))

        if recording.is_live:
            live = following.follower(loaded.tracker, loaded.params, first, box)
            chunks = following.settled_rows(live, jobs)
        else:
            length = runner.chunk_length(first)
            rehearsal = 10 if loaded.tracker.live else 1  # PTAV runs that far before it verifies
            state = runner.begin(loaded.tracker, loaded.params, first, box, length, rehearsal)
            if keeps_own_state(loaded.params):  # which cannot be saved
                save_every = np.inf
            carries = Carries(folder.carries, first, save_every)
            if folder.resumable:
                state = _catch_up(folder, carries, state, first, jobs, draw if video else None)
            scanned = runner.scan_chunks(loaded.tracker, loaded.params, state, first, jobs)
            chunks = carries.saving(scanned, max(folder.frames, 1), recording.expected_frames)
        resumed_at = folder.frames
        if not resumed_at:
            folder.begin()
            chunks = itertools.chain([runner.Tracked([first], box[None], np.ones(1))], chunks)
        ready = time.perf_counter()
        facts: dict[str, Any] = {"complete": False}
        try:
            with tqdm(total=recording.expected_frames, initial=resumed_at, unit="frame") as bar:
                for chunk in chunks:
                    start = folder.frames
                    folder.append(chunk.boxes, chunk.scores)
                    for index, row in enumerate(zip(*chunk, strict=True) if video else (), start):
                        draw(index, *row)
                    bar.update(len(chunk.boxes))
            writer.finish()
            facts["complete"] = True
        except BaseException as error:
            facts["error"] = str(error) or type(error).__name__
            raise
        finally:
            fps = max(folder.frames - (resumed_at or 1), 0) / (time.perf_counter() - ready)
            facts |= {"resumed_at": resumed_at} if resumed_at else {}
            facts |= {"fps": fps, "startup_s": ready - launched, **runtime.describe()}
            folder.describe(**facts)
    folder.finish()
    return fps


def _catch_up(
    folder: RunFolder,
    carries: Carries,
    like: State,
    first: Frame,
    jobs: Iterator[runner.Job],
    draw: Callable[[int, Frame, np.ndarray, float], None] | None,
) -> State:
    """The saved state, with `jobs` and the folder brought to its frame.

    A video cannot be appended to, so its earlier frames are drawn again.
    """
    saved = carries.restore(like)
    done = itertools.islice(itertools.chain([lambda: first], jobs), saved.frames)
    bar = tqdm(done, "resuming", saved.frames, leave=False, unit="frame")
    for index, (job, row) in enumerate(zip(bar, folder.rows(), strict=False)):
        if draw:
            draw(index, job(), *row)
        if index == saved.frames - 1 and fingerprint(job()) == saved.last_frame:
            bar.close()
            folder.rewind(saved.frames)
            return runner.pinned(saved.state)
    raise carries.refusal(f"does not fit the frames or {folder.boxes.name}, which have changed")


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
