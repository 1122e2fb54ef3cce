"""ProTrack's prompt: dye each auxiliary modality and blend it into the colour frame.

It works pixel by pixel, so the crop can blend just the pixels that it reads.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Tracker, Trusted
from protrack_jax.core.readings import Array, Levels, has_reading, intensity, measure
from protrack_jax.errors import InputError
from protrack_jax.io.frames import AUXILIARY
from protrack_jax.io.units import standard_depth
from protrack_jax.prompts.names import COLORMAPS, DEFAULT_LAM

Lam = float | Sequence[float] | np.ndarray | jax.Array

_RAMP = np.arange(256, dtype=np.uint8)[:, None]
_JET = cv2.applyColorMap(_RAMP, cv2.COLORMAP_JET)[:, 0, ::-1]
_SINGLE_HUES = [_RAMP * np.array(hue, np.uint8) for hue in ([1, 0, 0], [1, 1, 1])]
_POLARITY = np.digitize(_RAMP[:, 0], [64, 192])  # wide bands, as JPEG blurs the three levels
_BLUE_WHITE_RED = np.array([[0, 0, 255], [255, 255, 255], [255, 0, 0]], np.uint8)
_TABLES = np.stack([_JET, *_SINGLE_HUES])  # [colormap, level, RGB]
_EVENT_TABLES = np.stack(
    [_BLUE_WHITE_RED[_POLARITY], *(hue[[0, 127, 255]][_POLARITY] for hue in _SINGLE_HUES)]
)


class FixedBlend(NamedTuple):
    """The prompt's settings. All are traced: changing one compiles nothing."""

    weights: dict[str, Array]  # λ of each auxiliary modality
    colormap: Array  # index into COLORMAPS

    def blend(self, pixels: Mapping[str, Array], levels: Mapping[str, Levels]) -> jax.Array:
        """Eq. 2, or Eq. 4 for several modalities. Returns whole 8-bit values, as float32."""
        color = blended = jnp.asarray(pixels["color"], jnp.float32)
        if not self.weights:
            return color
        for modality, weight in self.weights.items():
            dyed = dye(modality, pixels[modality], levels[modality], self.colormap)
            known = has_reading(pixels[modality], levels[modality])
            blended = jnp.where(known, blended + weight * (dyed - color), blended)
        # The authors truncate depth, by using Pillow before 13.1, and round events, by OpenCV.
        return jnp.floor(blended) if list(self.weights) == ["depth"] else jnp.round(blended)

    def views(self) -> dict[str, Trusted]:
        return {"color": Trusted(self, np.float32(1))}


class FixedPrompt(NamedTuple):
    """The paper's prompt, as a `choice.Prompt`."""

    lam: tuple[float, ...] = (DEFAULT_LAM,)
    colormap: str = COLORMAPS[0]

    @property
    def label(self) -> str:
        return "-".join([*(f"{weight:g}" for weight in self.lam), self.colormap])

    def describe(self) -> dict[str, Any]:
        return {"kind": "fixed", **self._asdict()}

    def blend(self, modalities: Collection[str]) -> FixedBlend:
        return make_blend(modalities, self.lam, self.colormap)

    def wrap(self, tracker: Tracker, modalities: Collection[str]) -> Tracker:
        return tracker


def make_blend(
    modalities: Collection[str], lam: Lam = DEFAULT_LAM, colormap: str = "jet"
) -> FixedBlend:
    """Check the settings. `lam` is one weight for all, or one each in the order of AUXILIARY."""
    names = [name for name in AUXILIARY if name in modalities]
    if colormap not in COLORMAPS:
        raise InputError(f"unknown colormap {colormap!r}; choose one of {', '.join(COLORMAPS)}")
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(lam))
    xp: Any = jnp if traced else np
    given = xp.asarray(lam, np.float32).reshape(-1)
    if len(given) not in (1, len(names) or len(given)):
        raise InputError(
            f"lam has {len(given)} weights for {len(names)} auxiliary source(s); "
            f"give one each, in the order {', '.join(AUXILIARY)}"
        )
    weights = xp.broadcast_to(given[: len(names)], len(names))
    if not traced and not (np.all((given >= 0) & (given <= 1)) and weights.sum() <= 1 + 1e-6):
        raise InputError(
            f"lam is {', '.join(f'{value:g}' for value in given)}; "
            "each weight, and their sum, must lie in [0, 1]"
        )
    return FixedBlend(dict(zip(names, weights, strict=True)), np.int32(COLORMAPS.index(colormap)))


def dye(modality: str, pixels: Array, levels: Levels, colormap: Array) -> jax.Array:
    """The paper's Color(): [..., C] readings to [..., 3] 8-bit RGB."""
    span = levels.high - levels.low
    scale = jnp.where(span > 0, jnp.divide(255, span), 0)
    level = (intensity(modality, pixels, levels) - levels.low) * scale
    index = jnp.nan_to_num(jnp.round(level)).clip(0, 255).astype(jnp.int32)
    tables = jnp.asarray(_EVENT_TABLES if modality == "event" else _TABLES)
    dyed = tables.reshape(-1, 3).at[256 * colormap + index].get(mode="promise_in_bounds")
    if pixels.shape[-1] == 3 and pixels.dtype == np.uint8:
        return jnp.where(levels.colored & (colormap == COLORMAPS.index("jet")), pixels, dyed)
    return dyed


def apply_prompt(
    color: Array,
    *,
    depth: Array | None = None,
    thermal: Array | None = None,
    event: Array | None = None,
    lam: Lam = DEFAULT_LAM,
    colormap: str = "jet",
    depth_scale: float | None = None,
) -> jax.Array:
    """Prompt one whole frame, and return 8-bit RGB. Works under jit and vmap, also over `lam`.

    `color` is 8-bit H×W×3 RGB; the others are H×W or H×W×3 at the same size.
    `depth_scale` is readings a metre; by default it is found as for a recording.
    """
    given = {"color": color, "depth": depth, "thermal": thermal, "event": event}
    images = {name: jnp.atleast_3d(image) for name, image in given.items() if image is not None}
    for name, image in images.items():
        if image.ndim != 3 or image.shape[:2] != color.shape[:2] or image.shape[2] not in (1, 3):
            raise InputError(
                f"{name} has shape {image.shape}, not {color.shape[:2]} with 1 or 3 channels; "
                "resize it to the colour frame, and use jax.vmap for a batch"
            )
    if color.dtype != np.uint8:
        raise InputError(f"color is {color.dtype}; convert it to uint8, from 0 to 255")
    if depth is not None:
        images["depth"] = standard_depth(images["depth"], depth_scale)
    prompt = make_blend(images, lam, colormap)
    levels = {name: measure(name, images[name]) for name in prompt.weights}
    blended = prompt.blend(images, levels).astype(jnp.uint8)
    return jnp.broadcast_to(blended, (*color.shape[:2], 3))
