"""How much one sensor shows of the target.

A segmenter's own confidence cannot say: once it has remembered a blob in smoke, it is sure of that
blob. A correlation filter recognises only texture that really moves with the box.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame
from protrack_jax.filters import features, response, template
from protrack_jax.filters.translation import LinearFilter

FIRST_PEAK = 0.4  # assumed until there is a second frame
NOISE_PEAK = 0.1  # what a filter finds in noise
LEAST_TRUST = 0.02
PEAK_RATE, TEMPLATE_RATE = 0.1, 0.03


class Witness(NamedTuple):
    template: LinearFilter
    peak: jax.Array  # its mean fit of late
    frames: jax.Array

    @classmethod
    def start(cls, frame: Frame, box: Box) -> Witness:
        first = template.learn(_observe(frame, box), box)
        return cls(first, jnp.float32(FIRST_PEAK), jnp.float32(1))

    @property
    def trust(self) -> jax.Array:
        return jnp.maximum(self.peak - NOISE_PEAK, LEAST_TRUST)

    def after(self, frame: Frame, box: Box) -> Witness:
        seen = _observe(frame, box)
        peak = template.peak(template.respond(self.template, seen), box)[1]
        return Witness(
            response.mix(self.template, template.learn(seen, box), TEMPLATE_RATE),
            response.mix(self.peak, peak, jnp.maximum(1 / self.frames, PEAK_RATE)),
            self.frames + 1,
        )


def _observe(frame: Frame, box: Box) -> jax.Array:
    return features.fhog(template.sample(frame, box))  # gradients alone: a blank shows nothing
