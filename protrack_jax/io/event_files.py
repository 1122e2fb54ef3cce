"""Files of raw events, read a block at a time."""

import collections
import contextlib
import itertools
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io import aedat4, extras
from protrack_jax.io.alignment import Size
from protrack_jax.io.images import reading_arrays
from protrack_jax.io.rows import Form, open_text, parse_rows, row_blocks
from protrack_jax.io.timestamps import TIME_NAMES

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_HDF5, _PROPHESEE = (".h5", ".hdf5"), (".dat", ".raw")
_FIELDS = (TIME_NAMES, "x xs", "y ys", "p ps pol polarity polarities on")
_TEXT = Form((4,), {_FIELDS: None})
_ORDERS = ([0, 1, 2, 3], [3, 0, 1, 2], [2, 0, 1, 3])  # of columns t x y p, x y p t and x y t p
_BLOCK = 2**16
_END_BYTES = 2**13
_UNSTATED = (2048, 2048)  # a size for Prophesee's older headers, above any that they can hold


def is_event_file(path: Path) -> bool:
    """A .npy file with more axes is a stack of frames."""
    if path.suffix.lower() == ".npy":
        with reading_arrays(path):
            return np.load(path, mmap_mode="r").ndim < 3
    known = (*TEXT_SUFFIXES, *_HDF5, *_PROPHESEE, ".npz")
    return aedat4.is_aedat(path) or path.suffix.lower() in known


def counts_microseconds(path: Path) -> bool:
    """Whether its format says so."""
    return aedat4.is_aedat(path) or path.suffix.lower() in _PROPHESEE


def stated_size(path: Path) -> Size | None:
    if aedat4.is_aedat(path) and (sensor := aedat4.stream(path, "events")):
        return sensor["width"], sensor["height"]
    if path.suffix.lower() in _PROPHESEE:
        with _prophesee(path) as decoder:
            return None if decoder.dimensions == _UNSTATED else decoder.dimensions
    return None


def event_blocks(path: Path) -> Iterator[np.ndarray]:
    """[events, 4] float64 t, x, y and polarity, as stored. No block is empty."""
    order = None
    for block in _stored_blocks(path):
        order = order or _column_order(block)
        yield block if order == _ORDERS[0] else block[:, order]


def last_time(path: Path) -> float:
    """Without a pass over the file, where its format allows."""
    suffix = path.suffix.lower()
    if suffix in _HDF5:
        rows = next(_hdf5_blocks(path, only_last=True))
    elif suffix == ".npy":
        rows = _as_rows(np.load(path, mmap_mode="r")[-_BLOCK:], path)
    elif suffix in TEXT_SUFFIXES and path.stat().st_size > 2 * _END_BYTES:
        rows = _ends_of_text(path)
    else:
        [rows] = collections.deque(event_blocks(path), 1)
    return rows[:, _column_order(rows)[0]].max()


def _ends_of_text(path: Path) -> np.ndarray:
    with open_text(path) as file:
        head = file.readlines(_END_BYTES)  # for its header
    with path.open("rb") as file:
        file.seek(-_END_BYTES, 2)
        tail = file.read().decode(errors="replace").splitlines()[1:-1]  # either end may be torn
    return parse_rows(head + tail, f"the two ends of {path}", _TEXT)


def _stored_blocks(path: Path) -> Iterator[np.ndarray]:
    suffix = path.suffix.lower()
    if suffix in TEXT_SUFFIXES:
        with open_text(path) as lines:
            yield from row_blocks(lines, path, _TEXT)
    elif suffix in _HDF5:
        yield from _hdf5_blocks(path)
    elif suffix in _PROPHESEE:
        with _prophesee(path) as decoder:
            for packet in decoder:
                events = packet.get("events", ()) if suffix == ".raw" else packet
                if len(events):
                    yield np.column_stack([events[n] for n in events.dtype.names]).astype(float)
    else:
        arrays = aedat4.packets(path, "events") if aedat4.is_aedat(path) else _numpy_blocks(path)
        with reading_arrays(path):
            yield from (_as_rows(array, path) for array in arrays if len(array))


