"""A run is one tracker with one prompt on one split: track what is not yet done, then score."""

import collections
import dataclasses
import functools
import importlib.metadata
import sys
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import tqdm

from protrack_jax import runtime
from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.result_files import Finished
from protrack_jax.benchmarks.scoring import Report, score
from protrack_jax.canvas import layout
from protrack_jax.errors import InputError, require_range
from protrack_jax.evaluation import reports
from protrack_jax.evaluation.batch import Tracked, track_jobs
from protrack_jax.evaluation.feeding import Job
from protrack_jax.evaluation.hosts import Host
from protrack_jax.evaluation.out_folder import PARTIAL_SCORES, OutFolder, digest, is_plain
from protrack_jax.frame import Frame, make_frame
from protrack_jax.modalities import AUXILIARY
from protrack_jax.prompt import make_prompt
from protrack_jax.prompt_choice import PromptChoice
from protrack_jax.tracker import Tracker
from protrack_jax.trackers import LoadedTracker
from protrack_jax.weights.digest import weights_digest


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    split: Split
    tracker: LoadedTracker
    choice: PromptChoice = PromptChoice()  # noqa: RUF009
    auxiliary: tuple[str, ...] = AUXILIARY  # the modalities to use, where a sequence has them

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that decides the boxes, but for the sequences themselves."""
        self.choice.prompt(self._used[: len(self.choice.lam)])  # checks it
        described = self.tracker.describe()
        return {
            "benchmark": self.split.benchmark.name,
            "split": self.split.name,
            # Further synthetic sequences leave the earlier ones as they are.
            "data": {key: v for key, v in self.split.settings.items() if key != "sequences"},
            "tracker": described["tracker"],
            "config": described["config"],
            "weights": weights_digest(self.tracker),
            "prompt": self.choice.describe() | {"of": self._used},
            "version": importlib.metadata.version("protrack-jax"),
        }

    @property
    def adapted(self) -> Tracker:
        return self.choice.adapt(self.tracker.tracker, self._used)

    @property
    def _used(self) -> list[str]:
        return [name for name in self.split.benchmark.auxiliary if name in self.auxiliary]

    def open_folder(self, path: Path, overwrite: bool = False) -> OutFolder:
        name = self.tracker.name + self.split.benchmark.result_format.folder_suffix
        facts = self.tracker.describe() | runtime.describe()
        return OutFolder(path, name, self.settings, facts, overwrite)

    def open_frames(self, name: str) -> Callable[[int], Frame]:
        frames = self.split.sequences[name]().open_frames()
        used = [modality for modality in frames.modalities if modality in self.auxiliary]
        prompt = self.choice.prompt(used) if used else make_prompt(())

        def read(index: int) -> Frame:
            images = frames.images(index)
            frame = make_frame({key: images[key] for key in ("color", *used)}, prompt)
            # Generated data is short and has every modality, so compiling is much of its cost.
            # Blended beforehand, all its frames look alike, and one program serves.
            return _blended(frame) if self.split.settings and self.choice.kind == "fixed" else frame

        return read


class Outcome(NamedTuple):
    report: Report | None  # None if no sequence has more than a first box
    fps: float


class _Survey(NamedTuple):
    frames: int
    box: np.ndarray
    stamp: str


def track_runs(
    runs: list[tuple[Run, OutFolder]], batch_size: int | None = None, host: Host | None = None
) -> int:
    """Track this host's share of what the folders lack, and return how many sequences failed.

    Runs of one tracker share their batches, whatever their λ and dye.
    """
    if batch_size is not None:
        require_range("--batch_size", batch_size, 1, 4096)
    host = host or Host()
    pending: dict[Job, tuple[Run, OutFolder, str, str]] = {}
    surveys: dict[Hashable, _Survey] = {}
    failures = 0

    def fail(folder: OutFolder, name: str, error: InputError) -> None:
        nonlocal failures
        failures += 1
        folder.fail(name, str(error))
        tqdm.tqdm.write(f"{name} failed, and the others go on: {error}", file=sys.stderr)

    shares = [
        (run, folder, name)
        for run, folder in runs
        for name in list(run.split.sequences)[host.index :: host.count]
    ]
    for run, folder, name in tqdm.tqdm(shares, "checking", delay=2, leave=False, disable=None):
        folder.clear_error(name)
        try:
            key = run.split.sequences[name]
            survey = surveys[key] = surveys.get(key) or _survey(run, name)
            if not folder.has(name, survey.stamp):
                opener = functools.partial(run.open_frames, name)
                job = Job(survey.frames, survey.box, layout(opener()(0)), opener)
                pending[job] = run, folder, name, survey.stamp
        except InputError as error:
            fail(folder, name, error)
    for folder in {folder for _, folder, _, _ in pending.values()}:
        folder.clear_scores()

    total = sum(job.frames for job in pending)
    quiet = not total or host.index > 0
    with tqdm.tqdm(
        total=total, desc="tracking", unit="frame", disable=quiet, mininterval=_interval()
    ) as bar:
        batches = collections.defaultdict(list)
        for job, (run, *_) in pending.items():
            batches[id(run.tracker), run.adapted].append(job)
        for (_, tracker), jobs in batches.items():
            params = pending[jobs[0]][0].tracker.params
            for job, outcome in track_jobs(tracker, params, jobs, batch_size, bar.update):
                run, folder, name, stamp = pending[job]
                if isinstance(outcome, InputError):
                    fail(folder, name, outcome)
                else:
                    _save(run, folder, name, stamp, outcome)
    return failures


def conclude(run: Run, folder: OutFolder, plots: bool = False) -> Outcome:
    """Score the files as written. With a sequence missing there is no score, only an error."""
    records = {name: folder.record(name) for name in run.split.sequences}
    unseen = "no result arrived; all hosts must share the output folder"
    errors = {n: folder.error(n) or (None if record else unseen) for n, record in records.items()}
    done = [name for name, error in errors.items() if error is None]
    scored = any(run.split.sequences[name]().scored for name in done)
    report = score(run.split.only(done), folder.results) if scored else None
    folder.clear_scores()
    if len(done) < len(records):
        failed = {name: error for name, error in errors.items() if error}
        partial = report.as_json() if report else {}
        reports.write_json(folder.path / PARTIAL_SCORES, partial | {"failed": failed})
        raise InputError(
            f"{len(failed)} of {len(records)} sequences failed, so there is no overall score:\n"
            + "".join(f"  {name}: {error}\n" for name, error in failed.items())
            + f"The others' results are in {folder.path}; the same command tracks only the rest."
        )
    if report:
        reports.write(report, run.tracker.name, folder.path, plots)
    timed = [record for record in records.values() if record]
    seconds = sum(record.seconds for record in timed)
    return Outcome(report, sum(record.frames - 1 for record in timed) / seconds)


def _interval() -> float:
    """A log file gets a line of progress now and then, and a terminal a moving bar."""
    return 0.2 if sys.stderr.isatty() else 10


def _survey(run: Run, name: str) -> _Survey:
    sequence = run.split.sequences[name]()
    if not is_plain(name) or sequence.name != name:
        raise InputError(f"{name!r} cannot be a file's name; rename the sequence")
    if not sequence.visible[0]:
        raise InputError("its annotation's first row has no box; start where the target is in view")
    frames, box = sequence.open_frames(), sequence.boxes[0] - run.split.benchmark.offset
    return _Survey(len(frames), box, digest([frames.fingerprint(), len(frames), box.tolist()]))


def _save(run: Run, folder: OutFolder, name: str, stamp: str, tracked: Tracked) -> None:
    frames = len(tracked.boxes)
    finished = Finished(
        run.tracker.name,
        run.split.sequences[name](),
        tracked.boxes + run.split.benchmark.offset,
        tracked.scores,
        tracked.seconds / max(frames - 1, 1),
    )
    files = run.split.benchmark.result_format.files(finished)
    folder.save(name, stamp, files, frames, tracked.seconds)


_blend = jax.jit(Frame.prompted)


def _blended(frame: Frame) -> Frame:
    return Frame({"color": np.asarray(_blend(frame))}, frame.size, {}, make_prompt(()))
