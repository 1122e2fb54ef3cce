"""A user's own folder: in each <clip>/, groundtruth.txt and a folder for each sensor."""

import dataclasses
import functools
import os
from pathlib import Path

from protrack_jax import errors
from protrack_jax.benchmarks import folders, protocols
from protrack_jax.benchmarks.description import Benchmark, Download
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.errors import InputError
from protrack_jax.io import pairing
from protrack_jax.io.channel import Channel
from protrack_jax.io.frames import AUXILIARY, SENSORS, Frames, from_files


def _layout(download: Download) -> SequenceReaders:
    return folders.readers(folders.sequence_folders(download, ("groundtruth.txt", "color")), _read)


def _read(folder: Path) -> Sequence:
    boxes = folders.read_annotation(folders.require(folder, "groundtruth.txt"))
    rows = len(boxes) if len(boxes) > 1 else None
    return Sequence(folder.name, boxes, functools.partial(_frames, folder, rows))


def _frames(clip: Path, rows: int | None) -> Frames:
    """Paired as `protrack track` pairs them. With `rows`, each of the reference's has a box."""
    from protrack_jax.io.images import frame_names, image_names
    from protrack_jax.io.sources import open_files

    found = {name: folder for name in SENSORS if (folder := folders.find(clip, name))}
    channels: dict[str, Channel] = {}
    for name, folder in (found or {"color": folders.require(clip, "color")}).items():
        # Without rows to count them by, only their numbers show that an image is missing.
        images = (image_names if rows else frame_names)(folder)
        errors.check_length(str(folder), len(images))
        if not channels and rows not in (None, len(images)):
            raise InputError(
                f"{folder} has {len(images)} images for {rows} annotation rows; "
                "restore what is missing, so that there is one of each a frame"
            )
        channels[name] = open_files(str(folder), [f"{folder}{os.sep}{n}" for n in images])
    reference, partners = pairing.pair(channels)
    times = [read.time for read in filter(None, reference.reads())]
    paths: dict[str, list[str | None]] = {next(iter(channels)): list(reference.paths)}
    for name, make in partners.items():
        paths[name] = [
            read.file if read else None
            for read in map(make(), range(len(times)), times, strict=True)
        ]
    return dataclasses.replace(from_files(paths), alignment=folders.find(clip, "alignment.json"))


CLIPS = Benchmark(
    "clips", "clips", _layout, {"test": None}, protocols.CLIPS, AUXILIARY, is_published=False
)
