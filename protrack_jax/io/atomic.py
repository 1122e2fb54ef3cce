"""Files that are whole or absent, whenever the program is killed or the disk fills."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from protrack_jax.errors import InputError


def write_atomically(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with writing(path):
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path | str, *also: type[Exception]) -> Iterator[None]:
    """A full disk's error names no file by itself. `also` are the types that a library gives it."""
    failures: tuple[type[Exception], ...] = (OSError, *also)
    try:
        yield
    except InputError:
        raise
    except failures as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise OSError(
            f"cannot write {path} ({cause}); "
            "check the free space and the permissions, and run the same command again"
        ) from error
