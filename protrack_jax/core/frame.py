"""One moment of a recording: its images, checked and brought to one size."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax import errors
from protrack_jax.core.readings import Array, Levels, measure
from protrack_jax.errors import InputError
from protrack_jax.io.frames import Images
from protrack_jax.io.rig import Rig


class Blend(Protocol):
    """A prompt as one frame carries it: a pytree of settings, which are traced."""

    def blend(self, pixels: Mapping[str, Array], levels: Mapping[str, Levels]) -> jax.Array:
        """Any pixels of each modality, as whole RGB values from 0 to 255 in float32."""

    def views(self) -> dict[str, Trusted]:
        """What to look at instead, for a tracker that can weigh several pictures of a frame.

        There is one for "color", and may be one for each other sensor. All have one structure.
        """


class Trusted(NamedTuple):
    blend: Blend
    trust: Array  # how much it has shown of the target of late; 0 if it is not worth a look


class View[B: Blend](NamedTuple):
    """Another way to see a frame."""

    prompt: B
    pixels: dict[str, Array]  # of only those modalities that it replaces


class Frame[B: Blend](NamedTuple):
    """The raw modalities and how to blend them. Read it through `crop.crop`."""

    pixels: dict[str, Array]  # [canvas, channels] a modality; pixel (x, y) is row y · width + x
    size: Array  # int32 width, height
    levels: dict[str, Levels]
    prompt: B

    @property
    def whole(self) -> jax.Array:
        """The box around all of it."""
        return jnp.concatenate([jnp.zeros(2), self.size])

    def prompted(self) -> jax.Array:
        """Every pixel as a tracker sees it: 8-bit [canvas, 3]."""
        return self.prompt.blend(self.pixels, self.levels).astype(np.uint8)

    def views(self) -> Trusted:
        """The prompt's, stacked in the order of their names: colour is the first."""
        views = (view for _, view in sorted(self.prompt.views().items()))
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *views)

    def seen_as(self, view: View) -> Frame:
        return self._replace(prompt=view.prompt, pixels=self.pixels | view.pixels)


def make_frame(images: Images, prompt: Blend, rig: Rig | None = None) -> Frame:
    """Check one moment's images and bring them to the reference's size, not yet padded."""
    rig = rig or Rig()
    color, sensors = rig.fit(images)
    height, width = color.shape[:2]
    pixels = {"color": color, **{name: sensor.pixels for name, sensor in sensors.items()}}
    levels = {
        name: measure(name, readings, rig.is_published)._replace(
            present=np.bool(present), gapped=np.bool(gapped)
        )
        for name, (_, readings, present, gapped) in sensors.items()
    }
    return Frame(
        {name: image.reshape(width * height, -1) for name, image in pixels.items()},
        np.array([width, height], np.int32),
        levels,
        prompt,
    )


def next_frame(images: Images, first: Frame, name: str, rig: Rig | None = None) -> Frame:
    """A later frame of a recording. At another size, a box would mean another place in it."""
    frame = make_frame(images, first.prompt, rig)
    if frame.pixels.keys() != first.pixels.keys():
        raise InputError(
            f"{name} has {', '.join(sorted(images))}, and the first frame "
            f"{', '.join(sorted(first.pixels))}; give the first frame every modality"
        )
    if frame.size.tolist() != first.size.tolist():
        sizes = ("{}×{}".format(*size) for size in (frame.size, first.size))
        raise InputError(
            f"{name} is {', and the first frame '.join(sizes)}; give all its frames one size"
        )
    return frame


def check_box(box: Sequence[float] | np.ndarray, frame: Frame) -> np.ndarray:
    """The first box as float64, once it is known to cover part of the frame."""
    try:
        values = np.array(box, np.float64).reshape(4)
    except TypeError, ValueError:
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
