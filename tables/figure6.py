"""Figure 6: precision and success plots on RGBT234."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.comparison import curves_figure
from protrack_jax.paper.context import TableContext

SEED = 0
PAPER = {"ProTrack": (0.786, 0.587)}  # precision, success


def make(context: TableContext) -> None:
    curves_figure(context, "figure6", "Figure 6. RGB-T tracking", "rgbt234", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED, takes="compare"))
