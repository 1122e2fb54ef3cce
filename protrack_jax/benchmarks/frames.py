"""A sequence's frames as image files: listed, never named by formula, and paired by position."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from protrack_jax import errors
from protrack_jax.benchmarks.folders import require
from protrack_jax.errors import InputError
from protrack_jax.io.frames import Frames, check_pairing, from_files


def file_frames(
    sequence: Path,
    folders: Mapping[str, str],
    rows: int | None,
    *,
    first_number: int | None = None,
    skip: int = 0,
    spare: int = 0,
) -> Frames:
    """The images of each modality, one for each of the annotation's `rows`.

    Args:
        folders: each modality's folder under `sequence`.
        rows: None where only the first frame is annotated, and every image counts.
        first_number: if a folder may hold more images than rows, the number of row 1's image.
        skip: rows at the start that the protocol leaves out.
        spare: how many images may follow the last row's.
    """
    from protrack_jax.io.images import frame_names, image_names

    paths, counted = {}, "annotation rows"
    # Without rows to count them by, only their numbers show that an image is missing.
    list_images = frame_names if rows is None else image_names
    for modality, name in folders.items():
        folder = require(sequence, name)
        images = list_images(folder)
        errors.check_length(str(folder), len(images))
        if rows is None:
            rows, counted = len(images), f"images in {folder}"
        if first_number is not None and len(images) != rows:
            images = _numbered(folder, images, range(first_number, first_number + rows))
        if not rows <= len(images) <= rows + spare:
            raise InputError(
                f"{folder} has {len(images)} images for {rows} {counted}; "
                "restore what is missing, so that there is one of each a frame"
            )
        paths[modality] = [f"{folder}{os.sep}{name}" for name in images[skip:rows]]
    check_pairing(paths, may_start_apart=True)  # some number each modality by itself
    return from_files(paths)


def _numbered(folder: Path, images: list[str], wanted: range) -> list[str]:
    by_number = {int(found[-1]): name for name in images if (found := re.findall(r"\d+", name))}
    if missing := [number for number in wanted if number not in by_number]:
        raise InputError(
            f"{folder} lacks image {missing[0]}, and the annotation covers images {wanted[0]} "
            f"to {wanted[-1]}; restore it from the download"
        )
    return [by_number[number] for number in wanted]
