"""How a sensor's pixels reach the reference's: the entries of an alignment file, and their work."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.frames import SENSORS
from protrack_jax.io.rows import open_text
from protrack_jax.io.units import MILLIMETRES

Size = tuple[int, int]  # width, height
Entry = Mapping[str, Any]  # a homography, or intrinsics with a rotation and a translation
Alignment = Mapping[str, Entry | None]  # by sensor; None leaves it out
Warp = Callable[[np.ndarray], np.ndarray]  # from H×W×C to the reference's size

_SHAPES = {"homography": (3, 3), "intrinsics": (4,), "rotation": (3, 3), "translation": (3,)}
_LONGEST_BASELINE = 2  # metres; a larger number is millimetres


def read_alignment(path: Path) -> Alignment:
    with open_text(path) as file:
        text = file.read()
    try:
        return checked(json.loads(text), path)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON ({error}); mend it") from None


def checked(alignment: Any, source: object) -> Alignment:
    """With every entry as lists of floats."""
    if not isinstance(alignment, Mapping) or alignment.keys() - set(SENSORS):
        raise InputError(f"{source} must hold one entry a sensor, named {', '.join(SENSORS)}")
    return {
        name: None if entry is None else _checked_entry(entry, f"{source}: {name}")
        for name, entry in alignment.items()
    }


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def resizing(own: Size, size: Size) -> np.ndarray:
    """The homography of a plain resize. As in OpenCV, whole numbers are the pixels' centres."""
    x, y = size[0] / own[0], size[1] / own[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def interpolation(modality: str, image: np.ndarray, nearest: int = cv2.INTER_NEAREST) -> int:
    """Averaging would invent depths between a surface and a hole, and events between polarities."""
    return cv2.INTER_LINEAR if modality == "thermal" and image.dtype != np.int32 else nearest


def make_warp(
    modality: str, image: np.ndarray, entry: Entry, size: Size, reference: Entry
) -> Warp | None:
    """For images like this one. None where a plain resize does the same."""
    if "homography" in entry:
        matrix = np.array(entry["homography"])
    elif "intrinsics" not in reference:
        raise InputError(
            f"the {modality} calibration needs the reference camera's too; "
            "give --intrinsics FX,FY,CX,CY"
        )
    else:
        own, known = _camera(entry), _camera(reference)
        pose = np.eye(4)
        pose[:3, :3] = entry.get("rotation", np.eye(3))
        pose[:3, 3] = entry.get("translation", 0)
        if modality == "depth" and image.dtype != np.uint8 and pose[:3, 3].any():
            return _reprojection(image, own, known, pose, size)
        matrix = known @ pose[:3, :3] @ np.linalg.inv(own)  # as if all were far away
    if np.allclose(matrix, matrix[2, 2] * resizing(size_of(image), size), rtol=0, atol=1e-6):
        return None
    return _homography(modality, image, matrix, size)


def _homography(modality: str, like: np.ndarray, matrix: np.ndarray, size: Size) -> Warp:
    """Zero marks what the sensor does not see, so a reading of zero becomes the next above it."""
    whole = np.ones(like.shape[:2], np.uint8)
    seen = cv2.warpPerspective(whole, matrix, size, flags=cv2.INTER_NEAREST)
    x, y, width, height = cv2.boundingRect(seen)
    if not width:
        raise InputError(
            f"the alignment puts {modality} wholly outside the {size[0]}×{size[1]} frame; "
            "it must take that sensor's pixels to the reference's"
        )
    part = np.s_[y : y + height, x : x + width]
    within = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]]) @ matrix
    is_affine = not within[2, :2].any()  # which takes half the time
    transform: Any = cv2.warpAffine if is_affine else cv2.warpPerspective
    within = within[:2] / within[2, 2] if is_affine else within

    def warp(image: np.ndarray) -> np.ndarray:
        if modality != "depth":
            image = image + (image == 0) * image.dtype.type(1e-9 if image.dtype.kind == "f" else 1)
        flags = interpolation(modality, image)
        moved = transform(image, within, (width, height), None, flags, cv2.BORDER_REPLICATE)
        placed = np.zeros((size[1], size[0], image.shape[2]), image.dtype)
        cv2.copyTo(moved, seen[part], placed[part])
        return placed

    return warp


