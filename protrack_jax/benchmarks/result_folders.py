"""Find each sequence's file in a tracker's folder, under any toolkit's naming."""

import collections
import logging
from pathlib import Path

import numpy as np

from protrack_jax.benchmarks.folders import entries, subfolders
from protrack_jax.benchmarks.result_files import ResultFormat, read_result
from protrack_jax.benchmarks.sequence import Result, Sequence, each_or_all_errors
from protrack_jax.errors import InputError

_SEARCH_DEPTH = 4  # out/results/<tracker>/<experiment>/ lies three folders down
_NAME = "\0"  # stands for the sequence in a pattern, as no file name can hold it


def load_results(folder: Path, sequences: list[Sequence], style: ResultFormat) -> list[Result]:
    """A result for every sequence, row for row with its annotation, or one error naming all."""
    folder, pattern, paths = _find(folder, sequences)

    def load(sequence: Sequence) -> Result:
        if sequence.name not in paths:
            raise InputError(
                f"{folder / pattern.replace(_NAME, sequence.name)} is missing; "
                "track that sequence too, or choose sequences with --only"
            )
        return load_result(paths[sequence.name], sequence, style)

    return each_or_all_errors(load, sequences, "results")


def load_result(path: Path, sequence: Sequence, style: ResultFormat) -> Result:
    frames = len(sequence.boxes)
    boxes, scores = read_result(path, frames, style)
    extra, start = len(boxes) - frames, 0
    # A spreadsheet may add empty rows at the end.
    may_cut = np.isnan(boxes[frames + sequence.rows_after :]).all()
    if extra == sequence.rows_before > 0:
        start = extra
        logging.getLogger(__name__).warning(
            "%s starts %d frames before the protocol does; those rows are left out", path, extra
        )
    elif extra < 0 or not (may_cut or style.cuts_long_results):
        raise InputError(f"{path} has {len(boxes)} rows, not {frames}; give one row a frame")
    rows = slice(start, start + frames)
    return Result(boxes[rows], None if scores is None else scores[rows])


def _find(root: Path, sequences: list[Sequence]) -> tuple[Path, str, dict[str, Path]]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; name one tracker's results")
    names = {name.casefold(): s.name for s in sequences for name in (*s.aliases, s.name)}
    names |= {s.name: s.name for s in sequences}
    level = [root]
    for _ in range(_SEARCH_DEPTH):
        found = [(f, *match) for f in level for match in _patterns(f, names).items()]
        if found:
            return _one_tracker(found)
        level = [child for folder in level for child in subfolders(folder)]
    raise InputError(
        f"{root} holds no result for {sequences[0].name} or any other sequence; "
        "name one tracker's folder for this benchmark"
    )


def _one_tracker(
    found: list[tuple[Path, str, dict[str, Path]]],
) -> tuple[Path, str, dict[str, Path]]:
    """The pattern that covers most sequences. A tracker's .txt and .mat files are not rivals."""
    folder, pattern, paths = max(found, key=lambda f: (len(f[2]), f[1].endswith(".txt")))
    for other_folder, other_pattern, other_paths in found:
        same_kind = other_pattern != pattern and other_pattern[-4:] == pattern[-4:]
        if other_folder != folder or (same_kind and len(other_paths) == len(paths)):
            first, second = (
                str(place / name.replace(_NAME, "*"))
                for place, name in ((folder, pattern), (other_folder, other_pattern))
            )
            raise InputError(f"both {first} and {second} are results; name one tracker's folder")
    return folder, pattern, paths


def _patterns(folder: Path, names: dict[str, str]) -> dict[str, dict[str, Path]]:
    """For each way of naming that occurs in the folder, the files by sequence."""
    patterns: dict[str, dict[str, Path]] = collections.defaultdict(dict)

    def offer(pattern: str, name: str, path: Path) -> None:
        if sequence := names.get(name) or names.get(name.casefold()):
            patterns[pattern][sequence] = path

    for path in entries(folder):
        stem, suffix = path.stem, path.suffix.lower()
        cuts = [index for index, letter in enumerate(stem) if letter == "_"]
        if path.is_dir():
            for inner in (f"{_NAME}_001.txt", f"{_NAME}_001.bin", "boxes.csv"):
                if (file := path / inner.replace(_NAME, path.name)).is_file():
                    offer(f"{_NAME}/{inner}", path.name, file)
        elif suffix in (".txt", ".csv"):
            offer(_NAME + suffix, stem, path)
            for cut in cuts:
                offer(f"{stem[:cut]}_{_NAME}{suffix}", stem[cut + 1 :], path)
        elif suffix == ".mat":
            for cut in cuts:
                offer(f"{_NAME}{stem[cut:]}{suffix}", stem[:cut], path)
    return patterns
