"""What every table script is given: the data at hand, a tracker, and a cache of runs."""

import argparse
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.built import Built, is_built
from protrack_jax.benchmarks.clips import CLIPS
from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.generated import SYNTHETIC, Recipe
from protrack_jax.benchmarks.scoring import read_sequences
from protrack_jax.cli import data_flags, flags
from protrack_jax.cli.evaluate import add_batch_flag
from protrack_jax.cli.main import report_errors
from protrack_jax.errors import InputError, require_range
from protrack_jax.evaluation import reports, table_files
from protrack_jax.evaluation.out_folder import OutFolder, digest
from protrack_jax.modalities import DEFAULT_LAM

if TYPE_CHECKING:
    from protrack_jax.evaluation.runs import Outcome, Run
    from protrack_jax.trackers import LoadedTracker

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

    lam: float = DEFAULT_LAM
    colormap: str = "jet"
    tracker: "LoadedTracker | None" = None  # the command line's, unless given
    prompt: str = "fixed"


class Study:
    def __init__(self, args: argparse.Namespace, seed: int) -> None:
        self.args, self.out = args, args.out
        self.seed = seed if args.seed is None else args.seed
        require_range("--seed", self.seed, 0, 2**32 - 1)
        self._used: dict[str, Any] = {}
        if args.manual_dir and not args.benchmark:
            raise InputError("--manual_dir needs --benchmark, to say what it holds")
        if args.data_dir and not any(is_built(args.data_dir, b) for b in BENCHMARKS.values()):
            logging.getLogger(__name__).warning("Nothing is built in %s.", args.data_dir)

    @functools.cached_property
    def tracker(self) -> "LoadedTracker":
        return flags.tracker_from(self.args)

    def columns(self, *wanted: str) -> list[Column]:
        """Those of the paper's benchmarks that are built; failing that clips, or else synthetic."""
        modalities = list(dict.fromkeys(BENCHMARKS[name].auxiliary for name in wanted))
        stand_ins = [CLIPS.name, SYNTHETIC.name]
        if self.args.benchmark:
            choices = [[self.args.benchmark]]
        else:
            at_hand = [name for name in (*wanted, CLIPS.name) if self.is_built(name)]
            choices = [[n for n in at_hand if n in wanted], at_hand, stand_ins[1:]]
        for names in choices:
            found = [c for name in names for c in self._columns_of(name, modalities, wanted)]
            if found:
                return found
        needed = " or ".join(f"{' + '.join(('color', *kind))} sequences" for kind in modalities)
        raise NoColumns(f"{self.args.benchmark} has no annotated {needed}, which this table needs")

    def is_built(self, name: str) -> bool:
        return bool(self.args.data_dir) and is_built(self.args.data_dir, BENCHMARKS[name])

    def open(self, name: str) -> Split:
        benchmark, args = BENCHMARKS[name], self.args
        if args.manual_dir:
            return benchmark.open(args.manual_dir)
        if benchmark is not SYNTHETIC:
            if not args.data_dir:
                raise InputError(f"say where {benchmark.title} is, with --manual_dir or --data_dir")
            return Built.load(args.data_dir, benchmark).open()
        recipe = data_flags.given_recipe(args)
        if self.is_built(name):
            stored = Built.load(args.data_dir, benchmark)
            if "test" in stored.entries and recipe.items() <= stored.settings.items():
                return stored.open()
        return Recipe(**recipe | {"seed": self.seed}).open()

    def run_of(self, column: Column, variant: Variant) -> "Run":
        from protrack_jax.evaluation.runs import Run
        from protrack_jax.prompt_choice import PromptChoice

        choice = PromptChoice(variant.prompt, (variant.lam,), variant.colormap)
        return Run(column.split, variant.tracker or self.tracker, choice, column.auxiliary)

    def folder_of(self, run: "Run") -> OutFolder:
        """Named after its settings, so that every table that needs this run finds it."""
        data = "-".join([run.split.benchmark.name, *run.auxiliary])
        kind, lam, colormap = run.choice
        prompt = f"{lam[0]:g}-{colormap}" if kind == "fixed" else kind
        name = f"{run.tracker.name}-{prompt}-{digest(run.settings)[:10]}"
        return run.open_folder(self.out / "runs" / data / name)

    def measure(
        self, columns: Sequence[Column], variants: Sequence[Variant], batch_size: int | None = None
    ) -> list[list["Outcome"]]:
        """[variant][column]. Whatever is not cached yet is tracked in shared batches."""
        from protrack_jax.evaluation.runs import conclude, track_runs

        grid = [[self.run_of(column, variant) for column in columns] for variant in variants]
        folders = {run: self.folder_of(run) for row in grid for run in row}
        distinct = {folder.path: (run, folder) for run, folder in folders.items()}
        track_runs(list(distinct.values()), self.args.batch_size or batch_size)
        for path, (_, folder) in distinct.items():
            self._used[path.relative_to(self.out).as_posix()] = folder.settings
        return [[conclude(run, folders[run]) for run in row] for row in grid]

    def describe(self, columns: Sequence[Column]) -> str:
        """For a heading: the data that a table really used."""
        split = columns[0].split
        if split.benchmark is SYNTHETIC:
            made = "{sequences} sequences of {frames} frames a modality, seed {seed}"
            return f"synthetic data ({made.format(**split.settings)})"
        return ", ".join(column.title for column in columns)

    def publish(self, name: str, table: table_files.Table) -> None:
        from protrack_jax import runtime

        table_files.write(table, self.out / name)
        facts = {"format_version": FORMAT_VERSION, "title": table.title, "seed": self.seed}
        facts |= {"notes": table.notes, "arguments": _as_json(vars(self.args)), "runs": self._used}
        reports.write_json(self.out / f"{name}.json", facts | runtime.describe())
        self._used = {}
        print(f"\n{table_files.as_text(table)}\nWritten to {self.out / name}.*")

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


def main(
    make: Callable[[Study], None],
    description: str | None,
    seed: int,
    argv: Sequence[str] | None = None,
    add_arguments: Callable[[argparse.ArgumentParser], None] = lambda parser: None,
) -> int:
    """The command line of a table script. `seed` makes the synthetic scenes and the bootstrap."""
    parser = argparse.ArgumentParser(description=description)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--data_dir", type=Path, metavar="DIR", help="built datasets (default: use synthetic)"
    )
    source.add_argument("--manual_dir", type=Path, metavar="DIR", help="or --benchmark's download")
    parser.add_argument(
        "--benchmark", choices=BENCHMARKS, type=str.lower, help="use this, whatever else is built"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out/tables"),
        metavar="DIR",
        help="for the tables, and the runs that they share (default: %(default)s)",
    )
    add_batch_flag(parser)
    add_arguments(parser)
    data_flags.add_synthetic_flags(parser)
    flags.add_tracker_flags(parser)
    args = parser.parse_args(argv)

    def job() -> int:
        make(Study(args, seed))
        return 0

    return report_errors(job)


def _as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: str(value) if isinstance(value, Path) else value for key, value in values.items()}
