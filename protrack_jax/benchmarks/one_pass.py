"""Success and precision curves of one pass over a sequence, by the OTB rule and its variants."""

import numpy as np

from protrack_jax.benchmarks.sequence import Result, Sequence

_STEPS = np.arange(21)
THRESHOLDS = {
    # Overlap. MATLAB counts a range from both its ends, and the last bit decides ties.
    "success": np.where(_STEPS <= 10, _STEPS * 0.05, 1 - _STEPS[::-1] * 0.05),
    "precision": np.arange(51.0),  # pixels
    "norm_precision": np.arange(51) / 100,  # of the target's width and height
}


def otb_curves(sequence: Sequence, result: Result, *, any_nan: bool) -> dict[str, np.ndarray]:
    """`any_nan`: one NaN makes a row a gap to repair; OTB itself asks for four."""
    truth = sequence.boxes
    boxes = _repair(result.boxes, truth, any_nan)
    boxes[0] = truth[0]
    measures = _measure(boxes, truth)
    # The official scorers' -1 makes such a frame a miss in success, and a hit in precision.
    measures[:, ~(truth > 0).all(axis=1)] = -1
    if sequence.absent is not None:
        measures[:, sequence.absent] = np.nan  # misses all, and stays in the denominator
    return _official_curves(measures)


def best_of_two_curves(sequence: Sequence, result: Result) -> dict[str, np.ndarray]:
    """Each frame is held against whichever of the two annotations suits it better."""
    assert sequence.second_boxes is not None
    one, other = (_measure(result.boxes, t) for t in (sequence.boxes, sequence.second_boxes))
    return _official_curves(np.vstack([np.fmax(one[0], other[0]), np.fmin(one[1:], other[1:])]))


def visible_curves(sequence: Sequence, result: Result) -> dict[str, np.ndarray]:
    """Only the frames that have a box, with no other rule."""
    measures = _measure(result.boxes, sequence.boxes)[:, sequence.visible]
    measures[0] = measures[0].clip(max=1)  # rounding can lift equal boxes over the last threshold
    return _curves(measures)


def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of [N, 4] boxes; 0 where either is NaN or both are empty."""
    with np.errstate(all="ignore"):
        sides = np.minimum(a[:, :2] + a[:, 2:], b[:, :2] + b[:, 2:])
        sides = (sides - np.maximum(a[:, :2], b[:, :2])).clip(0)
        shared = sides[:, 0] * sides[:, 1]
        ratio = shared / (a[:, 2] * a[:, 3] + b[:, 2] * b[:, 3] - shared)
    return np.where(np.isfinite(ratio), ratio, 0)


def _repair(boxes: np.ndarray, truth: np.ndarray, any_nan: bool) -> np.ndarray:
    """A row without a box takes the row before it, unless the annotation is NaN there."""
    missing = np.isnan(boxes).any(axis=1) if any_nan else np.isnan(boxes).all(axis=1)
    gaps = (missing | (boxes[:, 2:] <= 0).any(axis=1)) & ~np.isnan(truth).any(axis=1)
    return boxes[np.maximum.accumulate(np.where(gaps, 0, np.arange(len(boxes))))]


def _measure(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[3, N]: overlap, centre error in pixels, and centre error in target sizes."""
    with np.errstate(all="ignore"):
        found, wanted = (b[:, :2] + (b[:, 2:] - 1) / 2 for b in (boxes, truth))
        offsets = (found - wanted, found / truth[:, 2:] - wanted / truth[:, 2:])
        return np.stack([overlap(boxes, truth), *(np.sqrt((o**2).sum(axis=1)) for o in offsets)])


def _curves(measures: np.ndarray) -> dict[str, np.ndarray]:
    curves = {}
    for (name, thresholds), values in zip(THRESHOLDS.items(), measures, strict=True):
        known = np.sort(values[~np.isnan(values)])
        within = np.searchsorted(known, thresholds, side="right")
        curves[name] = (len(known) - within if name == "success" else within) / max(len(values), 1)
    return curves


def _official_curves(measures: np.ndarray) -> dict[str, np.ndarray]:
    """The official scorers leave an all-zero curve out of the mean; NaN marks it."""
    return {name: c if c.any() else c * np.nan for name, c in _curves(measures).items()}
