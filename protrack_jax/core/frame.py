"""One moment of a recording: its images, checked and brought to one size."""

from collections.abc import Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax import errors
from protrack_jax.core.readings import Array, Levels, measure
from protrack_jax.errors import InputError
from protrack_jax.io.frames import AUXILIARY, Images

_MILLIMETRES_FROM = 50  # no depth camera reads nearly all beyond 50 m, or much under 50 mm


class Blend(Protocol):
    """A prompt as one frame carries it: a pytree of settings, which are traced."""

    def blend(self, pixels: Mapping[str, Array], levels: Mapping[str, Levels]) -> jax.Array:
        """Any pixels of each modality, as whole RGB values from 0 to 255 in float32."""

    def views(self) -> "dict[str, Trusted]":
        """What to look at instead, for a tracker that can weigh several pictures of a frame.

        There is one for "color", and may be one for each other sensor. All have one structure.
        """


class Trusted(NamedTuple):
    blend: Blend
    trust: Array  # how much it has shown of the target of late; 0 if it is not worth a look


B = TypeVar("B", bound=Blend)


class View(NamedTuple, Generic[B]):
    """Another way to see a frame."""

    prompt: B
    pixels: dict[str, Array]  # of only those modalities that it replaces


class Frame(NamedTuple, Generic[B]):
    """The raw modalities and how to blend them. Read it through `crop.crop`."""

    pixels: dict[str, Array]  # [canvas, channels] a modality; pixel (x, y) is row y · width + x
    size: Array  # int32 width, height
    levels: dict[str, Levels]
    prompt: B

    def prompted(self) -> jax.Array:
        """Every pixel as a tracker sees it: 8-bit [canvas, 3]."""
        return self.prompt.blend(self.pixels, self.levels).astype(np.uint8)

    def views(self) -> Trusted:
        """The prompt's, stacked in the order of their names: colour is the first."""
        views = (view for _, view in sorted(self.prompt.views().items()))
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *views)

    def seen_as(self, view: View) -> "Frame":
        return self._replace(prompt=view.prompt, pixels=self.pixels | view.pixels)


def make_frame(images: Images, prompt: Blend) -> Frame:
    """Check one moment's images and bring them to the colour frame's size, not yet padded."""
    if "color" not in images or images.keys() - {"color", *AUXILIARY}:
        raise InputError(
            f"a frame has {', '.join(sorted(images)) or 'no image'}; "
            f"give color, and any of {', '.join(AUXILIARY)}"
        )
    color = as_rgb(images["color"])
    height, width = color.shape[:2]
    errors.check_size("a frame", width, height)
    fitted = {name: _fit(name, images[name], width, height) for name in AUXILIARY if name in images}
    return Frame(
        {name: im.reshape(width * height, -1) for name, im in {"color": color, **fitted}.items()},
        np.array([width, height], np.int32),
        {name: measure(name, image) for name, image in fitted.items()},
        prompt,
    )


def next_frame(images: Images, first: Frame, name: str) -> Frame:
    """A later frame of a recording. At another size, a box would mean another place in it."""
    if images.keys() != first.pixels.keys():
        raise InputError(
            f"{name} has {', '.join(sorted(images)) or 'no image'}, and the first frame "
            f"{', '.join(sorted(first.pixels))}; give every frame the same modalities"
        )
    frame = make_frame(images, first.prompt)
    if frame.size.tolist() != first.size.tolist():
        sizes = ("{}×{}".format(*size) for size in (frame.size, first.size))
        raise InputError(
            f"{name} is {', and the first frame '.join(sizes)}; give every colour frame one size"
        )
    return frame


def as_rgb(color: np.ndarray) -> np.ndarray:
    """A colour frame as 8-bit H×W×3, also from grey or with alpha."""
    color = _with_channels("color", color)
    if color.dtype != np.uint8:
        raise InputError(f"a colour frame is {color.dtype}; convert it to uint8, from 0 to 255")
    return cv2.cvtColor(color, cv2.COLOR_GRAY2RGB) if color.shape[2] == 1 else color


def check_box(box: Sequence[float] | np.ndarray, frame: Frame) -> np.ndarray:
    """The first box as float64, once it is known to cover part of the frame."""
    try:
        values = np.array(box, np.float64).reshape(4)
    except (TypeError, ValueError):
        raise InputError(f"the box {box!r} is not four numbers; give x,y,w,h in pixels") from None
    text = ",".join(f"{value:g}" for value in values)
    if not np.isfinite(values).all() or (values[2:] < 1).any():
        raise InputError(
            f"the box {text} is empty; give x,y,w,h in pixels, with w and h at least 1"
        )
    if (values[:2] >= frame.size).any() or (values[:2] + values[2:] <= 0).any():
        raise InputError(
            f"the box {text} lies outside the {frame.size[0]}×{frame.size[1]} frame; "
            "give x,y,w,h in pixels from the top left"
        )
    if values[2:].max() > errors.MAX_BOX_SIDES * int(frame.size.max()):
        raise InputError(
            f"the box {text} is over {errors.MAX_BOX_SIDES} times as large as the frame; "
            "give x,y,w,h in pixels"
        )
    return values


def _with_channels(name: str, image: np.ndarray) -> np.ndarray:
    image = np.asarray(image)
    if not image.size or (image.ndim != 2 and image.shape[2:] not in ((1,), (3,), (4,))):
        raise InputError(f"a {name} frame has shape {image.shape}; give H×W or H×W×3")
    return np.atleast_3d(image)[..., :3]


def _fit(name: str, image: np.ndarray, width: int, height: int) -> np.ndarray:
    image = _with_channels(name, image)
    if name == "event" and image.dtype != np.uint8:
        raise InputError(f"an event frame is {image.dtype}; give uint8, with 127 for no event")
    if image.dtype.kind not in "buif":
        raise InputError(f"a {name} frame is {image.dtype}; give whole or floating-point numbers")
    if image.dtype.kind == "f":
        image = image.astype(np.float32, copy=False)
        image = _in_metres(image) if name == "depth" else image
    elif image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.int32, copy=False)
    if image.shape[:2] == (height, width):
        return image
    # Averaging would invent depths between a surface and a hole, and events between polarities.
    smooth = name == "thermal" and image.dtype != np.int32
    method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST_EXACT
    return np.atleast_3d(cv2.resize(image, (width, height), interpolation=method))


def _in_metres(depth: np.ndarray) -> np.ndarray:
    """Millimetres that were cast to floating point would all lie beyond the prompt's cap."""
    sample = depth[::8, ::8]
    readings = sample[(sample > 0) & (sample < np.inf)]
    return depth / 1000 if 20 * (readings < _MILLIMETRES_FROM).sum() < readings.size else depth
