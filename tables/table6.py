"""Table 6: the colour map that dyes the auxiliary modality."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.comparison import ABLATION_BENCHMARKS, ablation_row, compare
from protrack_jax.paper.context import TableContext, Variant

SEED = 0
ROWS = (
    ablation_row("Default", Variant(), 0.578, 0.509, 0.419, 0.617, 0.474),
    ablation_row("RED", Variant(colormap="red"), 0.564, 0.486, 0.401, 0.596, 0.443),
    ablation_row("GRAY", Variant(colormap="gray"), 0.561, 0.501, 0.410, 0.546, 0.396),
)


def make(context: TableContext) -> None:
    columns = context.columns(*ABLATION_BENCHMARKS)
    table, _ = compare(context, "Table 6. Colour maps", columns, ROWS, reference="Default")
    context.publish("table6", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
