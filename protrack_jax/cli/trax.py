"""`protrack trax`."""

import argparse

from protrack_jax.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channels",
        choices=["rgbd", "rgbt", "rgb"],
        default="rgbd",
        help="what to ask the toolkit for: colour with depth, with infrared, or alone "
        "(default: %(default)s)",
    )
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)


def run(args: argparse.Namespace) -> int:
    from protrack_jax.live import LiveTracker
    from protrack_jax.trax_server import serve

    loaded = flags.tracker_from(args)
    # Every box must be final when it is sent, so a verifier gets no thread of its own.
    in_turn = loaded._replace(tracker=loaded.tracker._replace(live=None))
    settings = flags.prompt_from(args).describe()
    live = LiveTracker(in_turn, prompt=settings.pop("kind"), **settings)
    serve(live, loaded.name, args.channels)
    return 0
