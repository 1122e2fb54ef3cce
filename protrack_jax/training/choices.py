"""Which frames of a sequence make a sample, and where its search crop lies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from protrack_jax.benchmarks.sequence import Sequence
from protrack_jax.errors import InputError

MIN_FRAMES = 20
MIN_VISIBLE = 7
_PLACES = 20  # tried, before the target is held to fill its frames


class Choice(NamedTuple):
    frame: int
    box: np.ndarray  # in the annotation's origin


def choose_frames(
    rng: np.random.Generator, sequence: Sequence, temporal: bool, max_gap: int
) -> list[Choice]:
    """The first template, the dynamic one if `temporal`, and the search frame."""
    if sequence.objects is not None:  # a still image serves as every frame
        return [Choice(0, rng.choice(sequence.objects))] * (2 + temporal)
    visible = np.flatnonzero(sequence.visible)
    if len(sequence.boxes) < MIN_FRAMES or len(visible) < MIN_VISIBLE:
        raise TooShort(
            f"{sequence.name} has {len(sequence.boxes)} annotated frames, {len(visible)} with the "
            f"target in view; training needs sequences with {MIN_FRAMES} and {MIN_VISIBLE}"
        )
    if temporal:
        first, search = rng.choice(visible, 2)
        # While tracking, the dynamic template may have been renewed on a hidden target.
        boxed = np.flatnonzero((sequence.boxes[:, 2:] > 0).all(axis=1) & _finite(sequence))
        towards_first = (boxed - search) * (1 if first >= search else -1)
        frames = [
            first,
            rng.choice(boxed[(towards_first >= 0) & (towards_first <= max_gap)]),
            search,
        ]
    else:
        first = rng.choice(visible[:-1])
        later = visible[visible > first]
        frames = [first, rng.choice(later[later <= max(first + max_gap, later[0])])]
    return [Choice(int(frame), sequence.boxes[frame]) for frame in frames]


class TooShort(InputError):
    """Datasets hold such sequences as a matter of course; they are passed over in silence."""


def choose_absent(rng: np.random.Generator, sequence: Sequence) -> int | None:
    """A frame without the target, if there is one."""
    absent = np.flatnonzero(~sequence.visible)
    return int(rng.choice(absent)) if len(absent) else None


def choose_miss(
    rng: np.random.Generator,
    sequence: Sequence,
    frame_size: np.ndarray,
    shake: Callable[[np.ndarray], np.ndarray],
    factor: float,
) -> Choice | None:
    """A search crop's box that misses the target: where it vanished, or somewhere beside it."""
    visible, absent = np.flatnonzero(sequence.visible), choose_absent(rng, sequence)
    if absent is not None and rng.random() < 0.75:
        return Choice(absent, shake(sequence.boxes[visible[abs(visible - absent).argmin()]]))
    for frame in rng.choice(visible, _PLACES):
        target = sequence.boxes[frame]
        box = shake(np.concatenate([rng.uniform(0, frame_size) - target[2:] / 2, target[2:]]))
        apart = abs(box[:2] + box[2:] / 2 - target[:2] - target[2:] / 2)
        if (2 * apart > factor * np.sqrt(box[2:].prod()) + target[2:]).any():
            return Choice(int(frame), box)
    return None


def jitter(rng: np.random.Generator, box: np.ndarray, center: float, scale: float) -> np.ndarray:
    size = box[2:] * np.exp(scale * rng.standard_normal(2))
    middle = box[:2] + box[2:] / 2 + center * np.sqrt(size.prod()) * rng.uniform(-0.5, 0.5, 2)
    return np.concatenate([middle - size / 2, size])


def _finite(sequence: Sequence) -> np.ndarray:
    return np.isfinite(sequence.boxes).all(axis=1)
