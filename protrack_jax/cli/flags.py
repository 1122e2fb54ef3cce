"""The tracker and prompt flags that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from protrack_jax.errors import InputError
from protrack_jax.modalities import COLORMAPS, DEFAULT_LAM, PROMPTS
from protrack_jax.tracker_names import DEFAULT_TRACKER, TRACKER_MODULES

if TYPE_CHECKING:
    from protrack_jax.prompt_choice import PromptChoice
    from protrack_jax.trackers import LoadedTracker


def add_tracker_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tracker")
    group.add_argument(
        "--tracker",
        default=DEFAULT_TRACKER,
        metavar="NAME",
        help=f"one of {', '.join(TRACKER_MODULES)}; or an outside one, as MODULE:NAME or "
        "FILE.py:NAME (default: %(default)s)",
    )
    group.add_argument("--checkpoint", type=Path, metavar="PATH", help="weights: a file or folder")
    group.add_argument(
        "--refine", type=Path, metavar="FILE", help="refine each box with this STARK checkpoint"
    )
    group.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="change the tracker's configuration, as in precision=float32",
    )


def add_prompt_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("prompt")
    group.add_argument(
        "--prompt",
        choices=PROMPTS,
        default="fixed",
        type=str.lower,
        help="the paper's, or ours, which chooses λ for each frame (default: %(default)s)",
    )
    group.add_argument(
        "--lam",
        metavar="L",
        help=f"the fixed prompt's weight, in [0, 1] (default: {DEFAULT_LAM}); "
        "A,B for two sources, in the order depth, thermal, event",
    )
    group.add_argument(
        "--colormap", choices=COLORMAPS, type=str.lower, help="and its dye (default: jet)"
    )


def tracker_from(args: argparse.Namespace) -> "LoadedTracker":
    from protrack_jax import runtime, traces
    from protrack_jax.trackers import make_tracker

    if getattr(args, "own_process", False):
        traces.keep(runtime.cache_folder() / "traces")
    loaded = make_tracker(args.tracker, args.checkpoint, settings_from(args))
    if args.refine:
        from protrack_jax.trackers.refine import with_refiner

        return with_refiner(loaded, args.refine)
    return loaded


def settings_from(args: argparse.Namespace) -> dict[str, str]:
    settings = {}
    for setting in args.set:
        key, equals, settings[key] = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting} has no value; write KEY=VALUE")
    return settings


def prompt_from(args: argparse.Namespace) -> "PromptChoice":
    from protrack_jax.prompt_choice import choose_prompt

    try:
        lam = None if args.lam is None else [float(weight) for weight in args.lam.split(",")]
    except ValueError:
        raise InputError(f"--lam is {args.lam!r}; give a number from 0 to 1") from None
    return choose_prompt(args.prompt, lam, args.colormap)
