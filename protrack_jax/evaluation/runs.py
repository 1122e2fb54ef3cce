"""A run is one tracker with one prompt on one split: track what is not yet done, then score."""

import collections
import contextlib
import dataclasses
import functools
import sys
import time
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tqdm

from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.result_files import Finished
from protrack_jax.benchmarks.result_folders import load_results
from protrack_jax.benchmarks.scoring import Scorecard, score
from protrack_jax.core.frame import check_box
from protrack_jax.core.tracker import BOXES_VERSION, Tracker, host_states
from protrack_jax.engine import device
from protrack_jax.engine.canvas import layout
from protrack_jax.engine.feeding import Task, open_recording
from protrack_jax.engine.hosts import Host
from protrack_jax.engine.run import Events, Tracked, track_many
from protrack_jax.errors import InputError, require_range
from protrack_jax.evaluation import reports
from protrack_jax.evaluation.results_folder import PARTIAL_SCORES, ResultsFolder, digest, is_plain
from protrack_jax.io.frames import AUXILIARY, Frames
from protrack_jax.io.out_folder import OutFolder, as_json
from protrack_jax.io.survey import make_setup, survey
from protrack_jax.prompts.choice import Prompt
from protrack_jax.prompts.paper import FixedPrompt
from protrack_jax.trackers.loading import LoadedTracker


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    split: Split
    tracker: LoadedTracker
    prompt: Prompt = FixedPrompt()  # noqa: RUF009
    auxiliary: tuple[str, ...] = AUXILIARY  # the modalities to use, where a sequence has them

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        return self.tracker.describe() | device.describe()

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that decides the boxes, but for the sequences themselves."""
        used = [name for name in self.split.benchmark.auxiliary if name in self.auxiliary]
        return {
            "benchmark": self.split.benchmark.name,
            "split": self.split.name,
            # Further synthetic sequences leave the earlier ones as they are.
            "data": {key: v for key, v in self.split.settings.items() if key != "sequences"},
            **{key: self.facts[key] for key in ("tracker", "config", "weights")},
            "prompt": self.prompt.describe() | {"of": used},
            "version": BOXES_VERSION,
        }

    def open_folder(self, out: OutFolder, leads: bool = True) -> ResultsFolder:
        name = self.tracker.name + self.split.benchmark.protocol.result_format.folder_suffix
        return ResultsFolder(out, name, self.settings, self.facts, leads)

    def task(self, name: str) -> tuple[Tracker, Task]:
        """What to run for one sequence. Its files are listed anew when it is opened."""

        def listed() -> Frames:
            whole = self.split.sequences[name]().open_frames()
            return whole.only((whole.modalities[0], *self.auxiliary))

        def opened(frames: Frames) -> Any:
            moments = (moment._replace(rig=rig) for moment in frames)
            return open_recording(moments, self.prompt.blend(modalities))

        frames, rig = listed(), None
        modalities = {"color", *frames.modalities}
        if not self.split.benchmark.is_published:
            rig = survey(frames, frames.modalities, make_setup(frames.modalities, frames.alignment))
        first, _ = opened(frames)
        box = check_box(self.split.sequences[name]().boxes[0] - self.split.benchmark.offset, first)
        task = Task(box, lambda: opened(listed()), len(frames), layout(first))
        return self.prompt.wrap(self.tracker.tracker, modalities), task


class Outcome(NamedTuple):
    scorecard: Scorecard | None  # None if no sequence has more than a first box
    fps: float


class _Pending(NamedTuple):
    run: Run
    folder: ResultsFolder
    name: str
    stamp: str = ""


def track_runs(
    runs: list[tuple[Run, ResultsFolder]], batch_size: int | None = None, host: Host | None = None
) -> int:
    """Track this host's share of what the folders lack, and return how many sequences failed.

    Runs of one tracker share their batches, whatever their λ and dye.
    """
    require_range("--batch_size", 1 if batch_size is None else batch_size, 1, 4096)
    host, failed = host or Host(), []
    batches: dict[Hashable, dict[Task, _Pending]] = collections.defaultdict(dict)
    fingerprints: dict[Hashable, str] = {}  # runs share their sequences

    @contextlib.contextmanager
    def failing_alone(item: _Pending) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            failed.append(item)
            item.folder.set_error(item.name, str(error))
            tqdm.tqdm.write(f"{item.name} failed, and the others go on: {error}", file=sys.stderr)

    shares = [
        _Pending(run, folder, name)
        for run, folder in runs
        for name in list(run.split.sequences)[host.index :: host.count]
    ]
    for item in tqdm.tqdm(shares, "checking", delay=2, leave=False, disable=None):
        run, folder, name, _ = item
        folder.set_error(name, None)
        with failing_alone(item):
            key = run.split.sequences[name]
            fingerprints[key] = fingerprints.get(key) or _fingerprint(run.split, name)
            stamp = fingerprints[key] + "".join(s.code for s in host_states(run.tracker.params))
            if folder.out.overwrite or not folder.has(name, stamp):
                _refuse_corrections(item)
                tracker, task = run.task(name)
                batches[tracker, id(run.tracker)][task] = item._replace(stamp=stamp)

    total = sum(task.frames for pending in batches.values() for task in pending)
    # A log file gets a line of progress now and then, and a terminal a moving bar.
    pace, quiet = 0.2 if sys.stderr.isatty() else 10, not total or host.index > 0
    with tqdm.tqdm(None, "tracking", total, unit="frame", mininterval=pace, disable=quiet) as bar:
        for (tracker, _), pending in batches.items():  # type: ignore[misc]
            params = next(iter(pending.values())).run.tracker.params
            for task, outcome in _finished(track_many(tracker, params, pending, batch_size), bar):
                with failing_alone(pending[task]):
                    if isinstance(outcome, BaseException):
                        raise outcome
                    _save(pending[task], *outcome)
    return len(failed)


def conclude(run: Run, folder: ResultsFolder, plots: bool = False) -> Outcome:
    """Score the files as written. With a sequence missing there is no score, only an error."""

    def scored(split: Split, names: list[str]) -> Scorecard | None:
        annotated = any(split.sequences[name]().scored for name in names)
        return score(split.only(names), folder.results) if annotated else None

    records = {name: folder.record(name) for name in run.split.sequences}
    unseen = "no result arrived; all hosts must share the output folder"
    errors = {n: folder.error(n) or (None if record else unseen) for n, record in records.items()}
    done = [name for name, error in errors.items() if error is None]
    card = scored(run.split, done)
    if failed := {name: error for name, error in errors.items() if error}:
        folder.clear_scores()
        partial = card.as_json() if card else {}
        folder.out.write(PARTIAL_SCORES, as_json(partial | {"failed": failed}))
        raise InputError(
            f"{len(failed)} of {len(records)} sequences failed, so there is no overall score:\n"
            + "".join(f"  {name}: {error}\n" for name, error in failed.items())
            + f"The others' results are in {folder.out.path}; a rerun tracks only the rest."
        )
    # The folder's scores are those of all its results, whichever were asked for this time.
    whole = run.split.whole or run.split
    held = [name for name in whole.sequences if folder.record(name) and not folder.error(name)]
    folder.out.remove(PARTIAL_SCORES)
    if stored := card if held == done else scored(whole, held):
        folder.out.write_all(reports.files(stored, run.tracker.name, plots))
    timed = [record for record in records.values() if record]
    seconds = sum(record.seconds for record in timed)
    return Outcome(card, sum(record.frames - 1 for record in timed) / max(seconds, 1e-9))


def _fingerprint(split: Split, name: str) -> str:
    """Of all that a tracker is given of the sequence."""
    sequence = split.sequences[name]()
    if not is_plain(name) or sequence.name != name:
        raise InputError(f"{name!r} cannot be a file's name; rename the sequence")
    if not sequence.visible[0]:
        raise InputError("its annotation's first row has no box; start where the target is in view")
    frames, box = sequence.open_frames(), sequence.boxes[0] - split.benchmark.offset
    return digest([frames.fingerprint(), frames.modalities, box.tolist()])


def _refuse_corrections(item: _Pending) -> None:
    """A changed result that still reads whole was corrected. A damaged one is tracked again."""
    run, folder, name, _ = item
    files = record.files if (record := folder.record(name)) else {}
    if any(folder.out.standing(file) == "edited" for file in files):
        try:
            sequence, style = (
                run.split.sequences[name](),
                run.split.benchmark.protocol.result_format,
            )
            load_results(folder.results, [sequence], style) if sequence.scored else None
        except InputError:
            return
        folder.out.check(*files)


def _finished(events: Events, bar: tqdm.tqdm) -> Iterator[tuple[Task, Any]]:
    """Each task as it ends: its error, or its rows and its share of the time while it ran."""
    running: dict[Task, tuple[float, int, list[np.ndarray]]] = {}
    frames = 0
    for task, event in events:
        if isinstance(event, Tracked):
            frames += 0 if event.is_first else len(event.frames)
            if event.is_first:
                running[task] = time.perf_counter(), frames, []
            running[task][2].append(np.column_stack([event.outputs.box, event.outputs.score]))
            bar.update(len(event.frames))
        elif event:
            running.pop(task, None)
            yield task, event
        else:
            began, before, pieces = running.pop(task)
            rows, elapsed = np.concatenate(pieces), time.perf_counter() - began
            yield task, (rows, elapsed * (len(rows) - 1) / max(frames - before, 1))


def _save(item: _Pending, rows: np.ndarray, seconds: float) -> None:
    run, folder, name, stamp = item
    boxes, per_frame = rows[:, :4] + run.split.benchmark.offset, seconds / max(len(rows) - 1, 1)
    finished = Finished(run.tracker.name, run.split.sequences[name](), boxes, rows[:, 4], per_frame)
    folder.save(
        name, stamp, run.split.benchmark.protocol.result_format.files(finished), len(rows), seconds
    )
