"""LasHeR and RGBT234: colour + thermal."""

import functools
from pathlib import Path

from protrack_jax.benchmarks import folders, protocols
from protrack_jax.benchmarks.description import Benchmark, Download
from protrack_jax.benchmarks.frames import file_frames
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.io import box_files

_IMAGES = {"color": "visible", "thermal": "infrared"}
_BOX_FILES = ("init.txt", "visible.txt", "infrared.txt")
_LASHER_ATTRIBUTES = "NO PO TO HO MB LI HI AIV LR DEF BC SA CM TC FL OV FM SV ARC"
_RGBT234_ATTRIBUTES = "BC CM DEF FM HO LI LR MB NO PO SC TC"
_RGBT234_SCORED_ROWS = {"orangeman1": 920}  # of 921; published results stop a row short


def _lasher(download: Download) -> SequenceReaders:
    lists = (f"{download.split}ingsetList.txt",)
    found = folders.sequence_folders(download, (*_BOX_FILES, "visible"), lists)
    attributes = folders.attribute_folder(download, "AttriSeqsTxt", "Attributes/AttriSeqsTxt")
    return folders.readers(found, functools.partial(_read_lasher, attributes))


def _read_lasher(attributes: Path | None, folder: Path) -> Sequence:
    boxes = folders.read_annotation(folders.require(folder, *_BOX_FILES))  # the three are alike
    return Sequence(
        folder.name,
        boxes,
        functools.partial(file_frames, folder, _IMAGES, len(boxes)),
        attributes=folders.read_attributes(attributes, [folder.name], _LASHER_ATTRIBUTES),
    )


def _rgbt234(download: Download) -> SequenceReaders:
    found = folders.sequence_folders(download, (*_BOX_FILES[::-1], "visible"))
    attributes = _rgbt234_attributes(folders.attribute_folder(download, "attr_txt"))
    return folders.readers(found, functools.partial(_read_rgbt234, attributes))


def _rgbt234_attributes(folder: Path | None) -> dict[str, tuple[str, ...]]:
    """One file an attribute, with a flag for each sequence."""
    if folder is None:
        return {}
    names = box_files.read_names(folders.require(folder, "SequencesName.txt"))
    flags = {
        attribute: folders.read_flags(folders.require(folder, f"{attribute}.txt"), len(names))
        for attribute in _RGBT234_ATTRIBUTES.split()
    }
    return {n.casefold(): tuple(a for a in flags if flags[a][row]) for row, n in enumerate(names)}


def _read_rgbt234(attributes: dict[str, tuple[str, ...]], folder: Path) -> Sequence:
    # Where a copy has visible-o.txt, that is the original and visible.txt has been altered.
    visible = folders.read_annotation(
        folders.find(folder, "visible-o.txt") or folders.require(folder, "visible.txt")
    )
    infrared = folders.read_annotation(folders.require(folder, "infrared.txt"), len(visible))
    rows = min(len(visible), _RGBT234_SCORED_ROWS.get(folder.name, len(visible)))
    return Sequence(
        folder.name,
        visible[:rows],
        functools.partial(file_frames, folder, _IMAGES, rows, spare=len(visible) - rows),
        second_boxes=infrared[:rows],
        attributes=attributes.get(folder.name.casefold()),
        rows_after=len(visible) - rows,
    )


_benchmark = functools.partial(Benchmark, auxiliary=("thermal",))
BENCHMARKS = (
    _benchmark("lasher", "LasHeR", _lasher, {"test": 245, "train": 979}, protocols.LASHER),
    _benchmark("rgbt234", "RGBT234", _rgbt234, {"test": 234}, protocols.RGBT234),
)
