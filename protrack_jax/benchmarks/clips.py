"""A user's own folder: <clip>/color/, any of depth/, thermal/ and event/, and groundtruth.txt."""

import functools
from pathlib import Path

from protrack_jax.benchmarks import folders, protocols
from protrack_jax.benchmarks.description import Benchmark, Download
from protrack_jax.benchmarks.frames import file_frames
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.io.frames import AUXILIARY


def _layout(download: Download) -> SequenceReaders:
    return folders.readers(folders.sequence_folders(download, ("groundtruth.txt", "color")), _read)


def _read(folder: Path) -> Sequence:
    boxes = folders.read_annotation(folders.require(folder, "groundtruth.txt"))
    images = {"color": "color"} | {name: name for name in AUXILIARY if folders.find(folder, name)}
    rows = len(boxes) if len(boxes) > 1 else None
    frames = functools.partial(file_frames, folder, images, rows, official=False)
    return Sequence(folder.name, boxes, frames)


CLIPS = Benchmark("clips", "clips", _layout, {"test": None}, protocols.CLIPS, AUXILIARY)
