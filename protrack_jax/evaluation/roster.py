"""Tables with a row a tracker, whose weights lie in one folder."""

import argparse
import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from protrack_jax.cli import flags
from protrack_jax.errors import InputError
from protrack_jax.tracker_names import DEFAULT_TRACKER

if TYPE_CHECKING:
    from protrack_jax.trackers import LoadedTracker


def add_trackers_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trackers",
        nargs="+",
        metavar="NAME",
        help="the rows, in place of the usual ones; --checkpoint is the folder of their weights",
    )


def chosen(args: argparse.Namespace, usual: Sequence[str]) -> list[str]:
    named = [args.tracker] if args.tracker != DEFAULT_TRACKER else []
    return list(dict.fromkeys([*(getattr(args, "trackers", None) or ()), *named] or usual))


def load_each(
    args: argparse.Namespace, names: Sequence[str]
) -> Iterator[tuple[str, "LoadedTracker | list[str]"]]:
    """Each name with its tracker, or with the networks that it lacks. They load one at a time.

    A folder serves those that need weights, and a file only --tracker. Each takes the settings
    that it has.
    """
    from protrack_jax.trackers import find_spec
    from protrack_jax.weights.official import MissingCheckpoint

    fields = {name: {f.name for f in dataclasses.fields(find_spec(name).config)} for name in names}
    settings, given = flags.settings_from(args), args.checkpoint
    if unknown := settings.keys() - set().union(*fields.values()):
        raise InputError(f"none of {', '.join(names)} has the setting {min(unknown)!r}; drop it")
    owner = args.tracker if args.tracker in names else names[0] if len(names) == 1 else None
    if given and not given.is_dir() and not (given.exists() and owner):
        raise InputError(f"{given} is not a folder; give the folder that holds the checkpoints")

    def load(name: str) -> "LoadedTracker":
        own = [f"{key}={value}" for key, value in settings.items() if key in fields[name]]

        def with_weights(checkpoint: object) -> "LoadedTracker":
            choices = {"tracker": name, "set": own, "checkpoint": checkpoint}
            return flags.tracker_from(argparse.Namespace(**vars(args) | choices))

        if given and not given.is_dir():
            return with_weights(given if name == owner else None)
        try:
            return with_weights(None)
        except MissingCheckpoint:
            return with_weights(given)

    for name in names:
        try:
            yield name, load(name)
        except MissingCheckpoint as missing:
            yield name, missing.networks
