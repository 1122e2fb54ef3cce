"""What every command line shares: its parser, and how it ends."""

import argparse
import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from protrack_jax.errors import InputError


class Parser(argparse.ArgumentParser):
    """Refuses a flag that is given two values, where argparse would keep only the last."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.register("action", None, _Once)


class _Once(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if vars(parser).setdefault("given", {}).setdefault(self.dest, value) != value:
            raise InputError(f"{flag} is given twice; it takes one value")
        setattr(namespace, self.dest, value)


def run_command(
    parser: Parser, argv: Sequence[str] | None, run: Callable[[argparse.Namespace], int | None]
) -> int:
    """Turn what the user can mend into one message and an exit status."""
    gc.set_threshold(100_000)  # importing and tracing make many objects, and free few
    atexit.register(gc.freeze)  # a last collection of them would take 0.4 s
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack λ, or a user's names
        sys.stdout.reconfigure(errors="backslashreplace")
    # A decoder would add its own lines to ours, and FFmpeg's may show an address's password.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    warnings.filterwarnings("ignore", module="PIL")
    try:
        words = _join_negative_values(sys.argv[1:] if argv is None else argv)
        return run(parser.parse_args(words)) or 0
    except (InputError, OSError) as error:
        print(f"protrack: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("protrack: interrupted", file=sys.stderr)
        return 130


def _join_negative_values(words: Sequence[str]) -> list[str]:
    """argparse would take the value in `--box -4,10,20,20` for a flag."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--\w+", joined[-1]) and re.match(r"-[\d.]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
