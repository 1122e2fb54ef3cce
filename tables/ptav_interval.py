"""The PTAV paper: the verification interval V."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper import ptav_tables
from protrack_jax.paper.context import TableContext

SEED = 0
INTERVALS = (5, 10, 15)
QUOTED: ptav_tables.Quoted = {  # DP, OS, fps
    "V=5": {"otb2013": (89.7, None, 23)},
    "V=10": {"otb2013": (89.4, 82.7, 27)},
    "V=15": {"otb2013": (87.9, None, 29)},
}


def make(context: TableContext) -> None:
    columns = context.columns("otb2013")
    trackers = {
        f"V={v}": ptav_tables.tracker(context, "ptav_fdsst", interval=str(v)) for v in INTERVALS
    }
    title = "The verification interval of ptav_fdsst"
    table, _ = ptav_tables.accuracy_and_speed(context, title, columns, trackers, QUOTED)
    context.publish("ptav_interval", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
