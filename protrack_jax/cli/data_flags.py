"""The flags that choose benchmark data, shared by score, evaluate, builders and tables."""

import argparse
import dataclasses

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.built import Built
from protrack_jax.benchmarks.description import Benchmark, Split
from protrack_jax.benchmarks.generated import SYNTHETIC, Recipe
from protrack_jax.cli.flags import flag
from protrack_jax.errors import InputError


def add_benchmark_flags(parser: argparse.ArgumentParser, folder_flag: str) -> None:
    flag(parser, "--benchmark", "which", required=True, choices=BENCHMARKS)
    source = parser.add_mutually_exclusive_group()
    flag(source, f"{folder_flag} DIR", "its folder, as downloaded", dest="manual_dir")
    flag(source, "--data_dir DIR", "or where python -m data_builders built it")
    parser.set_defaults(folder_flag=folder_flag)
    flag(parser, "--split NAME", "which part of it", "test")
    flag(parser, "--only SEQUENCE ...", "use just these sequences")
    add_attributes_flag(parser)
    add_synthetic_flags(parser)


def add_attributes_flag(parser: argparse.ArgumentParser) -> None:
    flag(parser, "--attributes DIR", "the attribute files, if they lie elsewhere")


def add_synthetic_flags(parser: argparse.ArgumentParser) -> None:
    group, recipe = parser.add_argument_group("synthetic data"), Recipe()
    flag(group, "--seed N", f"which scenes (default: {recipe.seed})")
    flag(group, "--sequences N", f"how many of each modality (default: {recipe.sequences})")
    flag(group, "--frames N", f"how long each is (default: {recipe.frames})")


def given_recipe(args: argparse.Namespace) -> dict[str, int]:
    """The synthetic flags that the user gave."""
    values = {field.name: getattr(args, field.name) for field in dataclasses.fields(Recipe)}
    return {name: value for name, value in values.items() if value is not None}


def recipe_for(benchmark: Benchmark, args: argparse.Namespace) -> dict[str, int]:
    recipe = given_recipe(args)
    if recipe and benchmark is not SYNTHETIC:
        raise InputError(f"--{next(iter(recipe))} is for synthetic, not {benchmark.name}; drop it")
    return recipe


def split_from(args: argparse.Namespace) -> Split:
    benchmark = BENCHMARKS[args.benchmark]
    recipe = recipe_for(benchmark, args)
    if args.manual_dir:
        split = benchmark.open(args.manual_dir, args.split, args.attributes)
    elif args.attributes:
        raise InputError(f"--attributes goes with {args.folder_flag}, or with building the dataset")
    elif args.data_dir:
        split = Built.load(args.data_dir, benchmark).open(args.split)
        if not recipe.items() <= split.settings.items():
            raise InputError(
                f"synthetic in {args.data_dir} was built with {split.settings}; "
                "drop --data_dir, or the flags that differ"
            )
    elif benchmark is SYNTHETIC:
        split = Recipe(**recipe).open(args.split)
    else:
        raise InputError(f"say where {benchmark.title} is, with {args.folder_flag} or --data_dir")
    return split.only(args.only) if args.only else split
