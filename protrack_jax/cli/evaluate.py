"""`protrack evaluate`."""

import argparse

from protrack_jax.cli import data_flags, flags
from protrack_jax.cli.flags import flag
from protrack_jax.trackers.names import DEFAULT_TRACKER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data_flags.add_benchmark_flags(parser, "--manual_dir")
    flag(parser, "--out DIR", "where to write, or to resume", required=True)
    flag(parser, "--overwrite", "discard the results there, and track again")
    flags.add_batch_flag(parser)
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)
    hosts = parser.add_argument_group("several hosts, which must share --out")
    flag(hosts, "--distributed", "take the layout from the TPU pod, Slurm or MPI")
    flag(hosts, "--coordinator HOST:PORT", "or give process 0's address,")
    flag(hosts, "--num_processes N", "the number of processes")
    flag(hosts, "--process_id N", "and this one's, from 0")


def run(args: argparse.Namespace) -> int:
    from protrack_jax.engine import hosts
    from protrack_jax.errors import InputError
    from protrack_jax.evaluation import reports
    from protrack_jax.evaluation.runs import Run, conclude, track_runs
    from protrack_jax.io.out_folder import OutFolder
    from protrack_jax.prompts.choice import choose_prompt

    split = data_flags.split_from(args)
    host = hosts.join(args.distributed, args.coordinator, args.num_processes, args.process_id)
    if args.overwrite and host.count > 1:
        raise InputError("--overwrite is for one process; choose another --out, or empty it first")
    out = OutFolder(args.out, args.overwrite, host=host.index)
    prompt = choose_prompt(args.tracker or DEFAULT_TRACKER, *flags.prompt_from(args))
    evaluated = Run(split, flags.tracker_from(args).load(), prompt)
    with out:
        folder = evaluated.open_folder(out, leads=host.index == 0)
        failures = track_runs([(evaluated, folder)], args.batch_size, host)
        hosts.leave(host)
        if host.index > 0:
            return int(failures > 0)
        scorecard, fps = conclude(evaluated, folder, plots=True)
    if scorecard:
        print(reports.as_text(scorecard))
    else:
        print(f"Not scored, with a first box only: {', '.join(split.sequences)}")
    print(f"Tracked at {fps:.1f} frames a second: {folder.results}")
    return 0
