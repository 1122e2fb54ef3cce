"""Files of raw events, read a block at a time, and files of frame times."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io import aedat4
from protrack_jax.io.images import IMAGE_SUFFIXES, reading_arrays
from protrack_jax.io.rows import Form, open_text, parse_rows, row_blocks, tokens

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_TIME = "t ts time times timestamp timestamps"
_FIELDS = (_TIME, "x xs", "y ys", "p ps pol polarity polarities on")
_IMAGE_NAME = re.compile(rf"[^\s,;|]+(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})\b", re.I)
_BLOCK = 2**16


def is_event_file(path: Path) -> bool:
    """A .npy file with more axes is a stack of frames."""
    if path.suffix.lower() == ".npy":
        with reading_arrays(path):
            return np.load(path, mmap_mode="r").ndim < 3
    return aedat4.is_aedat(path) or path.suffix.lower() in (*TEXT_SUFFIXES, ".npz")


def event_blocks(path: Path) -> Iterator[np.ndarray]:
    """[events, 4] float64 t, x, y and polarity, as stored. No block is empty."""
    if path.suffix.lower() in TEXT_SUFFIXES:
        with open_text(path) as lines:
            yield from row_blocks(lines, path, Form((4,), {_FIELDS: None}))
        return
    arrays = aedat4.packets(path, "events") if aedat4.is_aedat(path) else _numpy_blocks(path)
    with reading_arrays(path):
        yield from (_as_rows(array, path) for array in arrays if len(array))


def read_times(path: Path) -> np.ndarray:
    """One time a frame. An image's name beside it is passed over."""
    if path.suffix.lower() == ".npy":
        with reading_arrays(path):
            return np.load(path).astype(np.float64)
    with open_text(path) as file:
        lines = [_IMAGE_NAME.sub('""', line) for line in file]
    form = Form((1,), {(_TIME,): None}, empty=r'\s*[,;|"][\s,;|"]*')
    while lines and not tokens(lines[-1]):
        lines.pop()
    times = parse_rows(lines, path, form)[:, 0]
    if len(times) > 2 and np.isfinite(times).all():
        # A blank line only spaces the rows, unless the times leave room for a frame there.
        spaced = parse_rows(lines, path, form._replace(empty=r'[\s,;|"]*'))[:, 0]
        spacing, gaps = np.diff(np.flatnonzero(~np.isnan(spaced))), np.diff(times)
        if (missing := (spacing > spacing.min()) & (gaps > 1.5 * np.median(gaps))).any():
            raise InputError(f"{path}: frame {missing.argmax() + 1} has no time; give it one")
    return times


def _numpy_blocks(path: Path) -> Iterator[np.ndarray]:
    stored = np.load(path, mmap_mode="r")
    if isinstance(stored, np.ndarray):
        for start in range(0, len(stored), _BLOCK):  # mapped anew, so that read pages are let go
            yield np.load(path, mmap_mode="r")[start : start + _BLOCK]
        return
    with stored:
        names = stored.files if len(stored.files) == 1 else _field_names(stored.files, path)
        arrays: list[Any] = [stored[name] for name in names]
    if len({len(array) for array in arrays}) > 1:
        raise InputError(f"{path}: {', '.join(names)} differ in length; give one each an event")
    for start in range(0, len(arrays[0]), _BLOCK):
        parts = [array[start : start + _BLOCK] for array in arrays]
        yield parts[0] if len(parts) == 1 else np.column_stack(parts)


def _as_rows(array: np.ndarray, path: Path) -> np.ndarray:
    if array.dtype.names:
        array = np.column_stack([array[name] for name in _field_names(array.dtype.names, path)])
    if array.shape[1:] != (4,):
        raise InputError(f"{path} holds no rows of t, x, y, p; save events as an N×4 array")
    return array.astype(np.float64)


def _field_names(stored: Collection[str], path: Path) -> list[str]:
    found = [
        next((name for name in stored if name.lower() in known.split()), "") for known in _FIELDS
    ]
    if not all(found):
        raise InputError(f"{path} holds {', '.join(stored)}; name the events' fields t, x, y, p")
    return found
