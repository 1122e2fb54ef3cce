"""Figure 5: precision and success plots on LasHeR."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.comparison import curves_figure
from protrack_jax.paper.context import TableContext

SEED = 0
PAPER = {"ProTrack": (0.509, 0.419), "STARK": (0.492, 0.405)}  # precision, success


def make(context: TableContext) -> None:
    curves_figure(context, "figure5", "Figure 5. RGB-T tracking", "lasher", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED, takes="compare"))
