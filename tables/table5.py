"""Table 5: the prompt, against colour alone and the auxiliary modality alone."""

import sys

from protrack_jax.cli.tables import main
from protrack_jax.paper.comparison import (
    ABLATION_BENCHMARKS,
    ADAPTIVE_ROW,
    ablation_row,
    compare,
)
from protrack_jax.paper.context import TableContext, Variant

SEED = 0
ROWS = (
    ablation_row("Default", Variant(), 0.578, 0.509, 0.419, 0.617, 0.474),
    ablation_row("Visible", Variant(lam=0), 0.550, 0.492, 0.405, 0.610, 0.466),
    ablation_row("Auxiliary", Variant(lam=1), 0.297, 0.349, 0.289, 0.411, 0.277),
    ADAPTIVE_ROW,
)


def make(context: TableContext) -> None:
    columns = context.columns(*ABLATION_BENCHMARKS)
    table, _ = compare(context, "Table 5. Modalities", columns, ROWS, reference="Visible")
    context.publish("table5", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
