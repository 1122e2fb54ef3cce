"""One frame under the adaptive prompt: the paper's picture, and each sensor's own in grey."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Trusted
from protrack_jax.core.readings import Array, Levels, has_reading, intensity
from protrack_jax.prompts.paper import FixedBlend

HEADROOM = 18  # grey levels left beyond each end of the range that is stretched


class AdaptiveBlend(NamedTuple):
    paper: FixedBlend
    dye_levels: dict[str, Levels]  # in place of the frame's, for the paper's dye
    ranges: dict[str, Array]  # of each sensor's `brightness`, which its grey picture spans
    greys: dict[str, Array]  # λ of each grey picture
    trust: dict[str, Array]  # in colour and in each sensor

    def blend(self, pixels: Mapping[str, Array], levels: Mapping[str, Levels]) -> jax.Array:
        prompted = blended = self.paper.blend(pixels, {**levels, **self.dye_levels})
        for name, weight in self.greys.items():
            weight = jnp.where(has_reading(pixels[name], levels[name]), weight, 0)
            blended += weight * (self._alone(name, pixels[name], levels[name]) - prompted)
        return jnp.round(blended)

    def views(self) -> dict[str, Trusted]:
        return {
            shown: Trusted(
                self._replace(greys={name: jnp.float32(name == shown) for name in self.greys}),
                trust,
            )
            for shown, trust in self.trust.items()
        }

    def _alone(self, name: str, pixels: Array, levels: Levels) -> jax.Array:
        grey = brightness(name, intensity(name, pixels, levels))
        if name != "event":
            low, high = self.ranges[name]
            grey = HEADROOM + (grey - low) * ((255 - 2 * HEADROOM) / (high - low))
        grey = jnp.nan_to_num(grey).clip(0, 255)[..., None]
        if name != "event" and pixels.shape[-1] == 3:  # the camera may have dyed it already
            return jnp.where(levels.colored, pixels, grey)
        return grey


def brightness(name: str, readings: jax.Array) -> jax.Array:
    """NaN where there is no reading. Depth is inverted, which spends the greys on what is near."""
    return jnp.where(readings > 0, 1 / readings, jnp.nan) if name == "depth" else readings
