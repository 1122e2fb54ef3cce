"""Score one tracker on one split: overall, by attribute and by sequence."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protrack_jax.benchmarks import long_term, one_pass, protocols
from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.protocols import Curves
from protrack_jax.benchmarks.result_folders import load_results
from protrack_jax.benchmarks.sequence import Sequence, each_or_all_errors
from protrack_jax.errors import InputError

FORMAT_VERSION = 1


class Subset(NamedTuple):
    sequences: int
    scores: dict[str, float]


@dataclasses.dataclass(frozen=True)
class Scorecard:
    split: Split
    names: list[str]  # of the scored sequences, in the order of the curves' rows
    curves: Curves
    attributes: dict[str, Subset]
    not_scored: list[str]  # those with a first box only
    without_attributes: list[str]
    notes: tuple[str, ...] = ()  # on a figure that would surprise

    @property
    def scores(self) -> dict[str, float]:
        return self.scores_of(np.arange(len(self.names)))

    def scores_of(self, rows: np.ndarray | list[int]) -> dict[str, float]:
        """The scores of some sequences, which may repeat."""
        return self.split.benchmark.protocol.summarize(protocols.take(self.curves, rows))

    @property
    def heading(self) -> str:
        benchmark = self.split.benchmark
        made = "".join(f", {key} {value}" for key, value in self.split.settings.items())
        return f"{benchmark.title} ({self.split.name}{made}): {self.split.extent(len(self.names))}"

    def as_json(self) -> dict[str, Any]:
        means = protocols.mean_curves(self.curves)
        return {
            "format_version": FORMAT_VERSION,
            "benchmark": self.split.benchmark.name,
            "split": self.split.name,
            "protocol": self.split.benchmark.protocol.description,
            "sequences": len(self.names),
            "not_scored": self.not_scored,
            **({"notes": self.notes} if self.notes else {}),
            "scores": self.scores,
            "attributes": {name: subset._asdict() for name, subset in self.attributes.items()},
            "by_sequence": {name: self.scores_of([row]) for row, name in enumerate(self.names)},
            "curves": {name: curve.tolist() for name, curve in means.items() if len(curve) > 1},
            "thresholds": {n: t.tolist() for n, t in one_pass.THRESHOLDS.items() if n in means},
        }


def read_sequences(split: Split) -> list[Sequence]:
    return each_or_all_errors(lambda read: read(), split.sequences.values(), "sequences")


def score(split: Split, results_folder: Path) -> Scorecard:
    """Every sequence of the split must have a whole result."""
    everything = read_sequences(split)
    sequences = [s for s in everything if s.scored]
    not_scored = [s.name for s in everything if not s.scored]
    if not sequences:
        raise InputError(
            f"nothing to score: {', '.join(not_scored)} has a first box only; annotate every frame"
        )
    protocol = split.benchmark.protocol
    results = load_results(results_folder, sequences, protocol.result_format)
    curves = protocol.curves(sequences, results)

    attributes = {}
    for name in sorted({name for s in sequences for name in s.attributes or ()}):
        rows = [row for row, s in enumerate(sequences) if name in (s.attributes or ())]
        subset = protocols.take(curves, rows)
        if name in sequences[rows[0]].tags:
            # Recall is undefined where a tag marks only frames without the target.
            rows = [row for row in rows if sequences[row].visible[sequences[row].tags[name]].any()]
            if not rows:
                continue
            tagged = [sequences[row] for row in rows], [results[row] for row in rows]
            subset = long_term.vot_curves(*tagged, tag=name)
        attributes[name] = Subset(len(rows), protocol.summarize(subset))
    unknown = [s.name for s in sequences if s.attributes is None] if attributes else []
    names, notes = [s.name for s in sequences], protocol.notes(sequences, results)
    return Scorecard(split, names, curves, attributes, not_scored, unknown, notes)
