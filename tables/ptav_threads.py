"""PTAV's poster: one thread against two."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper import ptav_tables
from protrack_jax.paper.context import TableContext, Variant

SEED = 0
THREADS = {"One thread": 1, "Two threads": 2}
QUOTED: ptav_tables.Quoted = {  # fps
    "One thread": {"otb2013": [16], "otb2015": [14], "tc128": [11], "uav20l": [15]},
    "Two threads": {"otb2013": [27], "otb2015": [25], "tc128": [21], "uav20l": [25]},
}
NOTE = "Both make every check. XLA may spread one thread's work over several cores."


def make(context: TableContext) -> None:
    columns = context.columns(*ptav_tables.BENCHMARKS)
    variant = Variant(tracker=ptav_tables.tracker(context, "ptav_fdsst"))
    runs = [context.run_of(column, variant) for column in columns]
    rows = {
        label: [f"{ptav_tables.frames_a_second(run, threads):.1f}" for run in runs]
        for label, threads in THREADS.items()
    }
    title = "ptav_fdsst on one thread and on two"
    context.publish(
        "ptav_threads", ptav_tables.table(context, title, columns, ["fps"], rows, QUOTED, NOTE)
    )


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
