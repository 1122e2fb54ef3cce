"""Tables that compare ways to track, with the paper's figures and the differences' intervals."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protrack_jax.benchmarks.scoring import Scorecard, score
from protrack_jax.errors import InputError
from protrack_jax.paper.context import Column, TableContext, Variant
from protrack_jax.paper.table_files import Cell, Difference, Table

RESAMPLES = 2000
INTERVAL_NOTE = (
    f"Brackets: 95% interval, from {RESAMPLES} paired bootstrap resamples of the sequences "
    "(none for a single sequence)."
)
STAND_IN_NOTE = "This is not the paper's data, so the scores do not compare with the paper's."
# By modality, in the order in which rows quote them: each metric and its heading.
Metrics = Mapping[tuple[str, ...], Mapping[str, str]]
Figures = Mapping[str, Sequence[float]]  # quoted, one a metric
_ONE_PASS = {"precision": "precision", "success": "success"}
ABLATION_METRICS: Metrics = {
    ("depth",): {"f_score": "F-score"},
    ("thermal",): _ONE_PASS,
    ("event",): _ONE_PASS,
    (): _ONE_PASS,
}
ABLATION_BENCHMARKS = ("depthtrack", "lasher", "visevent")


class Row(NamedTuple):
    label: str
    variant: Variant | None = None  # None for a row that is only quoted
    quoted: Mapping[str, Sequence[float]] = {}  # by benchmark


ADAPTIVE_ROW = Row("Adaptive (ours)", Variant(prompt="adaptive"))


def ablation_row(label: str, variant: Variant, *figures: float) -> Row:
    """With the paper's F-score on DepthTrack, then precision and success on LasHeR and VisEvent."""
    parts = (figures[:1], figures[1:3], figures[3:])
    return Row(label, variant, dict(zip(ABLATION_BENCHMARKS, parts, strict=True)))


def bootstrap(report: Scorecard, reference: Scorecard, seed: int) -> dict[str, Difference]:
    """Differences in score, each with a 95% interval from resampling the same sequences in both."""
    count = len(report.names)
    assert report.names == reference.names
    shared = [name for name in report.scores if name in reference.scores]

    def differences(rows: np.ndarray) -> list[float]:
        scores, base = report.scores_of(rows), reference.scores_of(rows)
        return [scores[name] - base[name] for name in shared]

    observed = differences(np.arange(count))
    if count < 2:
        return {name: Difference(value) for name, value in zip(shared, observed, strict=True)}
    draws = np.random.default_rng(seed).integers(count, size=(RESAMPLES, count))
    distinct, which = np.unique(np.sort(draws), axis=0, return_inverse=True)
    resampled = np.array([differences(rows) for rows in distinct])[which.ravel()]
    low, high = np.percentile(resampled, [2.5, 97.5], axis=0).tolist()
    return {name: Difference(observed[i], low[i], high[i]) for i, name in enumerate(shared)}


