"""CDTB and DepthTrack: colour + depth, in the VOT toolkit's layout."""

import functools
import logging
from pathlib import Path

import numpy as np

from protrack_jax.benchmarks import folders, protocols
from protrack_jax.benchmarks.description import Benchmark, Download
from protrack_jax.benchmarks.frames import file_frames
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.errors import InputError
from protrack_jax.io import box_files

_IMAGES = {"color": "color", "depth": "depth"}
_PARTLY_ANNOTATED = ("toy07_indoor_320",)


def _layout(download: Download, depthtrack: bool) -> SequenceReaders:
    # DepthTrack's published list names a sequence that some copies hold under another name.
    found = folders.sequence_folders(
        download, ("groundtruth.txt", "color"), ("list.txt",), strict=not depthtrack
    )
    return folders.readers(found, functools.partial(_read, depthtrack=depthtrack))


def _read(folder: Path, depthtrack: bool) -> Sequence:
    boxes = folders.read_annotation(folders.require(folder, "groundtruth.txt"))
    if depthtrack:  # it also writes absence as x,y,-1,-1 and x,y,0,0
        boxes[(boxes[:, 2:] <= 0).any(axis=1)] = np.nan
    tags = {
        path.stem: _read_tag(path, len(boxes))
        for path in folders.entries(folder)
        if path.suffix.lower() == ".tag"
    }
    first_number = 1 if folder.name in _PARTLY_ANNOTATED else None
    return Sequence(
        folder.name,
        boxes,
        functools.partial(file_frames, folder, _IMAGES, len(boxes), first_number=first_number),
        attributes=tuple(name for name, flags in tags.items() if flags.any()) if tags else None,
        tags=tags,
        size=_stated_size(folder) or _image_size(folder) or _published_size(folder, depthtrack),
    )


def _read_tag(path: Path, frames: int) -> np.ndarray:
    flags = box_files.read_values(path, frames)[:frames]
    if not np.isin(flags, (0, 1)).all():
        raise InputError(f"{path} holds values other than 0 and 1; give one of them a frame")
    return np.pad(flags == 1, (0, frames - len(flags)))


def _stated_size(folder: Path) -> tuple[int, int] | None:
    path = folders.find(folder, "sequence")
    pairs = (line.partition("=") for line in (box_files.read_names(path) if path else ()))
    stated = {key.strip().lower(): value.strip() for key, _, value in pairs}
    if not {"width", "height"} <= set(stated):
        return None
    if not (stated["width"].isdecimal() and stated["height"].isdecimal()):
        raise InputError(f"{path}: width or height is not a whole number; correct or delete them")
    return int(stated["width"]), int(stated["height"])


def _image_size(folder: Path) -> tuple[int, int] | None:
    import PIL.Image  # reads the header alone

    images = folders.find(folder, "color")
    for path in folders.entries(images) if images else ():
        try:
            with PIL.Image.open(path) as image:
                return image.size
        except OSError:
            continue
    return None


def _published_size(folder: Path, depthtrack: bool) -> tuple[int, int] | None:
    if depthtrack:
        return 640, 320 if folder.name.endswith("_320") else 360
    logging.getLogger(__name__).warning(
        "%s has no images, and no width and height in its `sequence` file; "
        "overlaps there are not clipped to the right and bottom edges",
        folder,
    )
    return None


_cdtb, _depthtrack = (functools.partial(_layout, depthtrack=which) for which in (False, True))
_benchmark = functools.partial(Benchmark, protocol=protocols.VOT_LONG_TERM, auxiliary=("depth",))
BENCHMARKS = (
    _benchmark("cdtb", "CDTB", _cdtb, {"test": 80}),
    _benchmark("depthtrack", "DepthTrack", _depthtrack, {"test": 50, "train": 152}),
)
