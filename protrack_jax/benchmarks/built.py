"""The index of a built dataset: all that is known of its sequences but the images.

It lies beside the TFDS records, so that scoring and scheduling need not pass over them.
"""

import dataclasses
import functools
import json
import threading
import zipfile
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protrack_jax.benchmarks.description import Benchmark, NoSuchSplit, Split
from protrack_jax.benchmarks.sequence import Sequence, each_or_all_errors
from protrack_jax.errors import InputError
from protrack_jax.io.frames import Frames
from protrack_jax.io.prefetch import decoding_pool

VERSION = "1.0.0"  # of every builder; raise it when the records or the index change
_ARRAYS = ("boxes", "absent", "second_boxes", "objects")
_FACTS = ("attributes", "size", "aliases", "first_image", "rows_before", "rows_after")


class Entry(NamedTuple):
    """One sequence of a split. Its frames are consecutive records, from `start`."""

    name: str
    start: int
    frames: int
    modalities: tuple[str, ...]
    resolution: tuple[int, int]  # width and height of its first frame
    fingerprint: str
    annotation: dict[str, Any]  # the fields of `Sequence` that are not arrays


class Index(NamedTuple):
    entries: list[Entry]
    arrays: dict[str, np.ndarray]


def make_index(split: Split) -> Index:
    """Check every sequence, so that a build fails before it has copied anything."""
    with decoding_pool() as pool:
        surveys = [pool.submit(_survey, read) for read in split.sequences.values()]
        surveyed = each_or_all_errors(Future.result, surveys, "sequences")
    index, start = Index([], {}), 0
    for number, (entry, arrays) in enumerate(surveyed):
        index.entries.append(entry._replace(start=start))
        index.arrays.update({f"{number}-{name}": array for name, array in arrays.items()})
        start += entry.frames
    return index


def _survey(read: Callable[[], Sequence]) -> tuple[Entry, dict[str, np.ndarray]]:
    sequence = read()
    frames = sequence.open_frames()
    if "color" not in frames.modalities or frames.alignment:
        raise InputError(
            f"{sequence.name} has {'alignment.json' if frames.alignment else 'no color folder'}, "
            "which a built dataset cannot record; evaluate it from its folder, with --manual_dir"
        )
    height, width = frames.images(0)["color"].shape[:2]
    facts = {field: getattr(sequence, field) for field in _FACTS} | {"tags": [*sequence.tags]}
    entry = (len(frames), frames.modalities, (width, height), frames.fingerprint(), facts)
    named = {field: getattr(sequence, field) for field in _ARRAYS}
    named |= {f"tag{number}": flags for number, flags in enumerate(sequence.tags.values())}
    return Entry(sequence.name, 0, *entry), {n: a for n, a in named.items() if a is not None}


def as_metadata(entries: dict[str, list[Entry]], settings: dict[str, Any]) -> dict[str, Any]:
    """What TFDS keeps as the dataset's metadata.json."""
    splits = {name: [entry._asdict() for entry in part] for name, part in entries.items()}
    return {"format_version": VERSION, "settings": settings, "splits": splits}


def arrays_path(folder: Path, split: str) -> Path:
    return folder / f"annotations-{split}.npz"


def dataset_folder(data_dir: Path, benchmark: Benchmark) -> Path:
    return data_dir / benchmark.name / VERSION


def is_built(data_dir: Path, benchmark: Benchmark) -> bool:
    return (dataset_folder(data_dir, benchmark) / "metadata.json").is_file()


@dataclasses.dataclass(frozen=True)
class Built:
    benchmark: Benchmark
    folder: Path
    settings: dict[str, Any]
    entries: dict[str, list[Entry]]  # by split

    @classmethod
    def load(cls, data_dir: Path, benchmark: Benchmark) -> Built:
        folder = dataset_folder(data_dir, benchmark)
        if not is_built(data_dir, benchmark):
            raise InputError(
                f"{folder} is not there; build it with python -m data_builders {benchmark.name}"
            )
        try:
            metadata = json.loads((folder / "metadata.json").read_bytes())
            splits = {name: [Entry(**e) for e in part] for name, part in metadata["splits"].items()}
            return cls(benchmark, folder, metadata["settings"], splits)
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(folder / "metadata.json", error) from None

    def open(self, split: str = "test") -> Split:
        if split not in self.entries:
            raise NoSuchSplit(f"{self.folder} has no {split} split, only {', '.join(self.entries)}")
        store = _Store(self.folder, split)
        readers = {
            entry.name: functools.partial(store.read, number, entry)
            for number, entry in enumerate(self.entries[split])
        }
        return Split(self.benchmark, split, readers, self.settings)

    def holds(self, split: Split) -> bool:
        """Whether building this split again would change nothing."""
        index, store = make_index(split), _Store(self.folder, split.name)
        stored = self.entries[split.name]
        if split.settings != self.settings or len(stored) != len(index.entries):
            return False
        for number, (old, new) in enumerate(zip(stored, index.entries, strict=True)):
            if old.fingerprint != new.fingerprint:
                old = old._replace(fingerprint=store.read(number, old).open_frames().fingerprint())
            if json.dumps(old) != json.dumps(new):
                return False
        return all(
            (kept := store.array(key)) is not None and kept.tobytes() == array.tobytes()
            for key, array in index.arrays.items()
        )


def damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged ({error!r}); build the dataset again with --overwrite")


class _Store:
    """One split's files, each opened once and only when it is needed."""

    def __init__(self, folder: Path, split: str) -> None:
        self._folder, self._split, self._lock = folder, split, threading.Lock()

    @functools.cached_property
    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(arrays_path(self._folder, self._split))

    @functools.cached_property
    def _records(self) -> Callable[[Entry], Frames]:
        from protrack_jax.benchmarks import records

        return records.open_records(self._folder, self._split)

    def array(self, key: str) -> np.ndarray | None:
        try:
            with self._lock, self._archive.open(f"{key}.npy") as file:
                return np.lib.format.read_array(file)
        except KeyError:
            return None
        except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
            raise damaged(arrays_path(self._folder, self._split), error) from None

    def read(self, number: int, entry: Entry) -> Sequence:
        fields: dict[str, Any] = {field: self.array(f"{number}-{field}") for field in _ARRAYS}
        for field in _FACTS:
            value = entry.annotation[field]
            fields[field] = tuple(value) if isinstance(value, list) else value
        tags = enumerate(entry.annotation["tags"])
        fields["tags"] = {tag: self.array(f"{number}-tag{place}") for place, tag in tags}
        return Sequence(entry.name, open_frames=lambda: self._records(entry), **fields)
