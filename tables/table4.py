"""Table 4: long-term RGB-D tracking on DepthTrack, with and without the prompt."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.comparison import long_term_table
from protrack_jax.paper.context import TableContext

SEED = 0
PAPER = {  # Pr, Re, F-score
    "ProTrack": (0.583, 0.573, 0.578),
    "STARK": (0.558, 0.543, 0.550),
    "DeT": (0.560, 0.506, 0.532),
    "TSDM": (0.393, 0.376, 0.384),
    "DAL": (0.478, 0.390, 0.421),
    "CSR_RGBD++": (0.113, 0.115, 0.114),
    "CA3DMS": (0.212, 0.216, 0.214),
    "DS-KCF-shape": (0.023, 0.023, 0.023),
}


def make(context: TableContext) -> None:
    long_term_table(context, "table4", "Table 4. Long-term RGB-D tracking", "depthtrack", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
