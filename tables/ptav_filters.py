"""The PTAV paper: fDSST against KCF as the fast tracker."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper import ptav_tables
from protrack_jax.paper.context import TableContext

SEED = 0
QUOTED: ptav_tables.Quoted = {  # DP, OS, fps
    "PTAV with fDSST": {"otb2013": (89.4, 82.7, 27), "otb2015": (84.9, 77.6, 25)},
    "PTAV with KCF": {"otb2013": (80.4, 66.3, None), "otb2015": (73.5, 57.9, 21)},
}


def make(context: TableContext) -> None:
    columns = context.columns("otb2013", "otb2015")
    trackers = {name: ptav_tables.tracker(context, name) for name in ("ptav_fdsst", "ptav_kcf")}
    table, _ = ptav_tables.accuracy_and_speed(
        context, "fDSST against KCF", columns, trackers, QUOTED
    )
    context.publish("ptav_filters", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