def compare(
    context: TableContext,
    title: str,
    columns: Sequence[Column],
    rows: Sequence[Row],
    reference: str,
    metrics: Metrics = ABLATION_METRICS,
    others: Mapping[str, Sequence[Scorecard]] | None = None,
) -> tuple[Table, dict[str, Sequence[Scorecard]]]:
    """Measure the rows. Returns the table, and each row's reports by column.

    Args:
        reference: the label of the row from which the others' differences are taken.
        others: further rows that are scored already.
    """
    variants = {row.label: row.variant for row in rows if row.variant}
    outcomes = context.measure(columns, list(variants.values()))
    reports: dict[str, Sequence[Scorecard]] = {
        label: [outcome.scorecard for outcome in row if outcome.scorecard]
        for label, row in zip(variants, outcomes, strict=True)
    } | dict(others or {})
    quoted = {row.label: row.quoted for row in rows}
    papers = [column.paper for column in columns if any(column.paper in q for q in quoted.values())]
    labels = [*reports, *(n for n in quoted if n not in reports and set(papers) & set(quoted[n]))]

    header = [""]
    scores: dict[str, list[Cell]] = {label: [label] for label in labels}
    changes: dict[str, list[Cell]] = {
        n: [f"{n} minus {reference}"] for n in reports if n != reference
    }
    for place, column in enumerate(columns):
        base = reports[reference][place]
        intervals = {n: bootstrap(reports[n][place], base, context.seed) for n in changes}
        for number, (metric, heading) in enumerate(metrics[column.auxiliary].items()):
            header.append(f"{column.title}\n{heading}")
            for label, cells in scores.items():
                cells.append(reports[label][place].scores.get(metric) if label in reports else None)
            for label, cells in changes.items():
                cells.append(intervals[label].get(metric))
            if column.paper and column.paper in papers:
                header.append(f"{column.title}\n{heading},\npaper (quoted)")
                for label, cells in scores.items():
                    figures = quoted.get(label, {}).get(column.paper)
                    cells.append(figures[number] if figures else None)
                for cells in changes.values():
                    cells.append(None)

    notes = [f"Measured on {'; '.join(column.extent for column in columns)}.", INTERVAL_NOTE]
    notes += [f"{n}: {note}" for n, row in reports.items() for card in row for note in card.notes]
    if papers:
        notes.append("Quoted figures are the paper's, for its own tracker on the whole benchmark.")
    elif not any(column.paper for column in columns):
        notes.append(STAND_IN_NOTE)
    trackers = dict.fromkeys((v.tracker or context.tracker).name for v in variants.values())
    heading = f"{title}: {', '.join(trackers)} on {context.describe(columns)}"
    return Table(heading, header, [*scores.values(), *changes.values()], notes), reports


def prompt_rows(quoted: Mapping[str, Figures]) -> list[Row]:
    """The tracker with and without the prompt; `quoted` has the paper's ProTrack and STARK."""
    return [
        Row("With prompt", Variant(), quoted["ProTrack"]),
        Row("Colour only", Variant(lam=0), quoted.get("STARK", {})),
    ]


def long_term_table(
    context: TableContext, name: str, title: str, benchmark: str, paper: Figures
) -> None:
    """Tables 3 and 4. `paper` has each published method's Pr, Re and F-score."""
    columns = context.columns(benchmark)
    quoted = {method: {benchmark: figures} for method, figures in paper.items()}
    rivals = [Row(m, None, q) for m, q in quoted.items() if m not in ("ProTrack", "STARK")]
    headings = {"precision": "Pr", "recall": "Re", "f_score": "F-score"}
    if "recall" not in columns[0].split.benchmark.protocol.metrics:
        headings = {"f_score": "F-score", "success": "success"}
    rows = [*prompt_rows(quoted), *rivals]
    table, _ = compare(context, title, columns, rows, "Colour only", {("depth",): headings})
    context.publish(name, table)


def curves_figure(
    context: TableContext, name: str, title: str, benchmark: str, paper: Figures
) -> None:
    """Figures 5 to 7, each with the table of its legend. `paper` has precision and success."""
    from protrack_jax.evaluation import plots

    columns = context.columns(benchmark)
    rows = prompt_rows({method: {benchmark: figures} for method, figures in paper.items()})
    others: dict[str, Sequence[Scorecard]] = {}
    for given in context.options.compare:
        label, _, folder = ("", "", given) if Path(given).exists() else given.partition("=")
        path = Path(folder or given)
        label = label if label and folder else path.resolve().name.removesuffix("_tracking_result")
        if label in others or label in (row.label for row in rows):
            raise InputError(f"two curves would be called {label}; write --compare NAME={path}")
        others[label] = [score(columns[0].split, path)]
    table, reports = compare(context, title, columns, rows, "Colour only", others=others)
    curves = {label: by_column[0] for label, by_column in reports.items()}
    figure = plots.curve_plots(curves, f"{table.title}\n{columns[0].extent}")
    context.publish(name, table, **{name: figure})
