"""`protrack train`."""

import argparse
import dataclasses
from pathlib import Path

from protrack_jax.cli import flags
from protrack_jax.errors import InputError, require_range
from protrack_jax.models.stark.design import DESIGNS, Design
from protrack_jax.training.settings import SETTINGS, Settings

_DESIGN_KEYS, _SETTING_KEYS = (
    [field.name for field in dataclasses.fields(kind)] for kind in (Design, Settings)
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", required=True, choices=DESIGNS, help="stark_small trains on a CPU in minutes"
    )
    parser.add_argument(
        "--data",
        nargs="+",
        action="extend",
        required=True,
        metavar="NAME[:SPLIT][=FOLDER]",
        help="datasets, drawn equally: built in --data_dir, or read from their download's FOLDER; "
        "synthetic needs neither",
    )
    parser.add_argument(
        "--data_dir", type=Path, metavar="DIR", help="where python -m data_builders built them"
    )
    parser.add_argument(
        "--exclude", type=Path, metavar="FILE", help="sequences to leave out, one name a line"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where to write, or to resume"
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--backbone", type=Path, metavar="FILE", help="ImageNet weights, in place of the hub's"
    )
    start.add_argument("--init", type=Path, metavar="FILE", help="a STARK checkpoint to fine-tune")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: %(default)s)")
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help=f"change the recipe ({', '.join(_SETTING_KEYS)}) "
        f"or the network ({', '.join(_DESIGN_KEYS)})",
    )
    parser.add_argument(
        "--save_every",
        type=int,
        default=500,
        metavar="N",
        help="steps between checkpoints (default: %(default)s)",
    )
    parser.add_argument(
        "--until", type=int, metavar="STEP", help="stop there; the same command resumes without it"
    )


def run(args: argparse.Namespace) -> int:
    from protrack_jax.io.box_files import read_names
    from protrack_jax.trackers import configure
    from protrack_jax.training import datasets, loop

    require_range("--seed", args.seed, 0, 2**32 - 1)
    require_range("--save_every", args.save_every, 1, 10**9)
    require_range("--until", 1 if args.until is None else args.until, 1, 10**10)
    changes = flags.settings_from(args)
    if unknown := changes.keys() - {*_SETTING_KEYS, *_DESIGN_KEYS}:
        raise InputError(
            f"unknown setting {min(unknown)!r}; "
            f"the known ones are {', '.join(_SETTING_KEYS + _DESIGN_KEYS)}"
        )
    design, settings = (
        configure(defaults[args.model], {key: changes[key] for key in keys if key in changes})
        for defaults, keys in ((DESIGNS, _DESIGN_KEYS), (SETTINGS, _SETTING_KEYS))
    )
    excluded = read_names(args.exclude) if args.exclude else []
    data = [datasets.open_dataset(text, args.data_dir, args.seed, excluded) for text in args.data]
    for split in data:
        print(f"{split.benchmark.title} ({split.name}): {split.extent(len(split.sequences))}")
    job = loop.Job(args.model, design, settings, data, args.seed, args.backbone, args.init)
    step = loop.train(job, args.out, args.save_every, args.until)
    use = "--refine" if args.model == "stark_refiner" else f"--tracker {args.model} --checkpoint"
    print(f"Trained {step} of {job.steps} steps. Track with {use} {args.out}")
    return 0
