"""Build a benchmark's TFDS dataset from its download. Nothing is fetched from the network."""

import argparse
import contextlib
import importlib.util
import io
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from protrack_jax.benchmarks import BENCHMARKS, built
from protrack_jax.benchmarks.description import Benchmark, Split
from protrack_jax.benchmarks.generated import SYNTHETIC, Recipe
from protrack_jax.cli import data_flags
from protrack_jax.cli.command import Parser, run_command
from protrack_jax.cli.flags import flag
from protrack_jax.errors import InputError
from protrack_jax.io.atomic import uninterrupted
from protrack_jax.io.out_folder import OutFolder


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m data_builders", description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS, type=str.lower)
    flag(parser, "--manual_dir DIR", "the unpacked download")
    flag(parser, "--data_dir DIR", "where to write", required=True)
    flag(parser, "--splits SPLIT ...", "(default: all that are there)")
    flag(parser, "--overwrite", "replace these splits, if they are built")
    meaning = "write with Apache Beam, as in --beam='--runner=FlinkRunner' (default: local runner)"
    flag(parser, "--beam OPTIONS", meaning, nargs="?", const="")
    data_flags.add_attributes_flag(parser)
    data_flags.add_synthetic_flags(parser)
    return run_command(parser, argv, _run)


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
    with OutFolder(args.data_dir / benchmark.name):
        earlier = _earlier_build(args.data_dir, benchmark, args.overwrite)
        kept = earlier.entries if earlier else {}
        for name in kept.keys() & splits.keys():
            if earlier and not args.overwrite and not earlier.holds(splits.pop(name)):
                raise InputError(
                    f"{target} holds other data; choose another --data_dir, or add --overwrite"
                )
        kept = {name: part for name, part in kept.items() if name not in splits}
        if earlier and kept and any(s.settings != earlier.settings for s in splits.values()):
            raise InputError(
                f"{target} holds {', '.join(kept)} made with {earlier.settings}; "
                "choose another --data_dir, or build all splits with --overwrite"
            )
        if splits:
            _build(builders.BUILDERS[args.name], splits, kept, target, args.beam)
        else:
            print(f"{target} is built already.")
    for name, entries in built.Built.load(args.data_dir, benchmark).entries.items():
        extent = Split(benchmark, name, {}).extent(len(entries))
        print(f"{target} ({name}): {sum(entry.frames for entry in entries):,} frames in {extent}")
    return 0


def _earlier_build(data_dir: Path, benchmark: Benchmark, overwrite: bool) -> built.Built | None:
    """None if there is none, or if it is damaged and may be replaced."""
    target = built.dataset_folder(data_dir, benchmark)
    if not any(target.glob("*")):
        return None
    if not any(built.arrays_path(target, split).exists() for split in benchmark.splits):
        raise InputError(f"{target} is from another program; choose another --data_dir")
    with contextlib.suppress(InputError) if overwrite else contextlib.nullcontext():
        return built.Built.load(data_dir, benchmark)
    return None


def _build(
    builder_class: Any,
    splits: dict[str, Split],
    kept: dict[str, list[built.Entry]],
    target: Path,
    beam: str | None,
) -> None:
    """Beside the target, and then swapped in: a failed build leaves an earlier one as it was."""
    from protrack_jax.benchmarks.records import tfds

    config = tfds.download.DownloadConfig(try_download_gcs=False, **_beam_settings(beam))
    with tempfile.TemporaryDirectory(prefix="incomplete.", dir=target.parent) as staging:
        builder = builder_class(data_dir=staging, splits=splits, kept=(target, kept))
        with contextlib.redirect_stdout(io.StringIO()):  # TFDS announces a download
            builder.download_and_prepare(download_config=config)
        fresh = Path(builder.data_dir)
        shards = tuple(f"{builder.name}-{name}.array_record-" for name in splits)
        with uninterrupted():
            if target.exists():
                replaced = [path.name for path in target.iterdir() if path.name.startswith(shards)]
                replaced += [path.name for path in fresh.iterdir()]
                shutil.copytree(  # other splits, and whatever else the user keeps there
                    target,
                    fresh,
                    symlinks=True,
                    ignore=lambda folder, _: replaced if Path(folder) == target else [],
                    copy_function=_link,
                    dirs_exist_ok=True,
                )
                target.rename(Path(staging) / "replaced")
            fresh.rename(target)


def _link(source: str, copy: str) -> None:
    try:
        os.link(source, copy)
    except OSError:  # the file system has no hard links
        shutil.copy2(source, copy)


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
