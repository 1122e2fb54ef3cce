"""What every table script is given: the data at hand, a tracker, and a cache of runs."""

import contextlib
import functools
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.built import Built, is_built
from protrack_jax.benchmarks.clips import CLIPS
from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.generated import SYNTHETIC, Recipe
from protrack_jax.benchmarks.scoring import read_sequences
from protrack_jax.errors import InputError, require_range
from protrack_jax.evaluation.results_folder import ResultsFolder, digest
from protrack_jax.io.out_folder import OutFolder, as_json, read_json
from protrack_jax.paper import table_files
from protrack_jax.trackers.names import TrackerOptions

if TYPE_CHECKING:
    from protrack_jax.evaluation.runs import Outcome, Run
    from protrack_jax.trackers.loading import LoadedTracker

FORMAT_VERSION = 1


class Column(NamedTuple):
    """The data behind some of a table's columns."""

    title: str
    split: Split
    auxiliary: tuple[str, ...]  # the one modality that is prompted, or none
    paper: str | None  # the paper's benchmark, if this is it and no stand-in

    @property
    def extent(self) -> str:
        return f"{self.title}: {self.split.extent(len(self.split.sequences))}"


class Variant(NamedTuple):
    """One way to track."""

    lam: float | None = None
    colormap: str | None = None
    tracker: LoadedTracker | None = None  # the command line's, unless given
    prompt: str = "fixed"


class TableOptions(NamedTuple):
    out: Path
    seed: int
    tracker: TrackerOptions
    recipe: Mapping[str, int]  # what the user said of synthetic data
    data_dir: Path | None = None
    manual_dir: Path | None = None
    benchmark: str | None = None
    batch_size: int | None = None
    overwrite: bool = False
    compare: Sequence[str] = ()  # result folders for the figures of curves
    trackers: Sequence[str] = ()  # the rows of a table of trackers


