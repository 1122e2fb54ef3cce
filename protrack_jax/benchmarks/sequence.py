"""One annotated recording, wherever it is stored, and a tracker's result on it."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.frames import Frames

_ERRORS_SHOWN = 20


@dataclasses.dataclass(frozen=True, eq=False)
class Sequence:
    """Holds the annotations only. Scoring never opens the frames."""

    name: str
    boxes: np.ndarray  # [frames, 4] x, y, w, h as annotated, in the benchmark's own origin
    open_frames: Callable[[], Frames]
    absent: np.ndarray | None = None  # [frames], where the benchmark has flags for it
    second_boxes: np.ndarray | None = None  # the annotation of the auxiliary modality
    objects: np.ndarray | None = None  # [objects, 4], every box of a still image
    attributes: tuple[str, ...] | None = None  # None if the download has none for this sequence
    tags: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)  # per frame
    size: tuple[int, int] | None = None  # width, height
    aliases: tuple[str, ...] = ()  # its name in other toolkits' result files
    first_image: int = 1  # the number in the first scored image's name
    rows_before: int = 0  # annotation rows that the protocol leaves out, at either end
    rows_after: int = 0

    @property
    def scored(self) -> bool:
        """One box is enough to track from, but not to score."""
        return len(self.boxes) > 1

    @property
    def visible(self) -> np.ndarray:
        """Frames in which the target has a box with an area."""
        has_box = (self.boxes[:, 2:] > 0).all(axis=1) & ~np.isnan(self.boxes).any(axis=1)
        return has_box if self.absent is None else has_box & ~self.absent


# Read one at a time, so that a bad sequence fails alone and a large benchmark is not held whole.
SequenceReaders = Mapping[str, Callable[[], Sequence]]


class Result(NamedTuple):
    boxes: np.ndarray  # [frames, 4], in the annotation's origin; NaN for no box
    scores: np.ndarray | None = None  # [frames] confidences


def each_or_all_errors[T, U](work: Callable[[T], U], items: Collection[T], noun: str) -> list[U]:
    """`work` on every item. Bad input is reported all at once, to be mended in one round."""
    done, errors = [], []
    for item in items:
        try:
            done.append(work(item))
        except InputError as error:
            errors.append(str(error))
    if len(errors) > 1:
        more = [f"and {len(errors) - _ERRORS_SHOWN} more"] * (len(errors) > _ERRORS_SHOWN)
        heading = f"{len(errors)} of {len(items)} {noun} cannot be used:"
        raise InputError("\n  ".join([heading, *errors[:_ERRORS_SHOWN], *more]))
    if errors:
        raise InputError(errors[0])
    return done
