"""Image files and folders of them."""

import re
from pathlib import Path

import cv2
import natsort
import numpy as np

from protrack_jax.errors import InputError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, in natural order: 2.jpg before 10.jpg. Hidden files are not."""
    names = [path.name for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES]
    names = [name for name in names if not name.startswith(".")]
    if not names:
        raise InputError(
            f"{folder} holds no images; give the folder with the frames "
            f"({', '.join(sorted(IMAGE_SUFFIXES))})"
        )
    # Timestamps such as 1.25.png and 1.5.png are decimals, not two whole numbers.
    timestamps = all(re.fullmatch(r"\d+\.\d+\.\w+", name) for name in names)
    order = natsort.ns.FLOAT if timestamps else natsort.ns.IGNORECASE
    return [folder / name for name in natsort.natsorted(names, alg=order)]


def with_missing_frames(paths: list[Path]) -> list[Path]:
    """Put the absent files' names into a numbering that is consecutive but for a few gaps.

    Sparser numbers, such as timestamps or every fifth frame, are taken to be meant.
    """
    parts = [re.fullmatch(r"(.*?)(\d+)(\D*\.\w+)", path.name) for path in paths]
    matches = [match for match in parts if match]
    if len(matches) < len(paths) or len({(m[1], m[3].lower()) for m in matches}) > 1:
        return paths
    by_number = {int(match[2]): path for match, path in zip(matches, paths, strict=True)}
    numbers = range(min(by_number), max(by_number) + 1)
    if len(by_number) < len(paths) or numbers.stop - numbers.start > 1.25 * len(paths):
        return paths
    prefix, digits, suffix = matches[0].groups()
    return [
        by_number.get(number) or paths[0].with_name(f"{prefix}{number:0{len(digits)}}{suffix}")
        for number in numbers
    ]


def read_image(path: Path, modality: str) -> np.ndarray:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"the frame {path} is missing; restore it, or renumber the rest") from None
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); restore that frame") from error
    return decode_image(data, modality, str(path))


def decode_image(data: bytes, modality: str, name: str) -> np.ndarray:
    """Colour as 8-bit RGB; another modality at its stored depth, as H×W or RGB."""
    flags = cv2.IMREAD_COLOR_RGB
    if modality != "color":
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:  # empty, or claiming more pixels than OpenCV allows
        image = None
    if image is None:
        raise InputError(f"{name} is damaged or not an image; replace that frame")
    if modality != "color" and image.ndim == 3:
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    return image
