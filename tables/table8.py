"""Table 8: each pretrained tracker without and with the prompt.

--checkpoint is a folder of checkpoints. A tracker whose weights are not there is listed as not run.
"""

import dataclasses
import sys
from collections.abc import Iterator

from protrack_jax.cli.tables import main
from protrack_jax.errors import InputError
from protrack_jax.paper.comparison import INTERVAL_NOTE, STAND_IN_NOTE, bootstrap
from protrack_jax.paper.context import TableContext, TableOptions, Variant
from protrack_jax.paper.table_files import Cell, Table
from protrack_jax.trackers.loading import LoadedTracker, find_spec
from protrack_jax.weights.official import MissingCheckpoint, where_to_get

SEED = 0
PAPER = {  # F-score on DepthTrack, without and with the prompt
    "atom": (0.313, 0.349),
    "dimp50": (0.377, 0.431),
    "prdimp50": (0.392, 0.402),
    "transt": (0.489, 0.504),
    "keeptrack": (0.509, 0.542),
    "stark_rgbd": (0.550, 0.578),  # from Table 7
}
DEFAULT_ROWS = (*PAPER, "super_dimp", "sam2", "fdsst", "kcf", "ptav")


def load_each(options: TableOptions) -> Iterator[tuple[str, LoadedTracker | list[str]]]:
    """Each name with its tracker, or with the networks that it lacks. They load one at a time.

    A folder serves those that need weights, and a file only --tracker. Each takes the settings
    that it has.
    """

    named, given, _, settings = options.tracker
    names = list(dict.fromkeys([*options.trackers, *filter(None, [named])] or DEFAULT_ROWS))
    fields = {name: {f.name for f in dataclasses.fields(find_spec(name).config)} for name in names}
    if unknown := settings.keys() - set().union(*fields.values()):
        raise InputError(f"none of {', '.join(names)} has the setting {min(unknown)!r}; drop it")
    owner = named or (names[0] if len(names) == 1 else None)
    if given and not given.is_dir() and not (given.exists() and owner):
        raise InputError(f"{given} is not a folder; give the folder that holds the checkpoints")

    def load(name: str) -> LoadedTracker:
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


def make(context: TableContext) -> None:
    [column] = context.columns("depthtrack")
    rows: list[list[Cell]] = []
    lacking: list[str] = []
    for name, tracker in load_each(context.options):
        quoted = PAPER.get(name, (None, None)) if column.paper else ()
        if isinstance(tracker, list):
            lacking.append(f"{name} was not run. It needs {'; '.join(map(where_to_get, tracker))}")
            rows.append([name, "not run", "not run", None, *quoted])
            continue
        outcomes = context.measure(
            [column], [Variant(lam=0, tracker=tracker), Variant(tracker=tracker)]
        )
        plain, prompted = (outcome.scorecard for [outcome] in outcomes)
        assert plain and prompted, "a column has annotated sequences"
        scores = (report.scores.get("f_score") for report in (plain, prompted))
        gain = bootstrap(prompted, plain, context.seed).get("f_score")
        rows.append([tracker.name, *scores, gain, *quoted])

    header = ["", "Colour only", "With prompt", "Difference"]
    notes = [f"F-scores, measured on {column.extent}.", INTERVAL_NOTE]
    if column.paper:
        header += ["Colour only,\npaper (quoted)", "With prompt,\npaper (quoted)"]
        notes.append("Quoted figures are the paper's, on the whole benchmark.")
    else:
        notes.append(STAND_IN_NOTE)
    if lacking:
        notes += [*lacking, "Put those files in one folder, and give it as --checkpoint."]
    title = f"Table 8. More pretrained trackers, on {context.describe([column])}"
    context.publish("table8", Table(title, header, rows, notes))


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED, takes="trackers"))