def _reprojection(
    like: np.ndarray, own: np.ndarray, known: np.ndarray, pose: np.ndarray, size: Size
) -> Warp:
    """The nearest point wins. OpenCV's `registerDepth` is slower, and can corrupt the heap."""
    # On a grid finer than the depth camera's own, its points would leave holes between them.
    columns, rows = np.ceil(np.minimum(np.diag(own)[:2] / np.diag(known)[:2], 1) * size).astype(int)
    # A rim of one pixel takes what falls outside, and half a pixel more makes truncation round.
    rimmed = np.array([[1, 0, 1.5], [0, 1, 1.5], [0, 0, 1]]) @ resizing(size, (columns, rows))
    projection = rimmed @ known @ pose[:3]
    ys, xs = np.indices(like.shape[:2]).reshape(2, -1)
    rays = (projection[:, :3] @ np.linalg.inv(own) @ [xs, ys, np.ones_like(xs)]).astype(np.float32)
    metre = 1 if like.dtype.kind == "f" else MILLIMETRES
    shift = (projection[:, 3:] * metre).astype(np.float32)

    def warp(depth: np.ndarray) -> np.ndarray:
        readings = depth[..., 0].astype(np.float32).ravel()
        nearest = np.full((rows + 2, columns + 2), np.inf, np.float32)
        with np.errstate(divide="ignore", invalid="ignore"):
            points = rays * readings
            points += shift
            points[:2] /= points[2]
            x, y = points[:2].astype(np.int32)
            places = y.clip(0, rows + 1) * np.int32(columns + 2) + x.clip(0, columns + 1)
            places *= (readings > 0) & (points[2] > 0)
            np.minimum.at(nearest.ravel(), places, points[2])
        moved = cv2.threshold(nearest[1:-1, 1:-1], 2**16 - 1, 0, cv2.THRESH_TOZERO_INV)[1]
        closed = cv2.morphologyEx(moved, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        np.copyto(moved, closed, where=moved == 0)  # a slanted surface is stretched, and cracks
        moved = (moved if metre == 1 else np.rint(moved)).astype(depth.dtype)
        moved = cv2.resize(moved, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return np.broadcast_to(moved[..., None], (*moved.shape, depth.shape[2]))

    return warp


def _camera(entry: Entry) -> np.ndarray:
    fx, fy, cx, cy = entry["intrinsics"]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _checked_entry(entry: Any, source: str) -> Entry:
    keys = set(entry) if isinstance(entry, Mapping) else set()
    if keys != {"homography"} and not {"intrinsics"} <= keys <= _SHAPES.keys() - {"homography"}:
        raise InputError(
            f"{source} must hold a homography, or else intrinsics with any rotation and translation"
        )
    arrays = {key: _numbers(entry[key], key, source) for key in entry}
    rotation = arrays.get("rotation", np.eye(3))
    for sound, fault in (
        (np.linalg.matrix_rank(arrays.get("homography", np.eye(3))) == 3, "a singular homography"),
        ((arrays.get("intrinsics", np.ones(2))[:2] > 0).all(), "a focal length that is not over 0"),
        (np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02), "a rotation that is none"),
        (
            np.linalg.norm(arrays.get("translation", 0)) <= _LONGEST_BASELINE,
            f"a translation of over {_LONGEST_BASELINE}, which must be in metres",
        ),
    ):
        if not sound:
            raise InputError(f"{source} has {fault}; check the calibration")
    return {key: array.tolist() for key, array in arrays.items()}


def _numbers(values: Any, key: str, source: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(values, float).reshape(_SHAPES[key])
    except TypeError, ValueError:
        count = "×".join(map(str, _SHAPES[key]))
        raise InputError(f"{source} has no {count} finite numbers as its {key}; mend it") from None
