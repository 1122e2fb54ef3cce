"""The `protrack` command."""

import importlib
import sys
from collections.abc import Sequence

from protrack_jax.cli.command import Parser, run_command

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
    about = "Follow one object through colour + depth, thermal or event video."
    parser = Parser(prog="protrack", description=about)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in (sys.argv[1:] if argv is None else argv)[:1]:
            module = importlib.import_module(f"{__package__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return run_command(parser, argv, lambda args: args.run(args))
