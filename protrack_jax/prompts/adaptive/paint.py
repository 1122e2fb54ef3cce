"""The adaptive prompt: what it remembers, and the blend that it chooses for each frame.

The dye draws the scene from the auxiliary modality in the colours that the target and its
surroundings had when they were last clear. So λ can rise as colour fails, and the target still
looks as the tracker remembers it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import ABSENT_BELOW, Box, Frame, View, boxes, control
from protrack_jax.core.readings import Array, Levels, intensity
from protrack_jax.prompts.adaptive import cues, samples
from protrack_jax.prompts.adaptive.cues import Cue
from protrack_jax.prompts.adaptive.events import as_density
from protrack_jax.prompts.adaptive.exposure import MAX_GAIN, Exposure, meter

USELESS, USEFUL = 0.35, 0.65  # the worth of a cue at which λ starts to rise, and stops
LENIENCY = 0.25  # how much less it takes when colour is blind
CONTRAST = 120.0  # the least distance between the dye's two colours
COLOR_RATE = 0.05
PATIENCE = 0.8  # the share of trust that outlasts a frame without the target
_TINT = np.array([80, 0, -40], np.float32)  # for a target without a colour of its own


class Settings(NamedTuple):
    """All are traced, so an ablation compiles nothing."""

    clear_lam: float = 0.3  # of a useful modality, while colour shows the target well
    blind_lam: float = 0.85  # and while it shows nothing
    max_gain: float = MAX_GAIN


class Memory(NamedTuple):
    settings: Settings
    box: Box  # where the target was last seen
    trust: jax.Array  # in that place and in the cues: 1, and falling while the target is absent
    colors: jax.Array  # [surroundings, target] in RGB, after the lift
    tint: jax.Array  # added to the target's colour in the dye
    cues: dict[str, Cue]


class Paint(NamedTuple):
    """One frame's `Blend`."""

    weights: dict[str, jax.Array]  # λ of each auxiliary modality
    fading: jax.Array  # the share of it that falls on what is unlike the target
    exposure: Exposure
    blindness: jax.Array
    dye: jax.Array  # [unlike the target, like it] in RGB
    cues: dict[str, Cue]

    def blend(self, pixels: Mapping[str, Array], levels: Mapping[str, Levels]) -> jax.Array:
        color = blended = self.exposure.lift(pixels["color"])
        for name, weight in self.weights.items():
            readings = _known(name, intensity(name, pixels[name], levels[name]))
            like = cues.target_probability(self.cues[name], name, readings)[..., None]
            dyed = self.dye[0] + like * (self.dye[1] - self.dye[0])
            share = jnp.where(jnp.isnan(readings)[..., None], 0, jnp.maximum(like, self.fading))
            blended += weight * share * (dyed - color)
        return jnp.round(blended)


def start(settings: Settings, frame: Frame, box: Box) -> Memory:
    frame = frame.seen_as(as_density(frame, box))
    settings = Settings(*map(jnp.float32, settings))
    exposure, _ = meter(frame, box, settings.max_gain)
    known = {name: cues.start(name, _around(frame, name, box)) for name in frame.levels}
    colors = _colors(frame, box, exposure)
    # A grey camera leaves every hue free to mark the target with, if that can be done at once.
    useful = jnp.array([cue.worth > USELESS for cue in known.values()]).any()
    tint = jnp.where(useful & (jnp.ptp(colors, axis=1).max() < 3), _TINT, 0.1 * _TINT)
    return Memory(settings, box, jnp.float32(1), colors, tint, known)


def choose(memory: Memory, frame: Frame) -> View[Paint]:
    """A new frame's prompt, before the tracker has seen it."""
    density = as_density(frame, memory.box)
    frame = frame.seen_as(density)
    clear_lam, blind_lam, max_gain = memory.settings
    # A lost target may be anywhere, so the whole frame comes to count as its surroundings.
    anywhere = boxes.around(frame.size / 2, frame.size / samples.SPAN)
    region = anywhere + memory.trust * (memory.box - anywhere)
    exposure, blindness = meter(frame, region, max_gain, memory.colors[0].mean())
    known = {
        name: cues.refresh(cue, name, _around(frame, name, region))
        for name, cue in memory.cues.items()
    }
    bar = USELESS - LENIENCY * blindness
    uses = {n: ((cue.worth - bar) / (USEFUL - USELESS)).clip(0, 1) for n, cue in known.items()}
    need = jnp.maximum(blindness, 0.4 * (1 - 1 / exposure.gain))  # a lifted picture is never clear
    lam = (clear_lam + need * (blind_lam - clear_lam)) / jnp.maximum(sum(uses.values()), 1)

    surroundings, target = memory.colors
    apart = target - surroundings + memory.tint
    apart *= jnp.maximum(CONTRAST / (jnp.linalg.norm(apart) + 1e-6), 1)
    target = (surroundings + apart).clip(0, 255)
    dye = jnp.stack([(target - apart).clip(0, 255), target])
    weights = {name: lam * use for name, use in uses.items()}
    fading = jnp.maximum(memory.trust, blindness)  # a lost target may return at another depth
    return View(Paint(weights, fading, exposure, blindness, dye, known), density.pixels)


def learn(memory: Memory, frame: Frame[Paint], box: Box, score: jax.Array) -> Memory:
    """Take in where the tracker found the target in a frame seen as `choose` said, if it did."""
    paint = frame.prompt
    known = {n: cues.learn(cue, n, _around(frame, n, box)) for n, cue in paint.cues.items()}
    change = _colors(frame, box, paint.exposure) - memory.colors
    colors = memory.colors + COLOR_RATE * (1 - paint.blindness) ** 2 * change
    seen = memory._replace(box=box, trust=jnp.float32(1), colors=colors, cues=known)
    return control.select(
        score >= ABSENT_BELOW, seen, memory._replace(trust=PATIENCE * memory.trust)
    )


def _colors(frame: Frame, box: Box, exposure: Exposure) -> jax.Array:
    color = exposure.lift(samples.around(frame, "color", box))
    return jnp.stack([color[samples.OUTSIDE].mean(axis=0), color[samples.CORE].mean(axis=0)])


def _around(frame: Frame, name: str, box: Box) -> jax.Array:
    return _known(name, samples.around(frame, name, box)[:, 0])


def _known(name: str, values: jax.Array) -> jax.Array:
    """NaN where the sensor has no reading."""
    return jnp.where((values <= 0) & (name == "depth"), jnp.nan, values)
