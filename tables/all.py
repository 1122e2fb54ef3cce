"""Every table and figure of the ProTrack paper, from one set of cached runs."""

import runpy
import sys
from pathlib import Path

from protrack_jax.cli.tables import main
from protrack_jax.paper.context import NoColumns, TableContext

SEED = 0
SCRIPTS = [f"table{n}" for n in (1, 3, 4, 5, 6, 7, 8)] + [f"figure{n}" for n in range(5, 10)]


def make(context: TableContext) -> None:
    for name in SCRIPTS:
        # By path, since the name `tables` may belong to PyTables.
        script = runpy.run_path(str(Path(__file__).with_name(f"{name}.py")))
        try:
            script["make"](context)
        except NoColumns as reason:
            print(f"\nNo {name}: {reason}")


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
