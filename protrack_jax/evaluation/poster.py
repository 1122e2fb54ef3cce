"""What the tables of the PTAV poster share. They track colour alone, as the poster does."""

import argparse
import functools
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from protrack_jax.benchmarks.scoring import Report
from protrack_jax.cli import flags
from protrack_jax.errors import InputError
from protrack_jax.evaluation.study import Column, Study, Variant
from protrack_jax.evaluation.table_files import Cell, Table
from protrack_jax.tracker_names import DEFAULT_TRACKER

if TYPE_CHECKING:
    from protrack_jax.evaluation.runs import Run
    from protrack_jax.trackers import LoadedTracker

BENCHMARKS = ("otb2013", "otb2015", "tc128", "uav20l")
Quoted = Mapping[str, Mapping[str, Sequence[float | None]]]  # row, then benchmark, then figures
_MEASURES = ("DP (%)", "OS (%)", "fps")
_SUBSTITUTION = "The Siamese verifier runs on ImageNet ResNet-18 features, in place of SINT's."


def tracker(study: Study, name: str, *settings: str) -> "LoadedTracker":
    """The command line's --set and --checkpoint go to the paper's pairings."""
    if study.args.tracker != DEFAULT_TRACKER or study.args.refine:
        raise InputError(
            "the poster's tables choose their own trackers; drop --tracker and --refine"
        )
    paired = name.startswith("ptav_")
    given = [*study.args.set, *settings] if paired else settings
    checkpoint = study.args.checkpoint if paired else None
    chosen = {"tracker": name, "set": given, "checkpoint": checkpoint}
    return flags.tracker_from(argparse.Namespace(**vars(study.args) | chosen))


def accuracy_and_speed(
    study: Study,
    title: str,
    columns: Sequence[Column],
    trackers: Mapping[str, "LoadedTracker"],
    quoted: Quoted,
) -> tuple[Table, dict[str, list[Report]]]:
    """A row a tracker, and each one's reports by column."""
    variants = [Variant(tracker=loaded) for loaded in trackers.values()]
    outcomes = study.measure(columns, variants, batch_size=1)  # the poster's fps is one sequence's
    rows: dict[str, list[Cell]] = {label: [] for label in trackers}
    reports: dict[str, list[Report]] = {label: [] for label in trackers}
    for label, row in zip(trackers, outcomes, strict=True):
        for report, fps in row:
            assert report, "a column has annotated sequences"
            shares = [report.scores[key] for key in ("precision", "success_rate_50")]
            rows[label] += [*(f"{100 * share:.1f}" for share in shares), f"{fps:.1f}"]
            reports[label].append(report)
    note = "DP is the share of frames within 20 pixels; OS, with an overlap above 0.5."
    return table(study, title, columns, _MEASURES, rows, quoted, note), reports


def table(
    study: Study,
    title: str,
    columns: Sequence[Column],
    measures: Sequence[str],
    rows: Mapping[str, Sequence[Cell]],
    quoted: Quoted,
    note: str,
) -> Table:
    """The poster's figures stand only under the poster's own benchmarks, in rows marked so."""
    lines: list[list[Cell]] = [[label, *cells] for label, cells in rows.items()]
    for label, by_benchmark in quoted.items():
        blank = [None] * len(measures)
        figures = [f for column in columns for f in by_benchmark.get(column.paper or "", blank)]
        if any(figures):
            lines.append([f"{label} (quoted)", *(f and f"{f:g}" for f in figures)])
    header = ["", *(f"{column.title}\n{measure}" for column in columns for measure in measures)]
    notes = [note, _SUBSTITUTION, *(f"{column.extent}." for column in columns)]
    return Table(f"{title}, on {study.describe(columns)}", header, lines, notes)


def frames_a_second(run: "Run", threads: int) -> float:
    """Frame by frame, with every check made: in turn on one thread, or side by side on two."""
    from protrack_jax import following
    from protrack_jax.prefetch import in_parallel

    ptav, params = run.tracker.tracker, run.tracker.params
    assert ptav.live, "only a PTAV tracker has a second thread"
    live = functools.partial(ptav.live, patient=True) if threads == 2 else None  # type: ignore[call-arg]
    ptav = ptav._replace(scan=None, live=live)
    frames, seconds = 0, 0.0
    for name, read_sequence in run.split.sequences.items():
        sequence, read = read_sequence(), run.open_frames(name)
        box = np.asarray(sequence.boxes[0] - run.split.benchmark.offset)
        follower = following.follower(ptav, params, read(0), box)
        jobs = [functools.partial(read, index) for index in range(1, len(sequence.open_frames()))]
        started = time.perf_counter()
        for frame in in_parallel(jobs, 4):
            follower.update(frame)
        follower.finish()
        frames, seconds = frames + len(jobs), seconds + time.perf_counter() - started
    return frames / seconds
