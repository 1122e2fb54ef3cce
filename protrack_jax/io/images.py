"""Image files and folders of them."""

import contextlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from protrack_jax import errors
from protrack_jax.errors import InputError
from protrack_jax.io import units

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_DIGITS = re.compile(r"\d+")
_NARROW = 2**13  # 16-bit readings within this span would keep at most 32 of 256 levels


def image_names(folder: Path) -> list[str]:
    """The images in a folder, in natural order: 2.jpg before 10.jpg. Hidden files are not."""
    try:
        visible = [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; check the path") from None
    names = [name for name in visible if name.lower().endswith(IMAGE_SUFFIXES)]
    names = names or [name for name in visible if name.lower().endswith(".npy")]
    if not names:
        raise InputError(
            f"{folder} holds no images; give the folder with the frames "
            f"({', '.join(IMAGE_SUFFIXES)} or .npy)"
        )
    # By number alone where that settles it: a folder may mix v999.jpg and 001000v.jpg.
    by_number = {int(found[0]): n for n in names if len(found := _DIGITS.findall(n)) == 1}
    if len(by_number) == len(names):
        return [by_number[number] for number in sorted(by_number)]
    import natsort

    # Timestamps such as 1.25.png and 1.5.png are decimals, not two whole numbers.
    timestamps = all(re.fullmatch(r"\D*\d+\.\d+\D+", name) for name in names)
    return natsort.natsorted(names, alg=natsort.ns.FLOAT if timestamps else natsort.ns.IGNORECASE)


def frame_names(folder: Path) -> list[str]:
    """One name a frame, with the absent ones of a numbering that is consecutive but for a few.

    Sparser numbers, such as timestamps or every fifth frame, are taken to be meant.
    """
    names = image_names(folder)
    numbers = [tuple(map(int, _DIGITS.findall(name))) for name in names]
    _refuse_strays(folder, names, numbers)
    if len({number[:-1] for number in numbers}) > 1 or not all(numbers):
        return names
    by_number = {number[-1]: name for number, name in zip(numbers, names, strict=True)}
    span = range(min(by_number), max(by_number) + 1)
    if span.stop - span.start > 1.25 * len(names):
        return names
    *_, digits = _DIGITS.finditer(names[0])
    prefix, suffix = names[0][: digits.start()], names[0][digits.end() :]
    return [by_number.get(n) or f"{prefix}{n:0{len(digits[0])}}{suffix}" for n in span]


def decode_image(data: bytes, modality: str, name: str) -> np.ndarray:
    """Colour as 8-bit RGB; another modality at its stored depth, as H×W or RGB."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        with reading_arrays(name):
            return np.load(io.BytesIO(data))
    mode = _checked_mode(data, name)
    # Asking for RGB saves a pass over the pixels, but would triple a grey image.
    rgb = mode == "RGB" or (modality == "color" and not mode.startswith("I"))
    flags = cv2.IMREAD_COLOR_RGB if rgb else cv2.IMREAD_ANYCOLOR
    if modality != "color" or not rgb:
        flags |= cv2.IMREAD_ANYDEPTH
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:  # empty, or claiming more pixels than OpenCV allows
        image = None
    if image is None:
        raise InputError(f"{name} is damaged or not an image; replace that frame")
    if not rgb and image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    return as_picture(image) if modality == "color" else image


def encode_png(image: np.ndarray) -> bytes:
    """Losslessly, from RGB or one channel."""
    return cv2.imencode(".png", image[..., ::-1] if image.ndim == 3 else image)[1].tobytes()


def as_picture(image: np.ndarray) -> np.ndarray:
    """16 bits as 8. Readings in a narrow range, such as radiometric counts, are stretched."""
    if image.dtype != np.uint16:
        return image
    low, high = units.sound_range(image)
    is_narrow = 0 < high - low < _NARROW
    return units.as_levels(image, low, high) if is_narrow else (image >> 8).astype(np.uint8)


@contextlib.contextmanager
def reading_arrays(source: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # NumPy passes on those of zipfile, zlib and Python's parser
        raise InputError(
            f"{source} is damaged or holds no plain array ({error}); save it again with numpy.save"
        ) from None


def _checked_mode(data: bytes, name: str) -> str:
    """Pillow's name for the kind of pixel. A huge image is refused here, before it is decoded."""
    try:
        header = PIL.Image.open(io.BytesIO(data))
    except PIL.Image.DecompressionBombError:
        raise InputError(
            f"{name} is far over the limit of {errors.MAX_PIXELS:,} pixels; scale it down"
        ) from None
    except OSError, ValueError:  # OpenCV reads more kinds than Pillow, and has the last word
        return ""
    errors.check_size(name, *header.size)
    return header.mode


def _refuse_strays(folder: Path, names: list[str], numbers: list[tuple[int, ...]]) -> None:
    """A copy, a preview or a second modality would be tracked as if it were the next moment."""
    remedy = "keep only one image a frame in that folder"
    if 0 < 2 * numbers.count(()) <= len(names):
        stray = names[numbers.index(())]
        raise InputError(f"{folder / stray} has no number, unlike the frames; {remedy}")
    by_number = dict(zip(numbers, names, strict=True))
    for name, number in zip(names, numbers, strict=True):
        if not number or re.search(r"\d\.\d", name):  # the times 1.05 and 1.5 are not one number
            continue
        twin = by_number.get(number[:-1]) or by_number[number]  # "7 (1).jpg" is a copy of "7.jpg"
        if twin != name:
            raise InputError(f"{folder} holds both {twin} and {name}; {remedy}")
