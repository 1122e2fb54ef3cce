"""Table 1: the size of each dataset, counted from what is built."""

import sys

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.built import Entry, make_index
from protrack_jax.cli.tables import main
from protrack_jax.paper.context import TableContext
from protrack_jax.paper.table_files import Cell, Table

SEED = 0
PAPER: dict[str, tuple[Cell, ...]] = {  # videos, frames, greatest resolution
    "lasot": (1400, "3.52M", "1280×720"),
    "got10k": (10_000, "1.5M", "1920×1080"),
    "trackingnet": (31_000, "14M", "1280×720"),
    "depthtrack": (200, 294_600, "640×480"),
    "visevent": (820, 371_127, "346×260"),
    "lasher": (1224, 734_800, "960×576"),
}
COUNTED = ("videos", "frames", "resolution")


def count(splits: dict[str, list[Entry]]) -> list[Cell]:
    entries = [entry for part in splits.values() for entry in part]
    modalities = dict.fromkeys(name for entry in entries for name in entry.modalities)
    width, height = max((entry.resolution for entry in entries), key=lambda r: r[0] * r[1])
    frames = sum(entry.frames for entry in entries)
    return [" + ".join(splits), " + ".join(modalities), len(entries), frames, f"{width}×{height}"]


def make(context: TableContext) -> None:
    wanted = [context.options.benchmark] if context.options.benchmark else list(BENCHMARKS)
    datasets = {name: context.built(name).entries for name in wanted if context.is_built(name)}
    if not datasets:
        name = context.options.benchmark or "synthetic"
        datasets[name] = {"test": make_index(context.open(name)).entries}
    header = ["", "splits", "modalities", *COUNTED]
    rows = [[BENCHMARKS[name].title, *count(splits)] for name, splits in datasets.items()]
    if set(datasets) & set(PAPER):
        header += [f"{heading},\npaper (quoted)" for heading in COUNTED]
        for row, name in zip(rows, datasets, strict=True):
            row += PAPER.get(name, (None, None, None))
    source = "synthetic data" if list(datasets) == ["synthetic"] else "the data at hand"
    notes = ["Each target counts as a video. Resolution is the greatest among first frames."]
    context.publish(
        "table1", Table(f"Table 1. Datasets: counted from {source}", header, rows, notes)
    )


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
