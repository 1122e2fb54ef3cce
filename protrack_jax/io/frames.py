"""The one way from what is stored to images, for recordings and benchmarks alike."""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash

from protrack_jax.errors import InputError

if TYPE_CHECKING:
    from protrack_jax.io.rig import Rig

AUXILIARY = ("depth", "thermal", "event")  # also the order of the prompt's weights
SENSORS = ("color", *AUXILIARY)  # the first that a recording has is its reference
DIGEST_PREFIX = "xxh3:"
Images = dict[str, np.ndarray]  # "color" as 8-bit RGB, and any of the others as H×W or RGB
Stored = bytes | np.ndarray  # an image file's content, or pixels that are decoded already


class Moment(NamedTuple):
    """What each sensor recorded at one time. It is read when asked for, on any thread."""

    names: Mapping[str, str]  # of the sensors that it has, the reference first; for messages
    fetch: Callable[[], Mapping[str, Stored]]
    rig: Rig | None = None  # a published benchmark needs none
    number: int = 0  # in a recording's reference

    def images(self) -> Images:
        from protrack_jax.io.images import decode_image  # brings OpenCV, which scoring does without

        return {
            name: decode_image(data, name, self.names[name]) if isinstance(data, bytes) else data
            for name, data in self.fetch().items()
        }


@dataclasses.dataclass(frozen=True)
class Frames:
    """Moments that can be read in any order, as a benchmark's."""

    modalities: tuple[str, ...]  # the reference first
    count: int
    moment: Callable[[int], Moment]
    known_fingerprint: Callable[[], str] | None = None  # where that spares a pass over the data
    alignment: Path | None = None  # the file, where a user's clip has one

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Moment]:
        return map(self.moment, range(self.count))

    def images(self, index: int) -> Images:
        return self.moment(index).images()

    def only(self, modalities: Sequence[str]) -> Frames:
        def moment(index: int) -> Moment:
            whole = self.moment(index)
            names = {name: text for name, text in whole.names.items() if name in modalities}
            return Moment(
                names, lambda: {n: x for n, x in whole.fetch().items() if n in modalities}
            )

        kept = tuple(name for name in self.modalities if name in modalities)
        return Frames(kept, self.count, moment, alignment=self.alignment)

    def fingerprint(self) -> str:
        """Of all the content, so it is the same for a folder and for its built dataset."""
        if self.known_fingerprint:
            return self.known_fingerprint()
        images = (data for moment in self for data in moment.fetch().values())
        aligned_by = [self.alignment.read_bytes()] if self.alignment else []
        return content_digest(itertools.chain(images, aligned_by))


def content_digest(parts: Iterable[Stored]) -> str:
    """Tells whether data is what it was, at the speed of reading it."""
    hashed = xxhash.xxh3_128()
    for part in parts:
        hashed.update(repr(getattr(part, "shape", None) or len(part)).encode())
        hashed.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).data)
    return DIGEST_PREFIX + hashed.hexdigest()


def from_files(paths: Mapping[str, Sequence[str | None]]) -> Frames:
    """`paths` by modality, as text: a `Path` costs more than a read. None is no frame."""
    count = len(next(iter(paths.values())))
    return Frames(tuple(paths), count, functools.partial(_file_moment, paths))


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except FileNotFoundError:
        raise InputError(f"the frame {path} is missing; restore it, or renumber the rest") from None
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); restore that frame") from error


def check_pairing(paths: Mapping[str, Sequence[str]], may_start_apart: bool = False) -> None:
    """Files are paired by position. Refuse that where their numbers show it to be wrong."""
    numbers = {name: list(map(file_number, files)) for name, files in paths.items() if files}
    numbers = {name: found for name, found in numbers.items() if -1 not in found}
    firsts = numbers.pop(reference := next(iter(paths)), [])
    for name, others in numbers.items() if firsts else ():
        alike = 2 * len(set(firsts) & set(others)) >= min(len(firsts), len(others))
        counted = all(abs(n[-1] - n[0]) < 1.25 * len(n) for n in (firsts, others))
        # One camera may count from 0 and the other from 1.
        free = may_start_apart or not alike or {firsts[0], others[0]} == {0, 1}
        offset = firsts[0] - others[0] if free else 0
        for place, (one, other) in enumerate(zip(firsts, others, strict=False)):
            if one - other != offset and (alike or counted):
                raise InputError(
                    f"{paths[reference][place]} would be paired with {paths[name][place]}, as the "
                    "folders lack different frames; restore those, or remove them from both"
                )


def file_number(path: str) -> int:
    digits = "".join(re.findall(r"\d", os.path.basename(path).rpartition(".")[0]))  # noqa: PTH119
    return int(digits or -1)


def _file_moment(paths: Mapping[str, Sequence[str | None]], index: int) -> Moment:
    names = {modality: path for modality, files in paths.items() if (path := files[index])}
    return Moment(names, lambda: {modality: read_file(path) for modality, path in names.items()})
