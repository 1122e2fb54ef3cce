"""`protrack train`."""

import argparse
import dataclasses

from protrack_jax.cli import flags
from protrack_jax.cli.flags import flag
from protrack_jax.errors import InputError, require_range
from protrack_jax.models.stark.design import DESIGNS, Design
from protrack_jax.training.settings import SETTINGS, Settings

_DESIGN_KEYS, _SETTING_KEYS = (
    [field.name for field in dataclasses.fields(kind)] for kind in (Design, Settings)
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flag(parser, "--model", "on a CPU, stark_small takes minutes", required=True, choices=DESIGNS)
    datasets = "drawn equally: built in --data_dir, or read from FOLDER; synthetic needs neither"
    flag(parser, "--data NAME[:SPLIT][=FOLDER] ...", f"datasets, {datasets}", required=True)
    flag(parser, "--data_dir DIR", "where python -m data_builders built them")
    flag(parser, "--exclude FILE", "sequences to leave out, one name a line")
    flag(parser, "--out DIR", "where to write, or to resume", required=True)
    start = parser.add_mutually_exclusive_group()
    flag(start, "--backbone FILE", "ImageNet weights, in place of the hub's")
    flag(start, "--init FILE", "a STARK checkpoint to fine-tune")
    flag(parser, "--seed N", "of the first weights and the samples", 0)
    keys = f"the recipe ({', '.join(_SETTING_KEYS)}) or the network ({', '.join(_DESIGN_KEYS)})"
    flag(parser, "--set KEY=VALUE ...", f"change {keys}")
    flag(parser, "--save_every N", "steps between checkpoints", 500)
    flag(parser, "--until N", "stop at this step; the same command resumes without it")


def run(args: argparse.Namespace) -> int:
    from protrack_jax.io.box_files import read_names
    from protrack_jax.trackers.loading import configure
    from protrack_jax.training import datasets
    from protrack_jax.training.loop import TrainingPlan, train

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
    plan = TrainingPlan(args.model, design, settings, data, args.seed, args.backbone, args.init)
    step = train(plan, args.out, args.save_every, args.until)
    use = "--refine" if args.model == "stark_refiner" else f"--tracker {args.model} --checkpoint"
    print(f"Trained {step} of {plan.steps} steps. Track with {use} {args.out}")
    return 0
