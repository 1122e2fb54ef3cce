"""Figure 7: precision and success plots on VisEvent."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.comparison import curves_figure
from protrack_jax.paper.context import TableContext

SEED = 0
PAPER = {"ProTrack": (0.617, 0.474), "STARK": (0.610, 0.466)}  # precision, success


def make(context: TableContext) -> None:
    curves_figure(context, "figure7", "Figure 7. RGB-E tracking", "visevent", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED, takes="compare"))
