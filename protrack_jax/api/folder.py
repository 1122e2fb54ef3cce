"""Track a recording into a folder: the work behind `protrack track` and `protrack demo`."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from protrack_jax.api import stream
from protrack_jax.core.frame import Frame, check_box
from protrack_jax.core.readings import Levels, has_reading
from protrack_jax.core.tracker import ABSENT_BELOW, Output, host_states
from protrack_jax.engine import device, run, scan
from protrack_jax.engine.feeding import decode, open_recording
from protrack_jax.engine.resume import Carries, Saved, fingerprint
from protrack_jax.io import overlay
from protrack_jax.io.atomic import on_first_interrupt
from protrack_jax.io.frames import Moment
from protrack_jax.io.out_folder import OutFolder
from protrack_jax.io.recording import Recording
from protrack_jax.io.run_folder import BOXES, CARRIES, SAVE_EVERY_S, VIDEO, RunFolder
from protrack_jax.prompts.choice import Prompt
from protrack_jax.prompts.paper import dye, make_blend
from protrack_jax.trackers.loading import LoadedTracker


class Saving(NamedTuple):
    out: OutFolder
    launched: float  # the `time.perf_counter` at which start-up began, for run.json
    video: bool = False
    panels: bool = False
    every_s: float = SAVE_EVERY_S


def track_into(
    saving: Saving,
    recording: Recording,
    box: np.ndarray | Callable[[np.ndarray], np.ndarray],
    loaded: LoadedTracker,
    prompt: Prompt,
) -> str:
    """Returns a line for the user. `box` may be a function of the first picture."""
    tracker, params = prompt.wrap(loaded.tracker, recording.modalities), loaded.params
    blend = prompt.blend(recording.modalities)
    if recording.is_live:
        stream.rehearse(tracker, params, recording, blend)
    with contextlib.ExitStack() as stack:
        stack.callback(recording.close)
        # A bad box or first frame is refused before the folder is touched.
        first, moments = open_recording(recording, blend)
        if callable(box):
            asked, box = time.perf_counter(), box(_as_image(first.pixels["color"], first))
            saving = saving._replace(launched=saving.launched + time.perf_counter() - asked)
        box = check_box(box, first)
        settings = loaded.describe() | recording.describe() | {"prompt": prompt.describe()}
        settings |= {"box": box.tolist(), "first_frame": fingerprint(first)}
        out = stack.enter_context(saving.out)
        folder = RunFolder(out, settings, saving.video, recording.rig.alignment)
        writer = _Writer(folder, recording, saving, settings["prompt"].get("colormap", "jet"))
        stack.callback(writer.video.close)
        saved, rows = None, iter([run.first_row(first, box)])
        if recording.is_live:
            stack.enter_context(on_first_interrupt(recording.stop))  # how a camera's run ends
            chunks = stream.follow(tracker, params, first, box, moments)
        else:
            state = scan.begin(tracker, params, first, box)
            every_s = np.inf if host_states(params) else saving.every_s
            carries = Carries(saving.out.path / CARRIES, first, every_s)
            moments = carries.watching(moments)
            if saved := carries.restore(state) if folder.is_draft else None:
                state = scan.copy_of(saved.state)
                rows = writer.earlier_rows(carries, saved, first, moments)
            scanned = run.track_from(tracker, params, state, first, moments)
            chunks = carries.saving(map(writer.fit_to_save, scanned), recording.expected_frames)
        folder.begin(resuming=bool(saved))
        fps = writer.write_run(rows, chunks)
    recording.warn_of_gaps()
    return f"{folder.frames} frames at {fps:.1f} a second: {saving.out.path / BOXES}"


class _Writer:
    def __init__(self, folder: RunFolder, recording: Recording, saving: Saving, dye: str) -> None:
        self._folder, self._recording, self._saving = folder, recording, saving
        self._colormap = make_blend((), colormap=dye).colormap
        self.video = overlay.VideoWriter(saving.out.draft(VIDEO), recording.fps)

    def earlier_rows(
        self, carries: Carries, saved: Saved, first: Frame, moments: Iterator[Moment]
    ) -> Iterator[run.Tracked]:
        """The rows up to the saved state. A video cannot be appended to, so it needs frames."""
        frame, rows = first, itertools.islice(self._folder.earlier_rows(), saved.frames)
        for index, row in enumerate(rows):
            if np.isnan(row).any() or (index and not (moment := next(moments, None))):
                break
            if index and moment:
                if self._saving.video or index == saved.frames - 1:
                    frame = decode(moment, first)
                else:
                    moment.fetch()
                carries.count(1)
            yield run.Tracked([frame], Output(row[None, :4], row[4:]))
        if not carries.fits(saved, frame):
            raise self._folder.refusal(f"a saved state, but its frames or {BOXES} have changed")

    def fit_to_save(self, chunk: run.Tracked) -> run.Tracked:
        """A state is resumed beside the rows in place, so it must agree with them."""
        return chunk._replace(state=None) if self._folder.departed else chunk

    def write_run(self, known: Iterable[run.Tracked], chunks: Iterable[run.Tracked]) -> float:
        """Returns the frames a second, over the rows that were not known before."""
        facts: dict[str, Any] = {}
        folder, recording, ready, before = self._folder, self._recording, time.perf_counter(), 1
        try:
            self._write(known, "resuming", leave=False, delay=1)
            ready, before = time.perf_counter(), folder.frames
            self._write(chunks)
            self.video.finish()
        except BaseException as error:
            facts["error"] = str(error) or type(error).__name__
            raise
        finally:
            fps = max(folder.frames - before, 0) / (time.perf_counter() - ready)
            facts |= {"resumed_at": before} if before > 1 else {}
            facts |= {"frames_without": dict(recording.lacking)} if recording.lacking else {}
            facts |= {"skipped": recording.skipped} if recording.is_live else {}
            facts |= {"fps": fps, "startup_s": ready - self._saving.launched, **device.describe()}
            folder.end(facts, self.video.close())
        return fps

    def _write(self, chunks: Iterable[run.Tracked], *label: str, **style: Any) -> None:
        folder, total = self._folder, self._recording.expected_frames
        with tqdm(None, *label, total=total, initial=folder.frames, unit="frame", **style) as bar:
            for frames, (boxes, scores, _), *_, number in chunks:
                number = number or self._recording.start + folder.frames
                folder.append(boxes, scores, number)
                for step, frame in enumerate(frames if self._saving.video else ()):
                    self._draw(number + step, frame, boxes[step], scores[step])
                bar.update(len(boxes))

    def _draw(self, number: int, frame: Frame, box: np.ndarray, score: float) -> None:
        views = [_as_image(frame.pixels["color"], frame)]
        for name, levels in frame.levels.items() if self._saving.panels else ():
            pixels = _as_image(frame.pixels[name], frame)
            views.append(np.asarray(_panel(name, pixels, levels, self._colormap)))
        present = score >= ABSENT_BELOW
        picture = overlay.draw(
            views,
            box if present else None,
            f"{number}  {score:.2f}" + ("" if present else "  absent"),
        )
        self.video.write(picture, number - self._recording.start)


def _as_image(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    width, height = frame.size
    return pixels[: width * height].reshape(height, width, -1)


@functools.partial(jax.jit, static_argnums=0)
def _panel(name: str, pixels: jax.Array, levels: Levels, colormap: jax.Array) -> jax.Array:
    """Black where the sensor sees nothing."""
    return dye(name, pixels, levels, colormap) * has_reading(pixels, levels)
