"""Table 7: the weight λ of the auxiliary modality in the prompt."""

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
    ablation_row("λ=0", Variant(lam=0), 0.550, 0.492, 0.405, 0.610, 0.466),
    ablation_row("λ=0.01", Variant(lam=0.01), 0.557, 0.495, 0.407, 0.612, 0.469),
    ablation_row("λ=0.05", Variant(lam=0.05), 0.578, 0.509, 0.419, 0.617, 0.474),
    ablation_row("λ=0.1", Variant(lam=0.1), 0.537, 0.527, 0.436, 0.611, 0.468),
    ablation_row("λ=0.2", Variant(lam=0.2), 0.499, 0.531, 0.439, 0.606, 0.454),
    ADAPTIVE_ROW,
)


def make(context: TableContext) -> None:
    columns = context.columns(*ABLATION_BENCHMARKS)
    table, _ = compare(context, "Table 7. The weight λ", columns, ROWS, reference="λ=0")
    context.publish("table7", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