class TableContext(contextlib.ExitStack):
    """Use it in a `with` block, which holds the locks of the folders that it has used."""

    def __init__(self, options: TableOptions) -> None:
        super().__init__()
        self.options, self.seed = options, options.seed
        require_range("--seed", self.seed, 0, 2**32 - 1)
        if options.manual_dir and not options.benchmark:
            raise InputError("--manual_dir needs --benchmark, to say what it holds")
        if options.data_dir and not any(map(self.is_built, BENCHMARKS)):
            logging.getLogger(__name__).warning("Nothing is built in %s.", options.data_dir)
        self._out = self.enter_context(OutFolder(options.out, options.overwrite))
        self._folders: dict[str, ResultsFolder] = {}
        self._used: dict[str, Any] = {}

    @functools.cached_property
    def tracker(self) -> LoadedTracker:
        return self.options.tracker.load()

    def columns(self, *wanted: str) -> list[Column]:
        """Those of the paper's benchmarks that are built; failing that clips, or else synthetic."""
        modalities = list(dict.fromkeys(BENCHMARKS[name].auxiliary for name in wanted))
        stand_ins = [CLIPS.name, SYNTHETIC.name]
        if self.options.benchmark:
            choices = [[self.options.benchmark]]
        else:
            at_hand = [name for name in (*wanted, CLIPS.name) if self.is_built(name)]
            choices = [[n for n in at_hand if n in wanted], at_hand, stand_ins[1:]]
        for names in choices:
            found = [c for name in names for c in self._columns_of(name, modalities, wanted)]
            if found:
                return found
        needed = " or ".join(f"{' + '.join(('color', *kind))} sequences" for kind in modalities)
        raise NoColumns(
            f"{self.options.benchmark} has no annotated {needed}, which this table needs"
        )

    def is_built(self, name: str) -> bool:
        return bool(self.options.data_dir and is_built(self.options.data_dir, BENCHMARKS[name]))

    def built(self, name: str) -> Built:
        if not self.options.data_dir:
            title = BENCHMARKS[name].title
            raise InputError(f"say where {title} is, with --manual_dir or --data_dir")
        return Built.load(self.options.data_dir, BENCHMARKS[name])

    def open(self, name: str) -> Split:
        if self.options.manual_dir:
            return BENCHMARKS[name].open(self.options.manual_dir)
        if name != SYNTHETIC.name:
            return self.built(name).open()
        stored, recipe = self.is_built(name) and self.built(name), dict(self.options.recipe)
        if stored and "test" in stored.entries and recipe.items() <= stored.settings.items():
            return stored.open()
        return Recipe(**recipe | {"seed": self.seed}).open()

    def run_of(self, column: Column, variant: Variant) -> Run:
        from protrack_jax.evaluation.runs import Run
        from protrack_jax.prompts.choice import choose_prompt

        tracker = variant.tracker or self.tracker
        prompt = choose_prompt(tracker.name, variant.prompt, variant.lam, variant.colormap)
        return Run(column.split, tracker, prompt, column.auxiliary)

    def folder_of(self, run: Run) -> ResultsFolder:
        """Named after its settings, so that every table that needs this run finds it."""
        data = "-".join([run.split.benchmark.name, *run.auxiliary])
        name = f"runs/{data}/{run.tracker.name}-{run.prompt.label}-{digest(run.settings)[:10]}"
        if name not in self._folders:
            out = OutFolder(self.options.out / name, self.options.overwrite)
            self._folders[name] = run.open_folder(self.enter_context(out))
        self._used[name] = self._folders[name].settings
        return self._folders[name]

    def measure(
        self, columns: Sequence[Column], variants: Sequence[Variant], batch_size: int | None = None
    ) -> list[list[Outcome]]:
        """[variant][column]. Whatever is not cached yet is tracked in shared batches."""
        from protrack_jax.evaluation.runs import conclude, track_runs

        grid = [[self.run_of(column, variant) for column in columns] for variant in variants]
        distinct = {self.folder_of(run): run for row in grid for run in row}
        track_runs([(run, f) for f, run in distinct.items()], self.options.batch_size or batch_size)
        outcomes = {folder: conclude(run, folder) for folder, run in distinct.items()}
        for folder in distinct:
            folder.out.overwrite = False  # the next table need not track it once more
        return [[outcomes[self.folder_of(run)] for run in row] for row in grid]

    def describe(self, columns: Sequence[Column]) -> str:
        """For a heading: the data that a table really used."""
        split = columns[0].split
        if split.benchmark is SYNTHETIC:
            made = "{sequences} sequences of {frames} frames a modality, seed {seed}"
            return f"synthetic data ({made.format(**split.settings)})"
        return ", ".join(column.title for column in columns)

    def publish(self, name: str, table: table_files.Table, **figures: Any) -> None:
        """Write the table's files, and each Matplotlib figure under its keyword."""
        from protrack_jax.engine import device

        files: dict[str, bytes | str] = {**table_files.files(table, name)}
        for stem, figure in figures.items():
            from protrack_jax.evaluation.plots import rendered  # brings Matplotlib

            files |= rendered(figure, stem)
        given = self.options._asdict() | {"tracker": self.options.tracker._asdict()}
        facts = {"format_version": FORMAT_VERSION, "title": table.title, "seed": self.seed}
        facts |= {"notes": table.notes, "arguments": json.loads(json.dumps(given, default=str))}
        if {"format_version", "runs"} <= read_json(self._out.path / f"{name}.json").keys():
            self._out.inherit(f"{name}.json", list(files))
        facts |= {"runs": self._used, **device.describe()}
        self._out.write_all(files | {f"{name}.json": as_json(facts)})
        self._used = {}
        print(f"\n{table_files.as_text(table)}\nWritten to {self._out.path / name}.*")

    def _columns_of(
        self, name: str, modalities: list[tuple[str, ...]], wanted: Sequence[str]
    ) -> list[Column]:
        split = self.open(name)
        benchmark = split.benchmark
        if len(benchmark.auxiliary) <= 1:
            paper = name if name in wanted else None
            fits = benchmark.auxiliary in modalities
            return [Column(benchmark.title, split, benchmark.auxiliary, paper)] * fits
        has = {s.name: s.open_frames().modalities for s in read_sequences(split) if s.scored}
        columns = []
        for auxiliary in modalities:
            if names := [n for n, present in has.items() if set(auxiliary) <= set(present)]:
                title = " ".join([benchmark.title, *auxiliary])
                columns.append(Column(title, split.only(names), auxiliary, None))
        return columns


class NoColumns(InputError):
    """The benchmark that the user chose has nothing for this table."""
