"""`protrack score`."""

import argparse
import json
import sys
from pathlib import Path

from protrack_jax.cli import data_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data_flags.add_benchmark_flags(parser, "--annotations")
    parser.add_argument(
        "--results", type=Path, required=True, metavar="DIR", help="one tracker's result folder"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="also write the scores, curves and plots here"
    )


def run(args: argparse.Namespace) -> int:
    from protrack_jax.benchmarks.scoring import score
    from protrack_jax.evaluation import reports

    report = score(data_flags.split_from(args), args.results)
    if args.json:
        print(reports.preamble(report), file=sys.stderr)
        print(json.dumps(report.scores))
    else:
        print(reports.as_text(report))
    if args.out:
        reports.write(report, args.results.resolve().name, args.out)
    return 0
