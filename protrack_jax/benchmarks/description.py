"""What describes a benchmark, once, for its builder, for evaluation and for scoring."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protrack_jax.benchmarks.protocols import Protocol
from protrack_jax.benchmarks.sequence import SequenceReaders
from protrack_jax.errors import InputError


class NoSuchSplit(InputError):
    """The download lacks a split. A builder leaves it out; to anyone else it is bad input."""


class Download(NamedTuple):
    """Where a user keeps a benchmark, and which part of it is wanted."""

    root: Path
    split: str
    splits: tuple[str, ...]  # all that the benchmark has, to tell their folders apart by name
    unnamed_split: str  # what a folder holds if its name does not say
    attributes: Path | None  # most benchmarks publish these apart from the images


@dataclasses.dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    layout: Callable[[Download], SequenceReaders]
    splits: Mapping[str, int | None]  # how many sequences each has officially
    protocol: Protocol
    auxiliary: tuple[str, ...] = ()  # with several, each sequence may have any of them
    origin: int = 0  # the coordinate of the first pixel in its annotations
    is_published: bool = True  # its frames are taken as they are; a user's are surveyed first

    @property
    def offset(self) -> np.ndarray:
        """What turns a 0-based box into one of its annotations."""
        return self.origin * np.array([1, 1, 0, 0])

    def open(
        self,
        root: Path,
        split: str = "test",
        attributes: Path | None = None,
        unnamed_split: str | None = None,
    ) -> Split:
        """A split, straight from the download. See `Download` for the arguments."""
        if split not in self.splits:
            raise NoSuchSplit(f"{self.title} has no {split} split; choose {', '.join(self.splits)}")
        for folder in filter(None, (root, attributes)):
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder; name the unpacked {self.title} data")
        download = Download(root, split, tuple(self.splits), unnamed_split or split, attributes)
        return Split(self, split, self.layout(download))


@dataclasses.dataclass(frozen=True)
class Split:
    """The sequences of one part of a benchmark, from a download, a built dataset or a seed."""

    benchmark: Benchmark
    name: str
    sequences: SequenceReaders
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # of generated data
    whole: Split | None = None  # that these sequences were chosen from

    def only(self, names: Iterable[str]) -> Split:
        wanted = set(names)
        if unknown := wanted - set(self.sequences):
            raise InputError(
                f"{self.benchmark.title} has no sequence {', '.join(sorted(unknown))}; "
                f"its names are like {', '.join(list(self.sequences)[:3])}"
            )
        chosen = {name: read for name, read in self.sequences.items() if name in wanted}
        return dataclasses.replace(self, sequences=chosen, whole=self.whole or self)

    def extent(self, count: int) -> str:
        """Says how many sequences were used, and whether that is the official number."""
        official = self.benchmark.splits[self.name]
        text = f"{count} sequence{'s' * (count != 1)}"
        return text if official in (None, count) else f"{text}, not the official {official}"
