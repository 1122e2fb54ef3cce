"""The one exception that the user, not the programmer, can act on; and the limits of input."""

# All lie far above real use, and catch a damaged header or a slip of the hand.
MAX_PIXELS = 8192 * 4352
MAX_FRAMES = 10_000_000  # 92 hours at 30 a second
MAX_BOX_SIDES = 16  # of the frame's longer side


class InputError(ValueError):
    """Bad input. The message names the file or value, the cause and the remedy."""


def require_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} is {value}; give a value from {low} to {high}")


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
