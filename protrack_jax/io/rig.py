"""What is settled once a recording, and brings each moment's images to one size and unit."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from protrack_jax import errors
from protrack_jax.errors import InputError
from protrack_jax.io import units
from protrack_jax.io.alignment import Alignment, Size, Warp, interpolation, size_of
from protrack_jax.io.frames import AUXILIARY, SENSORS, Images


class Fitted(NamedTuple):
    """One sensor's part of a moment."""

    pixels: np.ndarray  # H×W×C, at the reference's size
    readings: np.ndarray  # the same without what a warp has added, to take their range from
    present: bool = True
    gapped: bool = False  # a pixel of zeros is no reading


@dataclasses.dataclass(frozen=True, eq=False)
class Rig:
    """The defaults are a published benchmark's: all sensors in each moment, aligned already."""

    reference: str = "color"
    examples: Images = dataclasses.field(default_factory=dict)  # of `as_readings`, but for colour
    alignment: Alignment = dataclasses.field(default_factory=dict)  # as it is recorded
    warps: Mapping[str, Warp] = dataclasses.field(default_factory=dict)  # the rest are resized
    depth_scale: float | None = None  # readings a metre
    is_published: bool = True  # its depth ends at the paper's cap, however far the scene

    def fit(self, images: Images) -> tuple[np.ndarray, dict[str, Fitted]]:
        """The reference's picture in 8-bit RGB, and each sensor other than colour."""
        if self.reference not in images or images.keys() - set(SENSORS):
            raise InputError(
                f"a frame has {', '.join(sorted(images)) or 'no image'}; "
                f"give {self.reference}, and any of {', '.join(AUXILIARY)}"
            )
        shown = as_readings(self.reference, images[self.reference], self.depth_scale)
        size = size_of(shown)
        errors.check_size("a frame", *size)
        shown = units.picture(self.reference, shown)
        fitted = {
            name: self._fit(name, images.get(name), size)
            for name in AUXILIARY
            if name in images or name in self.examples
        }
        return cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB) if shown.shape[2] == 1 else shown, fitted

    def uses(self, name: str) -> bool:
        return self.alignment.get(name, {}) is not None

    def _fit(self, name: str, image: np.ndarray | None, size: Size) -> Fitted:
        if image is None or not self.uses(name):
            # Of the type that it has when present, so that one compiled program serves both.
            like = np.zeros_like(self.examples[name][:1, :1])
            return Fitted(np.zeros((*size[::-1], like.shape[2]), like.dtype), like, False, True)
        image = as_readings(name, image, self.depth_scale)
        if warp := self.warps.get(name):
            if (own := size_of(image)) != (aligned := size_of(self.examples[name])):
                sizes = ("{}×{}".format(*pair) for pair in (own, aligned))
                raise InputError(
                    f"a {name} frame is {', and the first '.join(sizes)}; give them all one size"
                )
            return Fitted(warp(image), image, gapped=name != "depth")
        if size_of(image) != size:
            method = interpolation(name, image, cv2.INTER_NEAREST_EXACT)
            image = np.atleast_3d(cv2.resize(image, size, interpolation=method))
        return Fitted(image, image)


def as_readings(name: str, image: np.ndarray, depth_scale: float | None = None) -> np.ndarray:
    """H×W×C, in a type that the engine takes. Depth is whole millimetres, or float metres."""
    image = np.asarray(image)
    if not image.size or (image.ndim != 2 and image.shape[2:] not in ((1,), (3,), (4,))):
        raise InputError(f"a {name} frame has shape {image.shape}; give H×W or H×W×3")
    image = np.atleast_3d(image)[..., :3]
    if name == "color" and image.dtype != np.uint8:
        raise InputError(f"a colour frame is {image.dtype}; convert it to uint8, from 0 to 255")
    if name == "event" and image.dtype != np.uint8:
        raise InputError(f"an event frame is {image.dtype}; give uint8, with 127 for no event")
    if image.dtype.kind not in "buif":
        raise InputError(f"a {name} frame is {image.dtype}; give whole or floating-point numbers")
    if image.dtype.kind == "f":
        image = image.astype(np.float32, copy=False)
    elif image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.int32, copy=False)
    return units.standard_depth(image, depth_scale) if name == "depth" else image
