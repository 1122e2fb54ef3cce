"""Figure 8: search regions and score maps, where the prompt helped most."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.context import TableContext
from protrack_jax.paper.score_maps import score_map_figure

SEED = 0


def make(context: TableContext) -> None:
    score_map_figure(context, "figure8", "Figure 8. Where the prompt helped most", sign=1)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
