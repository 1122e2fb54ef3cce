"""GOT-10k, LaSOT, TrackingNet and COCO: the colour datasets that STARK is trained on."""

import functools
import json
import math
from pathlib import Path

import numpy as np

from protrack_jax.benchmarks import folders, protocols
from protrack_jax.benchmarks.description import Benchmark, Download, NoSuchSplit
from protrack_jax.benchmarks.frames import file_frames
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.errors import InputError
from protrack_jax.io import box_files
from protrack_jax.io.frames import from_files


def _got10k(download: Download) -> SequenceReaders:
    # Not through `sequence_folders`: the test split beside these has no labels to train on.
    root, split = download.root, download.split
    own = root.name if root.name in download.splits else download.unnamed_split
    home = _find_below(root, split) or (root if split == own else None)
    found = _holding("groundtruth.txt", folders.subfolders(home)) if home else {}
    if not found:
        raise NoSuchSplit(
            f"{root} has no {split}/<sequence>/groundtruth.txt; name GOT-10k's folder"
        )
    return folders.readers(found, _read_got10k)


def _read_got10k(folder: Path) -> Sequence:
    boxes = folders.read_annotation(folders.require(folder, "groundtruth.txt"))
    absent = folders.read_flags(folders.require(folder, "absence.label"), len(boxes))
    cover = box_files.read_numbers(cover_path := folders.require(folder, "cover.label"))
    if len(cover) != len(boxes):
        raise InputError(f"{cover_path} has {len(cover)} values; it needs {len(boxes)}")
    frames = functools.partial(file_frames, folder, {"color": "."}, len(boxes))
    return Sequence(folder.name, boxes, frames, absent | (cover == 0))


def _lasot(download: Download) -> SequenceReaders:
    """Sequences lie in a folder a category, or all in one. Only a list tells the splits apart."""
    root, split = download.root, download.split
    found: dict[str, Path] = {}
    level = [root]
    for _ in range(3):
        level = [child for parent in level for child in folders.subfolders(parent)]
        found |= _holding("groundtruth.txt", level)
        level = [folder for folder in level if found.get(folder.name) != folder]
    if not found:
        raise NoSuchSplit(
            f"{root} has no <category>/<sequence>/groundtruth.txt; name LaSOT's folder"
        )
    if listing := _find_below(root, f"{split}ing_set.txt"):
        chosen = set(folders.read_list(listing))
    elif listing := _find_below(root, "t*ing_set.txt"):  # the other split's
        chosen = found.keys() - folders.read_list(listing)
    else:
        raise InputError(
            f"{root} has neither training_set.txt nor testing_set.txt, which tell the splits "
            "apart; get one from LaSOT's download page"
        )
    if not chosen & found.keys():
        raise NoSuchSplit(f"by {listing}, {root} holds no {split} sequence; download some")
    return folders.readers({n: folder for n, folder in found.items() if n in chosen}, _read_lasot)


def _read_lasot(folder: Path) -> Sequence:
    boxes = folders.read_annotation(folders.require(folder, "groundtruth.txt"))
    hidden, gone = (
        folders.read_flags(folders.require(folder, name), len(boxes))
        for name in ("full_occlusion.txt", "out_of_view.txt")
    )
    frames = functools.partial(file_frames, folder, {"color": "img"}, len(boxes))
    return Sequence(folder.name, boxes, frames, hidden | gone)


def _trackingnet(download: Download) -> SequenceReaders:
    """Whichever of the twelve chunks are there."""
    root = download.root
    near = [root, *(path for f in folders.subfolders(root) for path in (f, *folders.subfolders(f)))]
    chunks = [f for f in near if f.resolve().name.upper().startswith("TRAIN_")]
    readers = {
        path.stem: functools.partial(_read_trackingnet, chunk, path)
        for chunk in chunks
        for path in folders.entries(folders.require(chunk, "anno"))
        if path.suffix.lower() == ".txt"
    }
    if not readers:
        raise NoSuchSplit(f"{root} has no TRAIN_<n>/anno/*.txt; name TrackingNet's folder")
    return readers


def _read_trackingnet(chunk: Path, annotation: Path) -> Sequence:
    boxes, name = folders.read_annotation(annotation), annotation.stem
    if (videos := folders.find(chunk, "frames")) is None:
        raise InputError(
            f"{chunk / 'frames'} is missing; unpack each zips/<name>.zip to frames/<name>"
        )
    frames = functools.partial(file_frames, videos, {"color": name}, len(boxes), first_number=0)
    return Sequence(name, boxes, frames, first_image=0)


def _coco(download: Download) -> SequenceReaders:
    """Each image is a sequence of one frame, with all its objects but the crowds."""
    root, part = download.root, f"{download.split}2017"
    path = _find_below(root, f"instances_{part}.json")
    if path is None:
        raise NoSuchSplit(f"{root} has no annotations/instances_{part}.json; name COCO's folder")
    if (images := _find_below(root, part)) is None:
        raise NoSuchSplit(f"{root} has no folder {part}; unpack {part}.zip there")
    objects: dict[str, list[list[float]]] = {}
    try:
        # Dropping the outlines as they are parsed saves gigabytes.
        listed = json.loads(path.read_bytes(), object_hook=lambda d: d | {"segmentation": None})
        files = {image["id"]: Path(image["file_name"]).name for image in listed["images"]}
        for item in listed["annotations"]:
            x, y, width, height = map(float, item["bbox"])
            usable = min(width, height) >= 1 and math.isfinite(x + y + width + height)
            if usable and not int(item.get("iscrowd") or 0):
                objects.setdefault(files[item["image_id"]], []).append([x, y, width, height])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not COCO's instances file ({error!r}); restore it") from None
    return {
        Path(file).stem: functools.partial(_read_coco, images / file, np.array(boxes))
        for file, boxes in sorted(objects.items())
    }


def _read_coco(image: Path, objects: np.ndarray) -> Sequence:
    frames = functools.partial(from_files, {"color": [str(image)]})
    return Sequence(image.stem, objects[:1], frames, objects=objects)


def _holding(file: str, candidates: list[Path]) -> dict[str, Path]:
    return {folder.name: folder for folder in candidates if (folder / file).is_file()}


def _find_below(root: Path, name: str) -> Path | None:
    """In the folder, or in the one or two that archives add."""
    found = (path for depth in range(3) for path in sorted(root.glob("*/" * depth + name)))
    return next((path for path in found if "__MACOSX" not in path.parts), None)


# They are scored as `clips` are, which is not by their own official rules.
BENCHMARKS = (
    Benchmark("got10k", "GOT-10k", _got10k, {"train": 9335, "val": 180}, protocols.CLIPS),
    Benchmark("lasot", "LaSOT", _lasot, {"train": 1120, "test": 280}, protocols.CLIPS),
    Benchmark("trackingnet", "TrackingNet", _trackingnet, {"train": 30132}, protocols.CLIPS),
    Benchmark("coco", "COCO 2017", _coco, {"train": None, "val": None}, protocols.CLIPS),
)
