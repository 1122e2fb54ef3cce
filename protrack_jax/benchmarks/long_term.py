"""Long-term precision, recall and F-score, which also ask a tracker to say when it is lost."""

import numpy as np

from protrack_jax.benchmarks.one_pass import overlap
from protrack_jax.benchmarks.sequence import Result, Sequence

_INNER_THRESHOLDS = 98


def vot_curves(
    sequences: list[Sequence], results: list[Result], tag: str | None = None
) -> dict[str, np.ndarray]:
    """[sequences, thresholds] precision and recall; with `tag`, over the frames that bear it."""
    confidences = [result.scores for result in results if result.scores is not None]
    thresholds = _thresholds(np.concatenate(confidences))
    curves = np.full((2, len(sequences), len(thresholds)), np.nan)
    for row, (sequence, result) in enumerate(zip(sequences, results, strict=True)):
        chosen = sequence.tags[tag] if tag else slice(None)
        if visible := int((~np.isnan(sequence.boxes[chosen]).any(axis=1)).sum()):
            overlaps = pixel_overlap(result.boxes[chosen], sequence.boxes[chosen], sequence.size)
            curves[:, row] = _curves(overlaps, confidences[row][chosen], thresholds, visible)
    return {"long_term_precision": curves[0], "long_term_recall": curves[1]}


def vot_notes(sequences: list[Sequence], results: list[Result]) -> tuple[str, ...]:
    pairs = zip(sequences, results, strict=True)
    agreed = sum(pixel_overlap(r.boxes, s.boxes, s.size)[~s.visible].sum() for s, r in pairs)
    note = (
        f"In {agreed:.0f} frames the target is absent and the result has no box. The VOT toolkit "
        "counts each as an overlap of 1, but not as a visible frame, so recall may exceed 1. "
        "For a fair score, give those frames a box and a low confidence."
    )
    return (note,) if agreed else ()


def best_f_score(sequence: Sequence, result: Result) -> float:
    """The F-score of one sequence at its own best confidence threshold, on unrounded boxes."""
    assert result.scores is not None
    overlaps = overlap(result.boxes, sequence.boxes)
    curves = _curves(overlaps, result.scores, np.unique(result.scores), sequence.visible.sum())
    return float(f_score(*curves).max())


def f_score(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-300)


def pixel_overlap(a: np.ndarray, b: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    """The VOT toolkit's overlap: of whole pixels, inside the image. NaN rows are "no box"."""
    last_pixel = np.subtract(size or (np.inf, np.inf), 1)
    (a_low, a_high, a_real), (b_low, b_high, b_real) = _pixel_bounds(a), _pixel_bounds(b)

    def pixels(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return (np.minimum(high, last_pixel) - np.maximum(low, 0) + 1).clip(0).prod(axis=1)

    shared = pixels(np.maximum(a_low, b_low), np.minimum(a_high, b_high)) * a_real * b_real
    union = pixels(a_low, a_high) * a_real + pixels(b_low, b_high) * b_real - shared
    # The toolkit goes by the pair's joint bounds: flat ones mean two empty regions, which agree,
    # and ones that the image's edge cuts flat mean no overlap.
    low, high = np.minimum(a_low, b_low), np.maximum(a_high, b_high)
    outside = (np.maximum(low, 0) >= np.minimum(high, last_pixel)).any(axis=1)
    return np.select([(low >= high).any(axis=1), outside], [1, 0], shared / np.maximum(union, 1))


def _pixel_bounds(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """First and last pixel of each box, both 0 where there is none; and where there is one."""
    real = np.isfinite(boxes).all(axis=1)
    rounded = np.where(real[:, None], boxes, (0, 0, 1, 1)).astype(np.float32).round().astype(float)
    return rounded[:, :2], rounded[:, :2] + rounded[:, 2:] - 1, real


def _thresholds(confidences: np.ndarray) -> np.ndarray:
    ranked = np.sort(confidences[~np.isnan(confidences)])[::-1]
    if len(ranked) > _INNER_THRESHOLDS:
        step = len(ranked) // _INNER_THRESHOLDS
        ranked = ranked[
            np.linspace(step, len(ranked) - step, _INNER_THRESHOLDS).round().astype(int)
        ]
    return np.concatenate([[np.inf], ranked, [-np.inf]])


def _curves(
    overlaps: np.ndarray, confidences: np.ndarray, thresholds: np.ndarray, visible: int
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-confidences)[: (~np.isnan(confidences)).sum()]
    selected = np.searchsorted(-confidences[order], -thresholds, side="right")
    total = np.concatenate([[0], overlaps[order].cumsum()])[selected]
    return np.where(selected > 0, total / np.maximum(selected, 1), 1), total / max(visible, 1)
