"""Each official toolkit's rule: how it stores results, their curves, and the curves' scores."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from protrack_jax.benchmarks import long_term, one_pass, result_files
from protrack_jax.benchmarks.sequence import Result, Sequence

# [sequences, thresholds] each. A row of NaN is a sequence that the rule leaves out of that mean.
Curves = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Protocol:
    description: str
    metrics: tuple[str, ...]
    result_format: result_files.ResultFormat
    curves: Callable[[list[Sequence], list[Result]], Curves]
    notes: Callable[[list[Sequence], list[Result]], tuple[str, ...]] = lambda *_: ()

    def summarize(self, curves: Curves) -> dict[str, float]:
        """The scores of the sequences in `curves`."""
        means = mean_curves(curves)
        scores = {}
        if "success" in means:
            scores["success"] = means["success"].mean()
            scores["success_rate_50"] = means["success"][10]
            scores["precision"] = means["precision"][20]
            scores["norm_precision"] = means["norm_precision"][20]
        if "long_term_recall" in means:
            precision, recall = means["long_term_precision"], means["long_term_recall"]
            f_scores = long_term.f_score(precision, recall)
            best = f_scores.argmax()
            scores |= {"precision": precision[best], "recall": recall[best]}
            scores["f_score"] = f_scores[best]
        if "f_score" in means:
            scores["f_score"] = means["f_score"][0]
        return {name: float(scores[name]) for name in self.metrics if name in scores}


def take(curves: Curves, rows: np.ndarray | list[int]) -> Curves:
    return {name: values[rows] for name, values in curves.items()}


def mean_curves(curves: Curves) -> dict[str, np.ndarray]:
    return {
        name: np.nansum(values, axis=0) / max((~np.isnan(values[:, 0])).sum(), 1)
        for name, values in curves.items()
    }


def _each(
    curves_of: Callable[[Sequence, Result], dict[str, np.ndarray]],
) -> Callable[[list[Sequence], list[Result]], Curves]:
    def curves(sequences: list[Sequence], results: list[Result]) -> Curves:
        rows = [curves_of(*pair) for pair in zip(sequences, results, strict=True)]
        shared = [name for name in rows[0] if all(name in row for row in rows)]
        return {name: np.stack([row[name] for row in rows]) for name in shared}

    return curves


def _clip_curves(sequence: Sequence, result: Result) -> dict[str, np.ndarray]:
    curves = one_pass.visible_curves(sequence, result)
    if result.scores is not None:
        curves["f_score"] = np.array([long_term.best_f_score(sequence, result)])
    return curves


_ONE_PASS = "success is the area under the overlap curve, precision the share within 20 px"

OTB = Protocol(
    f"OTB one-pass evaluation; {_ONE_PASS}",
    ("success", "precision", "success_rate_50"),
    result_files.OTB,
    _each(functools.partial(one_pass.otb_curves, any_nan=False)),
)
LASHER = Protocol(
    f"LasHeR one-pass evaluation; {_ONE_PASS}, normalised precision the share within 0.2",
    ("success", "precision", "norm_precision", "success_rate_50"),
    result_files.LASHER,
    _each(functools.partial(one_pass.otb_curves, any_nan=True)),
)
VISEVENT = dataclasses.replace(
    LASHER, description=f"VisEvent one-pass evaluation, absent frames as misses; {_ONE_PASS}"
)
RGBT234 = Protocol(
    "RGBT234 maximum success rate (MSR) and maximum precision rate (MPR) over both annotations",
    ("success", "precision"),
    result_files.RGBT234,
    _each(one_pass.best_of_two_curves),
)
VOT_LONG_TERM = Protocol(
    "VOT long-term precision, recall and F-score, averaged over sequences, at the best threshold",
    ("precision", "recall", "f_score"),
    result_files.VOT,
    long_term.vot_curves,
    long_term.vot_notes,
)
CLIPS = Protocol(
    f"one pass over the frames that have a box; {_ONE_PASS}; "
    "the long-term F-score is the mean of each sequence's best",
    (*LASHER.metrics, "f_score"),
    result_files.CLIPS,
    _each(_clip_curves),
)
