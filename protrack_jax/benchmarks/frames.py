"""A sequence's frames as image files: listed, never named by formula, and paired by position."""

import contextlib
import dataclasses
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from protrack_jax import limits
from protrack_jax.benchmarks.folders import require
from protrack_jax.errors import InputError
from protrack_jax.modalities import Images


@dataclasses.dataclass(frozen=True)
class FileFrames:
    paths: Mapping[str, list[str]]  # by modality, colour first; a Path costs more than a read

    @property
    def modalities(self) -> tuple[str, ...]:
        return tuple(self.paths)

    def __len__(self) -> int:
        return len(self.paths["color"])

    def encoded(self, index: int) -> dict[str, bytes]:
        with _as_bad_input():
            return {name: _read(paths[index]) for name, paths in self.paths.items()}

    def images(self, index: int) -> Images:
        from protrack_jax.io.images import decode_image  # brings OpenCV, which scoring does without

        return {
            name: decode_image(data, name, self.paths[name][index])
            for name, data in self.encoded(index).items()
        }

    def fingerprint(self) -> str:
        """Of the first frame's bytes and every file's size, which takes no pass over the data."""
        digest = hashlib.sha256(b"".join(self.encoded(0).values()))
        with _as_bad_input():
            sizes = {name: list(map(os.path.getsize, paths)) for name, paths in self.paths.items()}
        digest.update(repr(sizes).encode())
        return digest.hexdigest()


def file_frames(
    sequence: Path,
    folders: Mapping[str, str],
    rows: int | None,
    *,
    first_number: int | None = None,
    skip: int = 0,
    spare: int = 0,
) -> FileFrames:
    """The images of each modality, one for each of the annotation's `rows`.

    Args:
        folders: each modality's folder under `sequence`.
        rows: None where only the first frame is annotated, and every image counts.
        first_number: if a folder may hold more images than rows, the number of row 1's image.
        skip: rows at the start that the protocol leaves out.
        spare: how many images may follow the last row's.
    """
    from protrack_jax.io.images import image_names

    paths, counted = {}, "annotation rows"
    for modality, name in folders.items():
        folder = require(sequence, name)
        with _as_bad_input():
            images = image_names(folder)
        limits.check_length(str(folder), len(images))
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
    return FileFrames(paths)


@contextlib.contextmanager
def _as_bad_input() -> Iterator[None]:
    """A file that cannot be read fails its own sequence, and not the whole run."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; restore it") from None


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read()


def _numbered(folder: Path, images: list[str], wanted: range) -> list[str]:
    by_number = {int(found[-1]): name for name in images if (found := re.findall(r"\d+", name))}
    if missing := [number for number in wanted if number not in by_number]:
        raise InputError(
            f"{folder} lacks image {missing[0]}, and the annotation covers images {wanted[0]} "
            f"to {wanted[-1]}; restore it from the download"
        )
    return [by_number[number] for number in wanted]
