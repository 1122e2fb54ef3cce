"""The tracker and prompt flags that several commands share."""

import argparse
from pathlib import Path
from typing import Any

from protrack_jax.errors import InputError
from protrack_jax.prompts.names import ADAPTIVE_TRACKERS, COLORMAPS, DEFAULT_LAM, PROMPTS
from protrack_jax.trackers.names import DEFAULT_TRACKER, TRACKER_MODULES, TrackerOptions

_TYPES = {"DIR": Path, "FILE": Path, "PATH": Path, "N": int, "SECONDS": float}


def flag(parser: Any, usage: str, meaning: str, default: Any = None, **more: Any) -> None:
    """Add a flag as its help shows it: "--video", "--frames N", or "--only NAME ..." for a list."""
    name, *value = usage.split()
    if not value and "choices" not in more:
        more["action"] = "store_true"
    else:
        kind = _TYPES.get(value[0], str) if value else str.lower
        more = {"type": kind, "default": default, "metavar": value[0] if value else None} | more
        more |= {"nargs": "+", "action": "extend"} if "..." in value else {}
    meaning += "" if default is None else " (default: %(default)s)"
    parser.add_argument(name, help=meaning, **more)


def add_tracker_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tracker")
    names = f"{', '.join(TRACKER_MODULES)}; or an outside one, as MODULE:NAME or FILE.py:NAME"
    flag(group, "--tracker NAME", f"one of {names} (default: {DEFAULT_TRACKER})")
    flag(group, "--checkpoint PATH", "weights: a file or folder")
    flag(group, "--refine FILE", "refine each box with this STARK checkpoint")
    flag(group, "--set KEY=VALUE ...", "change the tracker's settings, as in precision=float32")


def add_prompt_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("prompt")
    default = f"adaptive for {' and '.join(ADAPTIVE_TRACKERS)} without --lam or --colormap"
    meaning = f"the paper's, or one that weighs the sensors itself (default: {default})"
    flag(group, "--prompt", meaning, choices=PROMPTS)
    order = "A,B for two sources, in the order depth, thermal, event"
    flag(group, "--lam L", f"the fixed one's weight, in [0, 1] (default: {DEFAULT_LAM}); {order}")
    flag(group, "--colormap", "and its dye (default: jet)", choices=COLORMAPS)


def add_batch_flag(parser: argparse.ArgumentParser) -> None:
    default = "one a core on a CPU, up to 8; up to 32 on an accelerator"
    flag(parser, "--batch_size N", f"sequences at once on each device (default: {default})")


def tracker_from(args: argparse.Namespace) -> TrackerOptions:
    return TrackerOptions(args.tracker, args.checkpoint, args.refine, settings_from(args))


def settings_from(args: argparse.Namespace) -> dict[str, str]:
    settings: dict[str, str] = {}
    for setting in args.set or ():
        key, equals, settings[key] = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting} has no value; write KEY=VALUE")
    return settings


def prompt_from(args: argparse.Namespace) -> tuple[str | None, list[float] | None, str | None]:
    """The arguments of `choose_prompt`, after the tracker's name."""
    try:
        lam = None if args.lam is None else [float(weight) for weight in args.lam.split(",")]
    except ValueError:
        raise InputError(f"--lam is {args.lam!r}; give a number from 0 to 1") from None
    return args.prompt, lam, args.colormap
