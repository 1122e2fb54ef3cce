"""Tables with a row a tracker, whose weights lie in one folder."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from protrack_jax.errors import InputError
from protrack_jax.paper.context import TableOptions

if TYPE_CHECKING:
    from protrack_jax.trackers.loading import LoadedTracker


def load_each(
    options: TableOptions, usual: Sequence[str]
) -> Iterator[tuple[str, "LoadedTracker | list[str]"]]:
    """Each name with its tracker, or with the networks that it lacks. They load one at a time.

    A folder serves those that need weights, and a file only --tracker. Each takes the settings
    that it has.
    """
    from protrack_jax.trackers.loading import find_spec
    from protrack_jax.weights.official import MissingCheckpoint

    named, given, _, settings = options.tracker
    names = list(dict.fromkeys([*options.trackers, *filter(None, [named])] or usual))
    fields = {name: {f.name for f in dataclasses.fields(find_spec(name).config)} for name in names}
    if unknown := settings.keys() - set().union(*fields.values()):
        raise InputError(f"none of {', '.join(names)} has the setting {min(unknown)!r}; drop it")
    owner = named or (names[0] if len(names) == 1 else None)
    if given and not given.is_dir() and not (given.exists() and owner):
        raise InputError(f"{given} is not a folder; give the folder that holds the checkpoints")

    def load(name: str) -> "LoadedTracker":
        own = {key: value for key, value in settings.items() if key in fields[name]}
        weighted = options.tracker._replace(name=name, settings=own)
        bare = weighted._replace(checkpoint=None)
        if given and not given.is_dir():
            return (weighted if name == owner else bare).load()
        try:
            return bare.load()
        except MissingCheckpoint:
            return weighted.load()

    for name in names:
        try:
            yield name, load(name)
        except MissingCheckpoint as missing:
            yield name, missing.networks
