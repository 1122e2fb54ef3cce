"""The largest input that is taken. Both lie far above real use, and catch a damaged header."""

from collections.abc import Sequence

from protrack_jax.errors import InputError

MAX_PIXELS = 8192 * 4352
MAX_FRAMES = 10_000_000  # 92 hours at 30 a second


def check_size(source: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{source} has {width}×{height} pixels, over the limit of {MAX_PIXELS:,}; scale it down"
        )


def check_length(source: str, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(
            f"{source} has more than the limit of {MAX_FRAMES:,} frames; "
            "track a part of it with --start and --frames"
        )


def changed_size(source: str, size: Sequence[int], first: Sequence[int]) -> InputError:
    """A box would mean another place in such a frame."""
    return InputError(
        f"{source} is {size[0]}×{size[1]}, and the first frame {first[0]}×{first[1]}; "
        "give every colour frame one size"
    )
