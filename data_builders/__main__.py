"""Build a benchmark's TFDS dataset from its download. Nothing is fetched from the network."""

import argparse
import contextlib
import importlib.util
import io
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from protrack_jax.benchmarks import BENCHMARKS, built
from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.generated import SYNTHETIC, Recipe
from protrack_jax.cli import data_flags
from protrack_jax.cli.main import report_errors
from protrack_jax.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m data_builders", description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS, type=str.lower)
    parser.add_argument("--manual_dir", type=Path, metavar="DIR", help="the unpacked download")
    parser.add_argument(
        "--data_dir", type=Path, metavar="DIR", required=True, help="where to write"
    )
    parser.add_argument(
        "--splits", nargs="+", metavar="SPLIT", help="(default: all that are there)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier build")
    parser.add_argument(
        "--beam",
        nargs="?",
        const="",
        metavar="OPTIONS",
        help="write with Apache Beam, as in --beam='--runner=FlinkRunner' (default: local runner)",
    )
    data_flags.add_attributes_flag(parser)
    data_flags.add_synthetic_flags(parser)
    args = parser.parse_args(argv)
    return report_errors(lambda: _run(args))


def _run(args: argparse.Namespace) -> int:
    if importlib.util.find_spec("array_record") is None:
        raise InputError("building needs the array_record package; pip install array_record")
    from data_builders import builders

    benchmark, recipe = BENCHMARKS[args.name], data_flags.recipe_for(BENCHMARKS[args.name], args)
    if benchmark is SYNTHETIC and args.manual_dir:
        raise InputError("synthetic is made from --seed; drop --manual_dir")
    splits = builders.find_splits(
        benchmark, args.manual_dir, args.splits, args.attributes, Recipe(**recipe)
    )
    target = built.dataset_folder(args.data_dir, benchmark)
    if target.exists() and not args.overwrite:
        if not built.Built.load(args.data_dir, benchmark).holds(splits):
            raise InputError(
                f"{target} holds other data; choose another --data_dir, or add --overwrite"
            )
        print(f"{target} is built already.")
    else:
        _build(builders.BUILDERS[args.name], splits, target, args.beam)
    for name, entries in built.Built.load(args.data_dir, benchmark).entries.items():
        extent = Split(benchmark, name, {}).extent(len(entries))
        print(f"{target} ({name}): {sum(entry.frames for entry in entries):,} frames in {extent}")
    return 0


def _build(builder_class: Any, splits: dict[str, Split], target: Path, beam: str | None) -> None:
    """Beside the target, and then swapped in: a failed build leaves an earlier one as it was."""
    from protrack_jax.benchmarks.records import tfds

    config = tfds.download.DownloadConfig(try_download_gcs=False, **_beam_settings(beam))
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="incomplete.", dir=target.parent) as staging:
        builder = builder_class(data_dir=staging, splits=splits)
        with contextlib.redirect_stdout(io.StringIO()):  # TFDS announces a download
            builder.download_and_prepare(download_config=config)
        if target.exists():
            target.rename(Path(staging) / "replaced")
        Path(builder.data_dir).rename(target)


def _beam_settings(flags: str | None) -> dict[str, Any]:
    if flags is None:
        return {}
    if importlib.util.find_spec("apache_beam") is None:
        raise InputError("--beam needs Apache Beam; pip install 'protrack-jax[beam]'")
    from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    options = PipelineOptions(shlex.split(flags))
    # Beam's default runner would download a program to run on.
    runner = options.view_as(StandardOptions).runner or FnApiRunner()
    return {"beam_options": options, "beam_runner": runner}


if __name__ == "__main__":
    sys.exit(main())
