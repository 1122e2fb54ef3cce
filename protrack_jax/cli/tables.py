"""The command line of the scripts in `tables/`."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.cli import data_flags, flags
from protrack_jax.cli.command import Parser, run_command
from protrack_jax.cli.flags import flag
from protrack_jax.paper.context import TableContext, TableOptions

_LISTS = {
    "compare": ("--compare [NAME=]DIR ...", "other trackers' result folders, to plot as well"),
    "trackers": ("--trackers NAME ...", "just these rows; --checkpoint is their weights' folder"),
}


def main(
    make: Callable[[TableContext], None],
    description: str | None,
    seed: int,
    argv: Sequence[str] | None = None,
    takes: str | None = None,
) -> int:
    """`seed` makes the synthetic scenes and the bootstrap. `takes` names a flag of `_LISTS`."""
    parser = Parser(description=description)
    source = parser.add_mutually_exclusive_group()
    flag(source, "--data_dir DIR", "built datasets (default: use synthetic)")
    flag(source, "--manual_dir DIR", "or --benchmark's download")
    flag(parser, "--benchmark", "use this, whatever else is built", choices=BENCHMARKS)
    flag(parser, "--out DIR", "for the tables, and the runs that they share", Path("out/tables"))
    flag(parser, "--overwrite", "track the table's runs again")
    flags.add_batch_flag(parser)
    if takes:
        flag(parser, *_LISTS[takes])
    data_flags.add_synthetic_flags(parser)
    flags.add_tracker_flags(parser)

    def run(args: argparse.Namespace) -> None:
        recipe = data_flags.given_recipe(args)
        given = {name: value for name in TableOptions._fields if (value := vars(args).get(name))}
        given |= {"tracker": flags.tracker_from(args), "batch_size": args.batch_size}
        given |= {"seed": recipe.get("seed", seed), "recipe": recipe}
        with TableContext(TableOptions(**given)) as context:
            make(context)

    return run_command(parser, argv, run)
