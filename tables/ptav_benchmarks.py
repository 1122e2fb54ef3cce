"""The PTAV paper: accuracy and speed by benchmark, with precision and success plots."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper import ptav_tables
from protrack_jax.paper.context import TableContext

SEED = 0
TRACKERS = ("ptav", "ptav_fdsst", "fdsst", "kcf")
QUOTED: ptav_tables.Quoted = {  # DP, OS, fps
    "PTAV": {
        "otb2013": (89.4, 82.7, 27),
        "otb2015": (84.9, 77.6, 25),
        "tc128": (None, None, 21),
        "uav20l": (None, None, 25),
    },
    "fDSST": {"otb2013": (None, None, 54), "otb2015": (None, None, 51)},
    "KCF": {"otb2013": (None, None, 245), "otb2015": (None, None, 243)},
    "SINT": {"otb2013": (None, None, 3), "otb2015": (None, None, 2)},
}


def make(context: TableContext) -> None:
    from protrack_jax.evaluation import plots

    columns = context.columns(*ptav_tables.BENCHMARKS)
    trackers = {name: ptav_tables.tracker(context, name) for name in TRACKERS}
    table, reports = ptav_tables.accuracy_and_speed(context, "PTAV", columns, trackers, QUOTED)
    figures = {
        f"ptav_benchmarks_{column.split.benchmark.name}": plots.curve_plots(
            {name: row[index] for name, row in reports.items()}
        )
        for index, column in enumerate(columns)
    }
    context.publish("ptav_benchmarks", table, **figures)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
