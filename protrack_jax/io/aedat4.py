"""AEDAT 4, iniVation's recordings: events and, from a DAVIS camera, frames on the same clock."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protrack_jax.errors import InputError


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
    try:
        import aedat
    except ImportError:
        raise InputError(f"{path} needs a decoder; pip install 'protrack-jax[aedat]'") from None
    try:
        yield aedat.Decoder(path)
    except (GeneratorExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in its Rust code is no Exception
        raise InputError(
            f"{path} is damaged, cut short or not AEDAT 4 ({error}); "
            "copy it again, or stop earlier with --frames"
        ) from None
