"""Generated colour + thermal JPEG clips for timing: a textured square that sways over clutter."""

import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from protrack_jax.trackers.names import TRACKER_MODULES

STILLS = 12  # distinct frames, played back and forth
MODALITIES = ("color", "thermal")
NEED_WEIGHTS = [name for name in TRACKER_MODULES if not re.match("sam2|ptav|kcf|fdsst", name)]


class Input(NamedTuple):
    sizes: tuple[tuple[int, int], ...]  # width and height; the clips take them in turn
    frames: int
    clips: int = 1
    target: float = 1 / 6  # of the frame's height


VGA, FULL_HD = (640, 480), (1920, 1080)
MIXED = (320, 240), VGA, (480, 640), (352, 288), (1280, 720)
INPUTS = {
    "30-frames": Input((VGA,), 30),
    "240p": Input(((320, 240),), 500),
    "480p": Input((VGA,), 500),
    "1080p": Input((FULL_HD,), 300),
    "4K": Input(((3840, 2160),), 100),
    "8-pixel": Input((VGA,), 500, target=8 / 480),
    "full-frame": Input((VGA,), 500, target=1),
    "10000-frames": Input((VGA,), 10_000),
    "500-clips": Input(MIXED, 20, clips=500),
}


def write_clips(root: Path, shape: Input) -> Path:
    """A `clips` folder under `root`, made once. Its frames are hard links to a few files."""
    sizes = "+".join(f"{width}x{height}" for width, height in shape.sizes)
    home = root / f"{shape.clips}-{shape.frames}-{sizes}-{shape.target:.3f}"
    if home.exists():
        return home
    draft, last = home.with_name(f"{home.name}.draft"), STILLS - 1
    order = last - abs(np.arange(shape.frames) % (2 * last) - last)
    boxes = [
        _write_stills(draft / f".{n}", size, shape.target) for n, size in enumerate(shape.sizes)
    ]
    for number in range(shape.clips):
        clip, kind = draft / f"clip{number}", number % len(shape.sizes)
        for name in MODALITIES:
            (clip / name).mkdir(parents=True)
            for frame, still in enumerate(order):
                (clip / name / f"{frame:08}.jpg").hardlink_to(draft / f".{kind}/{name}{still}.jpg")
        np.savetxt(clip / "groundtruth.txt", boxes[kind][order], "%d", ",")
    return draft.rename(home)


def _write_stills(folder: Path, size: tuple[int, int], target: float) -> np.ndarray:
    folder.mkdir(parents=True)
    rng, (width, height) = np.random.default_rng(0), size
    side = round(target * height)

    def texture(cells: int, low: int, high: int, size: tuple[int, int]) -> np.ndarray:
        coarse = rng.integers(low, high, (cells, cells, 3), np.uint8)
        return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)

    clutter, square = texture(48, 20, 130, size), texture(6, 130, 240, (side, side))
    lefts = (width - side) // 2 + np.arange(STILLS) * max(side // 40, 1)
    top = (height - side) // 2
    for still, left in enumerate(lefts):
        image = clutter.copy()
        image[top : top + side, left : left + side] = square[:, : width - left]
        image = cv2.add(image, rng.integers(0, 8, image.shape, np.uint8))  # a sensor's grain
        for name, pixels in zip(MODALITIES, (image, image[..., [1, 1, 1]]), strict=True):
            cv2.imwrite(str(folder / f"{name}{still}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])
    return np.array([[left, top, side, side] for left in lefts])
