"""Table 3: long-term RGB-D tracking on CDTB, with and without the prompt."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.comparison import long_term_table
from protrack_jax.paper.context import TableContext

SEED = 0
PAPER = {  # Pr, Re, F-score
    "ProTrack": (0.747, 0.767, 0.757),
    "STARK": (0.740, 0.765, 0.752),
    "DeT": (0.674, 0.642, 0.657),
    "TSDM": (0.578, 0.541, 0.559),
    "DAL": (0.662, 0.565, 0.592),
    "OTR": (0.336, 0.364, 0.312),
    "CSR_RGBD++": (0.187, 0.201, 0.194),
    "CA3DMS": (0.271, 0.284, 0.259),
    "DS-KCF": (0.036, 0.039, 0.038),
}


def make(context: TableContext) -> None:
    long_term_table(context, "table3", "Table 3. Long-term RGB-D tracking", "cdtb", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
