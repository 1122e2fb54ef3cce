"""OTB, TC128 and UAV20L: colour alone, with MATLAB's 1-based boxes."""

import functools
import re
from pathlib import Path

from protrack_jax.benchmarks import folders, protocols
from protrack_jax.benchmarks.description import Benchmark, Download, NoSuchSplit
from protrack_jax.benchmarks.frames import file_frames
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.errors import InputError
from protrack_jax.io import box_files

_IMAGES = {"color": "img"}
_OTB_ATTRIBUTES = "IV OPR SV OCC DEF MB FM IPR OV BC LR"
_UAV_ATTRIBUTES = "SV ARC LR FM FOC POC OV BC IV VC CM SOB"
_OTB_FIRST_IMAGE = {"david": 300, "blurcar1": 247, "blurcar3": 3, "blurcar4": 18}
_OTB_SCORED_ROWS = {"tiger1": 349}  # the last of 354: the protocol starts at frame 6
_OTB_TARGETS = {"jogging": (1, 2), "skating2": (1, 2), "human4": (2,)}
_OTB2013_VIDEOS = """
    basketball bolt boy car4 cardark carscale coke couple crossing david david2 david3 deer dog1
    doll dudek faceocc1 faceocc2 fish fleetface football football1 freeman1 freeman3 freeman4 girl
    ironman jogging jumping lemming liquor matrix mhyang motorrolling mountainbike shaking singer1
    singer2 skating1 skiing soccer subway suv sylvester tiger1 tiger2 trellis walking walking2 woman
"""


def _otb(download: Download, videos: str | None = None) -> SequenceReaders:
    markers = ("groundtruth_rect.txt", "groundtruth_rect.2.txt", "img")
    attributes = folders.attribute_folder(download, "anno/att", "att")
    readers = {}
    for video, folder in folders.sequence_folders(download, markers).items():
        if videos is None or video.lower() in videos.split():
            numbered = not folders.find(folder, markers[0])
            for target in _OTB_TARGETS.get(video.lower(), (0,)) if numbered else (0,):
                name = f"{video}-{target}" if target else video
                readers[name] = functools.partial(_read_otb, attributes, folder, name, target)
    if not readers:
        raise NoSuchSplit(f"{download.root} holds none of OTB2013's sequences; try otb2015")
    return readers


def _read_otb(attributes: Path | None, folder: Path, name: str, target: int) -> Sequence:
    """`target` counts from 1 in a video with several, and is 0 otherwise."""
    video = folder.name.lower()
    file = f"groundtruth_rect.{target}.txt" if target else "groundtruth_rect.txt"
    boxes = folders.read_annotation(folders.require(folder, file))
    first = _OTB_FIRST_IMAGE.get(video, 1)
    skip = max(len(boxes) - _OTB_SCORED_ROWS.get(video, len(boxes)), 0)
    aliases = [f"{folder.name}{mark}{target}" for mark in "._"] if target else []
    aliases += [folder.name] * (len(_OTB_TARGETS.get(video, ())) == 1)
    return Sequence(
        name,
        boxes[skip:],
        functools.partial(file_frames, folder, _IMAGES, len(boxes), first_number=first, skip=skip),
        attributes=folders.read_attributes(attributes, [name, *aliases], _OTB_ATTRIBUTES),
        aliases=tuple(aliases),
        first_image=first + skip,
        rows_before=skip,
    )


def _tc128(download: Download) -> SequenceReaders:
    return folders.readers(folders.sequence_folders(download, ("{}_gt.txt", "img")), _read_tc128)


def _read_tc128(folder: Path) -> Sequence:
    span_path = folders.require(folder, f"{folder.name}_frames.txt")
    span = box_files.read_numbers(span_path)
    if len(span) != 2 or not 0 <= span[0] <= span[1] < 2**31:
        raise InputError(f"{span_path} is not the first and last image's numbers; restore it")
    first, rows = int(span[0]), int(span[1] - span[0]) + 1
    listed = folders.find(folder, f"{folder.name}_att.txt")
    text = box_files.read_text(listed).upper() if listed else ""
    return Sequence(
        folder.name,
        folders.read_annotation(folders.require(folder, f"{folder.name}_gt.txt"), rows),
        functools.partial(file_frames, folder, _IMAGES, rows, first_number=first),
        attributes=tuple(re.findall(r"\w+", text)) if listed else None,
        first_image=first,
    )


def _uav20l(download: Download) -> SequenceReaders:
    roots = (download.root, *folders.subfolders(download.root))
    root = next((root for root in roots if (root / "anno/UAV20L").is_dir()), None)
    paths = folders.entries(root / "anno/UAV20L") if root else []
    if root is None or not (paths := [path for path in paths if path.suffix.lower() == ".txt"]):
        raise NoSuchSplit(f"{download.root} has no anno/UAV20L/*.txt; name the UAV123 folder")
    attributes = folders.attribute_folder(download._replace(root=root), "anno/UAV20L/att", "att")
    return {path.stem: functools.partial(_read_uav20l, attributes, root, path) for path in paths}


def _read_uav20l(attributes: Path | None, root: Path, path: Path) -> Sequence:
    boxes, images = folders.read_annotation(path), root / "data_seq/UAV123"
    return Sequence(
        path.stem,
        boxes,
        functools.partial(file_frames, images, {"color": path.stem}, len(boxes), first_number=1),
        attributes=folders.read_attributes(attributes, [path.stem], _UAV_ATTRIBUTES),
    )


_benchmark = functools.partial(Benchmark, protocol=protocols.OTB, origin=1)
BENCHMARKS = (
    _benchmark("otb2013", "OTB2013", functools.partial(_otb, videos=_OTB2013_VIDEOS), {"test": 51}),
    _benchmark("otb2015", "OTB2015", _otb, {"test": 100}),
    _benchmark("tc128", "TC128", _tc128, {"test": 129}),
    _benchmark("uav20l", "UAV20L", _uav20l, {"test": 20}),
)
