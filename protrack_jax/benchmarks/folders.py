"""Find splits, sequences and attributes in a download, however it was unpacked."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from protrack_jax.benchmarks.description import Download, NoSuchSplit
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.errors import InputError
from protrack_jax.io import box_files

_WRAPPER_DEPTH = 2  # an archive adds a folder, and so does a split


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in order, without the files that operating systems add."""
    try:
        return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; check the path") from None


def subfolders(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_dir()]


def find(folder: Path, *names: str) -> Path | None:
    """The first of `names` that the folder holds, in any letter case."""
    for name in names:
        if (folder / name).exists():
            return folder / name
    present = {path.name.casefold(): path for path in entries(folder)} if folder.is_dir() else {}
    return next((present[n.casefold()] for n in names if n.casefold() in present), None)


def require(folder: Path, *names: str) -> Path:
    if (path := find(folder, *names)) is None:
        raise InputError(f"{folder / names[0]} is missing; restore it from the download")
    return path


def read_annotation(path: Path, frames: int | None = None) -> np.ndarray:
    boxes = box_files.read_boxes(path)
    if not len(boxes):
        raise InputError(f"{path} holds no box; give one x,y,w,h row a frame")
    if np.isinf(boxes).any():
        raise InputError(f"{path} holds an infinite number; write nan where there is no box")
    if frames not in (None, len(boxes)):
        raise InputError(f"{path} has {len(boxes)} rows, not {frames}; give one row a frame")
    return boxes


def read_list(path: Path) -> list[str]:
    if not (names := box_files.read_names(path)):
        raise InputError(f"{path} names no sequence; restore it from the download")
    return names


def sequence_folders(
    download: Download, markers: tuple[str, ...], lists: tuple[str, ...] = (), strict: bool = True
) -> dict[str, Path]:
    """The split's sequences: the folders that hold any of `markers`.

    If one of the files `lists` lies beside or above them, it chooses among them. A listed
    sequence that is not there fails when it is read; unless `strict`, the list is ignored instead.
    """
    home, folders = _split_folder(download, markers, lists)
    listing = _find_above(home, download.root, lists)
    if listing is None:
        return folders
    any_case = {name.casefold(): path for name, path in folders.items()}
    names = read_list(listing)
    listed = {name: folders.get(name) or any_case.get(name.casefold()) for name in names}
    missing = [name for name, path in listed.items() if path is None]
    if missing and not strict:
        logging.getLogger(__name__).warning(
            "%s names %s, which %s lacks; using the %d sequences that are there",
            *(listing, ", ".join(missing[:5]), home, len(folders)),
        )
        return folders
    return {(path.name if path else name): path or home / name for name, path in listed.items()}


def readers(folders: dict[str, Path], read: Callable[[Path], Sequence]) -> SequenceReaders:
    return {name: functools.partial(_read_listed, name, f, read) for name, f in folders.items()}


def attribute_folder(download: Download, *names: str) -> Path | None:
    """The folder that the user named, or one of the relative paths `names` in the download."""
    base = download.attributes or download.root
    nested = (base / name for name in names)
    return next((folder for folder in nested if folder.is_dir()), download.attributes)


def read_flags(path: Path, count: int) -> np.ndarray:
    flags = box_files.read_numbers(path)
    if len(flags) != count or not np.isin(flags, (0, 1)).all():
        raise InputError(f"{path} has {len(flags)} values; it needs {count}, each 0 or 1")
    return flags == 1


def read_attributes(
    folder: Path | None, sequence_names: Iterable[str], order: str
) -> tuple[str, ...] | None:
    """From `<sequence>.txt`, which holds a flag for each word of `order`."""
    path = folder and find(folder, *(f"{name}.txt" for name in sequence_names))
    if path is None:
        return None
    return tuple(itertools.compress(order.split(), read_flags(path, len(order.split()))))


def _read_listed(name: str, folder: Path, read: Callable[[Path], Sequence]) -> Sequence:
    if folder.name != name or name == ".." or not folder.is_dir():
        raise InputError(
            f"{folder} is in the split's list but is no sequence of this download; "
            "download it, or take it off the list"
        )
    return read(folder)


def _find_above(home: Path, root: Path, names: tuple[str, ...]) -> Path | None:
    places = [home, *(parent for parent in home.parents if parent.is_relative_to(root))]
    return next(filter(None, (find(place, *names) for place in places)), None)


def _split_folder(
    download: Download, markers: tuple[str, ...], lists: tuple[str, ...]
) -> tuple[Path, dict[str, Path]]:
    root, split = download.root, download.split
    homes: dict[Path, dict[str, Path]] = {}
    level = [root]
    for _ in range(_WRAPPER_DEPTH + 1):
        wrappers = []
        for folder in level:
            for child in subfolders(folder):
                if _is_sequence(child, markers):
                    homes.setdefault(folder, {})[child.name] = child
                else:
                    wrappers.append(child)
        level = wrappers

    if not homes and _is_sequence(root, markers) and split == download.unnamed_split:
        return root, {root.resolve().name: root.resolve()}

    def split_of(home: Path) -> str | None:
        path = str(home.relative_to(root) if home != root else root.resolve().name).lower()
        named = [name for name in download.splits if name in path]
        return named[0] if len(named) == 1 else None

    # All splits may share one folder, and be told apart by their lists alone.
    own_lists = tuple(name for name in lists if split in name.lower())
    fitting = [home for home in homes if split_of(home) == split] or [
        home
        for home in homes
        if (split_of(home) is None and split == download.unnamed_split)
        or (len(homes) == 1 and split_of(home) is None and _find_above(home, root, own_lists))
    ]
    if not fitting:
        raise NoSuchSplit(
            f"{root} holds no {split} sequences; name the folder whose subfolders each have "
            f"{markers[0].format('<sequence>')}"
        )
    if len(fitting) > 1 and root not in fitting:
        raise InputError(f"both {fitting[0]} and {fitting[1]} hold sequences; name one of them")
    return fitting[0], homes[fitting[0]]


def _is_sequence(folder: Path, markers: tuple[str, ...]) -> bool:
    return find(folder, *(marker.format(folder.name) for marker in markers)) is not None
