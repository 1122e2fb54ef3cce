"""`protrack evaluate`."""

import argparse
from pathlib import Path

from protrack_jax.cli import data_flags, flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data_flags.add_benchmark_flags(parser, "--manual_dir")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where to write, or to resume"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="discard results there that had other settings"
    )
    add_batch_flag(parser)
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)
    hosts = parser.add_argument_group("several hosts, which must share --out")
    hosts.add_argument(
        "--distributed", action="store_true", help="take the layout from the TPU pod, Slurm or MPI"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="or give process 0's address,")
    hosts.add_argument("--num_processes", type=int, metavar="N", help="the number of processes")
    hosts.add_argument("--process_id", type=int, metavar="I", help="and this one's, from 0")


def add_batch_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--batch_size",
        type=int,
        metavar="N",
        help="sequences at once on each device (default: one a core on a CPU, up to 8; "
        "up to 32 on an accelerator)",
    )


def run(args: argparse.Namespace) -> int:
    from protrack_jax.errors import InputError
    from protrack_jax.evaluation import hosts, reports
    from protrack_jax.evaluation.runs import Run, conclude, track_runs

    split = data_flags.split_from(args)
    host = hosts.join(args.distributed, args.coordinator, args.num_processes, args.process_id)
    if args.overwrite and host.count > 1:
        raise InputError("--overwrite is for one process; choose another --out, or empty it first")
    job = Run(split, flags.tracker_from(args), flags.prompt_from(args))
    folder = job.open_folder(args.out, args.overwrite)
    failures = track_runs([(job, folder)], args.batch_size, host)
    hosts.leave(host)
    if host.index > 0:
        return int(failures > 0)
    outcome = conclude(job, folder, plots=True)
    if outcome.report:
        print(reports.as_text(outcome.report))
    else:
        print(f"Not scored, with a first box only: {', '.join(split.sequences)}")
    print(f"Tracked at {outcome.fps:.1f} frames a second: {folder.results}")
    return 0
