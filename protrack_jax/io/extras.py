"""The optional libraries that read cameras' own files."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from protrack_jax.errors import InputError


def load(module: str, extra: str, source: object) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{source} needs a decoder; pip install 'protrack-jax[{extra}]'") from None


@contextlib.contextmanager
def decoding(source: object, kind: str) -> Iterator[None]:
    try:
        yield
    except GeneratorExit, InputError, KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in a library's Rust code is no Exception
        raise InputError(
            f"{source} is damaged, cut short or not {kind} ({error}); "
            "copy it again, or stop earlier with --frames"
        ) from None
