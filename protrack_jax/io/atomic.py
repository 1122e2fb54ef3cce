"""Files that are whole or absent, whenever the program is killed or the disk fills."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from protrack_jax.errors import InputError


def write_atomically(path: Path, content: bytes | str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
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


@contextlib.contextmanager
def on_first_interrupt(instead: Callable[[], object]) -> Iterator[None]:
    """Call this for Ctrl-C. A second one interrupts as usual."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, previous)
        instead()

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect after the block. Within a save, it would end in orbax's tracebacks."""
    asked = threading.Event()
    with on_first_interrupt(asked.set):
        yield
    if asked.is_set():
        signal.raise_signal(signal.SIGINT)
