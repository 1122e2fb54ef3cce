"""`protrack trax`."""

import argparse

from protrack_jax.cli import flags
from protrack_jax.cli.flags import flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "what to ask the toolkit for: colour with depth, with infrared, or alone"
    flag(parser, "--channels", meaning, "rgbd", choices=["rgbd", "rgbt", "rgb"])
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)


def run(args: argparse.Namespace) -> int:
    from protrack_jax.api.live import LiveTracker
    from protrack_jax.api.trax import serve

    loaded, (prompt, lam, colormap) = flags.tracker_from(args).load(), flags.prompt_from(args)
    # Every box must be final when it is sent, so a verifier gets no thread of its own.
    live = LiveTracker(
        loaded, prompt=prompt, lam=lam, colormap=colormap, in_turn=True, benchmark=True
    )
    serve(live, loaded.name, args.channels)
    return 0
