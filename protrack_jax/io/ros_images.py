"""ROS's Image and CompressedImage messages, as pixels."""

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError
from protrack_jax.io.channel import hinted
from protrack_jax.io.frames import Stored
from protrack_jax.io.images import as_picture, decode_image

# Each encoding's type, its channels, and OpenCV's way from it to RGB.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **dict.fromkeys(["mono8", "8UC1"], ("u1", 1, None)),
    **dict.fromkeys(["mono16", "16UC1"], ("u2", 1, None)),
    "16SC1": ("i2", 1, None),
    "32FC1": ("f4", 1, None),
    "64FC1": ("f8", 1, None),
    "rgb8": ("u1", 3, None),
    "rgba8": ("u1", 4, cv2.COLOR_RGBA2RGB),
    **dict.fromkeys(["bgr8", "8UC3"], ("u1", 3, cv2.COLOR_BGR2RGB)),
    **dict.fromkeys(["bgra8", "8UC4"], ("u1", 4, cv2.COLOR_BGRA2RGB)),
    **dict.fromkeys(["yuv422", "uyvy"], ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **{
        f"bayer_{tile}{8 * size}": (f"u{size}", 1, getattr(cv2, f"COLOR_Bayer{tile.upper()}2RGB"))
        for tile in ("rggb", "bggr", "gbrg", "grbg")
        for size in (1, 2)
    },
}
_DEEP = ("mono16", "16UC1", "16SC1", "32FC1", "64FC1")
_DEPTH_HEADER = 12  # bytes before compressedDepth's PNG: a format's number, and two floats


def suits(modality: str, topic: str, message: Any) -> bool:
    """Whether such pixels could be that modality's."""
    encoding = message.encoding if hasattr(message, "encoding") else message.format.split(";")[0]
    if hinted(topic) == modality:
        return modality != "depth" or encoding in _DEEP or encoding not in _ENCODINGS
    if modality == "color":
        return encoding not in _DEEP
    return encoding in {"depth": _DEEP, "thermal": (*_DEEP, "mono8", "8UC1")}.get(modality, ())


def fetcher(message: Any, modality: str, label: str) -> Callable[[], Stored]:
    if hasattr(message, "encoding"):
        kind, read = message.encoding, _raw if message.encoding in _ENCODINGS else None
    else:
        kind, read = message.format, _compressed
        if any(codec in kind.lower() for codec in ("rvl", "264", "265", "hevc", "av1", "vp9")):
            read = None
    if read is None:
        raise InputError(
            f"{label} is encoded as {kind}, which protrack does not read; "
            "record or convert it as raw, JPEG or PNG images"
        )
    return functools.partial(read, message, modality, label)


def _raw(message: Any, modality: str, label: str) -> Stored:
    errors.check_size(label, message.width, message.height)
    kind, channels, to_rgb = _ENCODINGS[message.encoding]
    stored = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    shape = message.height, message.width, channels
    strides = message.step, channels * stored.itemsize, stored.itemsize
    try:
        image = np.ndarray(shape, stored, message.data, 0, strides).astype(kind)
    except TypeError, ValueError:
        raise InputError(f"{label} has an image with too few bytes; record it again") from None
    image = image if to_rgb is None else cv2.cvtColor(image, to_rgb)
    return as_picture(image) if modality == "color" else image


def _compressed(message: Any, modality: str, label: str) -> Stored:
    data = message.data.tobytes()
    if "compressedDepth" not in message.format:
        return data
    if not message.format.startswith("32FC1"):
        return data[_DEPTH_HEADER:]
    gain, offset = np.frombuffer(data, "<f4", 2, 4)  # of the inverse depth that the PNG holds
    inverse = decode_image(data[_DEPTH_HEADER:], "depth", label)
    with np.errstate(divide="ignore"):
        return np.where(inverse > 0, gain / (inverse - offset), np.float32(0))
