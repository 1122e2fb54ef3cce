"""AEDAT 4, iniVation's recordings: events and, from a DAVIS camera, frames on the same clock."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protrack_jax.errors import InputError
from protrack_jax.io import extras


def is_aedat(source: object) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in (".aedat4", ".aedat")


def stream(path: Path, kind: str) -> dict[str, Any] | None:
    """The id, width and height of the first "events" or "frame" stream. Stereo has two of each."""
    with _decoder(path) as decoder:
        streams = sorted(decoder.id_to_stream().items())
    return next(({"id": key, **facts} for key, facts in streams if facts["type"] == kind), None)


def packets(path: Path, kind: str) -> Iterator[Any]:
    wanted = stream(path, kind)
    with _decoder(path) as decoder:
        yield from (p[kind] for p in decoder if wanted and p["stream_id"] == wanted["id"])


@contextlib.contextmanager
def _decoder(path: Path) -> Iterator[Any]:
    with extras.decoding(path, "AEDAT 4"):
        with path.open("rb") as file:
            if older := re.match(rb"#!AER-DAT([123])", file.read(10)):
                raise InputError(
                    f"{path} is AEDAT {int(older[1])}, which protrack does not read; "
                    "convert it to AEDAT 4, as iniVation's DV does"
                )
        yield extras.load("aedat", "aedat", path).Decoder(path)
