"""The `protrack` command."""

import argparse
import atexit
import gc
import importlib
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence

from protrack_jax.errors import InputError

# Each is a module here with `add_arguments` and `run`, imported only when it is asked for.
COMMANDS = {
    "track": "follow one object through a recording",
    "demo": "render a synthetic scene, track it and write the video",
    "score": "score a tracker's results by a benchmark's official rule",
    "evaluate": "track and score a whole benchmark",
    "trax": "serve a tracker to the VOT toolkit",
    "train": "train STARK",
}


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # importing and tracing make many objects, and free few
    atexit.register(gc.freeze)  # a last collection of them would take 0.4 s
    words = _join_negative_values(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="protrack",
        description="Follow one object through colour + depth, thermal or event video.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if words[:1] == [name]:
            module = importlib.import_module(f"{__package__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, own_process=argv is None)
    args = parser.parse_args(words)
    return report_errors(lambda: args.run(args))


def report_errors(job: Callable[[], int]) -> int:
    """Run a command; turn what the user can mend into one message and an exit status."""
    # A decoder would add its own lines to ours, and FFmpeg's may show an address's password.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    warnings.filterwarnings("ignore", module="PIL")
    try:
        return job()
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
