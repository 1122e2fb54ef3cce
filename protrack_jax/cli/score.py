"""`protrack score`."""

import argparse
import json
import sys

from protrack_jax.cli import data_flags
from protrack_jax.cli.flags import flag
from protrack_jax.io.out_folder import OutFolder, read_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data_flags.add_benchmark_flags(parser, "--annotations")
    flag(parser, "--results DIR", "one tracker's result folder", required=True)
    flag(parser, "--json", "print the scores as one JSON object")
    flag(parser, "--out DIR", "also write the scores, curves and plots here")
    flag(parser, "--overwrite", "even if those were edited; a copy is kept")


def run(args: argparse.Namespace) -> int:
    from protrack_jax.benchmarks.scoring import score
    from protrack_jax.evaluation import reports

    out = args.out and OutFolder(args.out, args.overwrite)
    report = score(data_flags.split_from(args), args.results)
    if args.json:
        print(reports.preamble(report), file=sys.stderr)
        print(json.dumps(report.scores))
    else:
        print(reports.as_text(report))
    if out:
        with out:
            if {"format_version", "by_sequence"} <= read_json(out.path / "report.json").keys():
                out.inherit("report.json", reports.FILES)
            out.write_all(reports.files(report, args.results.resolve().name))
    return 0
