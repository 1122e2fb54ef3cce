"""What the PTAV paper's tables share. They track colour alone, as that paper does."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from protrack_jax.benchmarks.scoring import Scorecard
from protrack_jax.errors import InputError
from protrack_jax.paper.context import Column, TableContext, Variant
from protrack_jax.paper.table_files import Cell, Table
from protrack_jax.trackers.names import TrackerOptions

if TYPE_CHECKING:
    from protrack_jax.trackers.loading import LoadedTracker

BENCHMARKS = ("otb2013", "otb2015", "tc128", "uav20l")
Quoted = Mapping[str, Mapping[str, Sequence[float | None]]]  # row, then benchmark, then figures
_MEASURES = ("DP (%)", "OS (%)", "fps")
_SUBSTITUTION = "The Siamese verifier runs on ImageNet ResNet-18 features, in place of SINT's."


def tracker(context: TableContext, name: str, **settings: str) -> LoadedTracker:
    """The command line's --set and --checkpoint go to the paper's pairings."""
    given = context.options.tracker
    if given.name or given.refine:
        raise InputError("PTAV's tables choose their own trackers; drop --tracker and --refine")
    base = given if name.startswith("ptav_") else TrackerOptions()
    return base._replace(name=name, settings={**base.settings, **settings}).load()


def accuracy_and_speed(
    context: TableContext,
    title: str,
    columns: Sequence[Column],
    trackers: Mapping[str, LoadedTracker],
    quoted: Quoted,
) -> tuple[Table, dict[str, list[Scorecard]]]:
    """A row a tracker, and each one's reports by column."""
    variants = [Variant(tracker=loaded) for loaded in trackers.values()]
    outcomes = context.measure(columns, variants, batch_size=1)  # the paper's fps is one sequence's
    rows: dict[str, list[Cell]] = {label: [] for label in trackers}
    reports: dict[str, list[Scorecard]] = {label: [] for label in trackers}
    for label, row in zip(trackers, outcomes, strict=True):
        for report, fps in row:
            assert report, "a column has annotated sequences"
            shares = [report.scores[key] for key in ("precision", "success_rate_50")]
            rows[label] += [*(f"{100 * share:.1f}" for share in shares), f"{fps:.1f}"]
            reports[label].append(report)
    note = "DP is the share of frames within 20 pixels; OS, with an overlap above 0.5."
    return table(context, title, columns, _MEASURES, rows, quoted, note), reports


def table(
    context: TableContext,
    title: str,
    columns: Sequence[Column],
    measures: Sequence[str],
    rows: Mapping[str, Sequence[Cell]],
    quoted: Quoted,
    note: str,
) -> Table:
    """The paper's figures stand only under the paper's own benchmarks, in rows marked so."""
    lines: list[list[Cell]] = [[label, *cells] for label, cells in rows.items()]
    for label, by_benchmark in quoted.items():
        blank = [None] * len(measures)
        figures = [f for column in columns for f in by_benchmark.get(column.paper or "", blank)]
        if any(figures):
            lines.append([f"{label} (quoted)", *(f and f"{f:g}" for f in figures)])
    header = ["", *(f"{column.title}\n{measure}" for column in columns for measure in measures)]
    notes = [note, _SUBSTITUTION, *(f"{column.extent}." for column in columns)]
    return Table(f"{title}, on {context.describe(columns)}", header, lines, notes)
