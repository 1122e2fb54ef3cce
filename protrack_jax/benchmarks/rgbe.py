"""VisEvent: colour + event images."""

import functools
from pathlib import Path

import numpy as np

from protrack_jax.benchmarks import folders, protocols
from protrack_jax.benchmarks.description import Benchmark, Download, NoSuchSplit
from protrack_jax.benchmarks.frames import file_frames
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.errors import InputError

_IMAGES = {"color": "vis_imgs", "event": "event_imgs"}
_ATTRIBUTES = "CM ROT DEF FOC LI OV POC VC SV BC MB ARC FM NMO IV OE BOM"


def _layout(download: Download) -> SequenceReaders:
    attributes = folders.attribute_folder(download, "annos/att", "att")
    toolkit = [
        path for path in (download.root, download.root / "annos") if (path / "gt_rect").is_dir()
    ]
    try:
        markers = ("groundtruth.txt", "absent_label.txt", "vis_imgs")
        found = folders.sequence_folders(download, markers, (f"{download.split}list.txt",))
    except NoSuchSplit:
        if not toolkit or download.split != "test":
            raise
        return {
            path.stem: functools.partial(_read_toolkit, attributes, path)
            for path in folders.entries(toolkit[0] / "gt_rect")
            if path.suffix.lower() == ".txt"
        }
    return folders.readers(found, functools.partial(_read_download, attributes))


def _read_download(attributes: Path | None, folder: Path) -> Sequence:
    boxes = folders.read_annotation(folders.require(folder, "groundtruth.txt"))
    # In spite of the file's name, 1 means present.
    present = folders.read_flags(folders.require(folder, "absent_label.txt"), len(boxes))
    return _from_first_sight(folder, boxes, ~present, attributes)


def _read_toolkit(attributes: Path | None, path: Path) -> Sequence:
    """The scoring toolkit's copy has no images, and there 1 means absent."""
    boxes, annos = folders.read_annotation(path), path.parents[1]
    absent = folders.read_flags(folders.require(annos / "absent", path.name), len(boxes))
    return _from_first_sight(annos / path.stem, boxes, absent, attributes)


def _from_first_sight(
    folder: Path, boxes: np.ndarray, absent: np.ndarray, attributes: Path | None
) -> Sequence:
    """Tracking and scoring both start where the target is first present."""
    seen = ~absent & (boxes[:, 2:] > 0).all(axis=1)
    if not seen.any():
        raise InputError(f"{folder}: the target is absent in every frame; check its absence flags")
    start = int(seen.argmax())
    return Sequence(
        folder.name,
        boxes[start:],
        functools.partial(file_frames, folder, _IMAGES, len(boxes), skip=start),
        absent=absent[start:],
        attributes=folders.read_attributes(attributes, [folder.name], _ATTRIBUTES),
        rows_before=start,
    )


VISEVENT = Benchmark(
    "visevent", "VisEvent", _layout, {"test": 320, "train": 500}, protocols.VISEVENT, ("event",)
)