def _column_order(block: np.ndarray) -> list[int]:
    """The first under which times rise, pixels are whole and polarities have their values."""

    def fits(order: list[int]) -> bool:
        t, x, y, polarity = block[:, order].T
        rises = (np.diff(t) >= 0).all() and (order == _ORDERS[0] or t[-1] > t[0])
        are_whole = (np.floor([x, y]) == [x, y]).all()
        return bool(rises and are_whole and np.isin(polarity, (-1, 0, 1)).all())

    return next(filter(fits, _ORDERS), _ORDERS[0])


@contextlib.contextmanager
def _prophesee(path: Path) -> Iterator[Any]:
    with extras.decoding(path, "Prophesee's RAW or DAT"):
        with path.open("rb") as file:
            if file.read(1) != b"%":
                raise InputError(
                    f"{path} lacks the header of a Prophesee recording, and protrack reads no "
                    f"other {path.suffix} files; export it as images, a video or NumPy arrays"
                )
        faery = extras.load("faery.extension", "prophesee", path)
        is_raw = path.suffix.lower() == ".raw"
        decoder, version = (faery.evt.Decoder, None) if is_raw else (faery.dat.Decoder, "dat2")
        with decoder(path, _UNSTATED, version) as opened:
            yield opened


def _hdf5_blocks(path: Path, only_last: bool = False) -> Iterator[np.ndarray]:
    h5py, _ = (extras.load(module, "hdf5", path) for module in ("h5py", "hdf5plugin"))
    with extras.decoding(path, "HDF5"), h5py.File(path) as file:
        stored = file.get("events", file)
        is_table = isinstance(stored, h5py.Dataset)
        arrays = [stored] if is_table else [stored[name] for name in _field_names(stored, path)]
        _check_lengths([len(array) for array in arrays], path)
        offset = np.array([np.sum(file.get("t_offset", 0)), 0, 0, 0])
        starts = range(0, len(arrays[0]), _BLOCK)
        for start in starts[-1:] if only_last else starts:
            yield _as_rows(_joined([a[start : start + _BLOCK] for a in arrays]), path) + offset


def _numpy_blocks(path: Path) -> Iterator[np.ndarray]:
    stored = np.load(path, mmap_mode="r")
    if isinstance(stored, np.ndarray):
        for start in range(0, len(stored), _BLOCK):  # mapped anew, so that read pages are let go
            yield np.load(path, mmap_mode="r")[start : start + _BLOCK]
        return
    with stored:
        names = stored.files if len(stored.files) == 1 else _field_names(stored.files, path)
        members = [_member_blocks(stored.zip, f"{name}.npy") for name in names]
        for parts in itertools.zip_longest(*members, fillvalue=()):
            _check_lengths(list(map(len, parts)), path)
            yield _joined(parts)


def _member_blocks(archive: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    """NumPy would load the whole array."""
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(archive.open(name))
        major, _ = np.lib.format.read_magic(file)
        header = getattr(np.lib.format, f"read_array_header_{major}_0")(file)
        (length, *row), by_column, dtype = header
        files = [file]
        if by_column and row == [4]:  # each column is read by a reader of its own
            files, row = files + [stack.enter_context(archive.open(name)) for _ in range(3)], []
            for column in (1, 2, 3):
                files[column].seek(file.tell() + column * length * dtype.itemsize)
        dtype = np.dtype((dtype, tuple(row)))
        for start in range(0, length, _BLOCK):
            size = min(_BLOCK, length - start) * dtype.itemsize
            yield _joined([np.frombuffer(file.read(size), dtype) for file in files])


def _check_lengths(lengths: list[int], path: Path) -> None:
    if len(set(lengths)) > 1:
        raise InputError(f"{path}: t, x, y and p differ in length; give one each an event")


def _joined(parts: Any) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.column_stack(parts)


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
        raise InputError(
            f"{path} holds {', '.join(stored)}, a layout that protrack does not read; "
            "name the events' fields t, x, y, p"
        )
    return found
