"""A prompt that trusts each sensor as far as it shows the target. It is ours, not the paper's."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import (
    ABSENT_BELOW,
    Blend,
    Box,
    Frame,
    Params,
    Tracker,
    View,
    Wrapper,
    boxes,
    control,
    wrap,
)
from protrack_jax.filters.response import ramp
from protrack_jax.prompts.adaptive import samples
from protrack_jax.prompts.adaptive.blend import AdaptiveBlend
from protrack_jax.prompts.adaptive.witness import Witness
from protrack_jax.prompts.paper import make_blend

SURROUNDINGS = 3.2  # the side of the region that a grey picture is stretched for, over the target's
PATIENCE = 6  # frames without the target, after which that region is the whole frame
FROZEN_AFTER = 4  # repeats of a picture; a sensor of 9 Hz beside colour at 30 makes three
FROZEN_TRUST = 0.05  # of what it was: enough only where colour is blind
USABLE = 0.25  # of the best trust
MAX_LAM = 0.7
# A sensor's λ rises from 0 to MAX_LAM between these shares of the squared trust in it and colour.
FIRST_SHARE, FULL_SHARE = 0.3, 0.65


class Memory(NamedTuple):
    witnesses: dict[str, Witness]
    absent: jax.Array  # frames since the target was seen
    region: Box
    readings: dict[str, jax.Array]  # each sensor's, in that region of the last frame
    repeats: dict[str, jax.Array]  # frames for which those have not changed


@dataclasses.dataclass(frozen=True)
class AdaptivePrompt(Wrapper):
    label = "adaptive"

    def describe(self) -> dict[str, Any]:
        return {"kind": self.label, "method": 2}  # stored runs of another method are not reused

    def blend(self, modalities: Collection[str]) -> Blend:
        return make_blend(modalities)  # until `show` replaces it

    def wrap(self, tracker: Tracker, modalities: Collection[str]) -> Tracker:
        return wrap(tracker, self) if len(modalities) > 1 else tracker

    def init(self, params: Params, frame: Frame, box: Box) -> Memory:
        region, readings = _surroundings(frame, box, jnp.int32(0))
        stretched = _blend(frame, readings, dict.fromkeys(frame.pixels, jnp.float32(1)))
        alone = _each_alone(frame._replace(prompt=stretched))
        witnesses = {name: _new_witness(name, seen, box) for name, seen in alone.items()}
        return Memory(
            witnesses, jnp.int32(0), region, readings, dict.fromkeys(readings, jnp.int32(0))
        )

    def show(self, own: Memory, frame: Frame) -> View[AdaptiveBlend]:
        readings, repeats = _compare(own, frame)
        trust = {
            name: witness.trust * jnp.where(repeats.get(name, 0) < FROZEN_AFTER, 1, FROZEN_TRUST)
            for name, witness in own.witnesses.items()
        }
        return View(_blend(frame, readings, trust), {})

    def learn(
        self, own: Memory, frame: Frame[AdaptiveBlend], box: Box, score: Any, notes: Any
    ) -> Memory:
        present, repeats = score >= ABSENT_BELOW, _compare(own, frame)[1]
        witnesses = {}
        for name, seen in _each_alone(frame).items():
            # Colour is judged also without the target, as it may have gone with the light.
            heard = jnp.bool(True) if name == "color" else present & (repeats[name] == 0)
            before = own.witnesses[name]
            after = before.after(seen, box)
            if name != "color":  # a sensor that starts late is met on its first frame
                heard &= frame.levels[name].present
                after = control.select(before.frames > 0, after, _new_witness(name, seen, box))
            witnesses[name] = control.select(heard, after, before)
        absent = jnp.where(present, 0, own.absent + 1)
        return Memory(witnesses, absent, *_surroundings(frame, box, absent), repeats)


def _new_witness(name: str, frame: Frame, box: Box) -> Witness:
    """It has seen no frames, if this one lacks its sensor."""
    witness = Witness.start(frame, box)
    return witness._replace(frames=witness.frames * _is_present(name, frame))


def _is_present(name: str, frame: Frame) -> Any:
    return name == "color" or frame.levels[name].present


def _surroundings(frame: Frame, box: Box, absent: jax.Array) -> tuple[Box, dict[str, jax.Array]]:
    near = boxes.around(boxes.center(box), SURROUNDINGS * boxes.side(box))
    region = jnp.where(absent < PATIENCE, near, frame.whole)
    return region, {name: samples.across(frame, name, region) for name in frame.levels}


def _compare(own: Memory, frame: Frame) -> tuple[dict[str, jax.Array], dict[str, jax.Array]]:
    """Each sensor's readings in the last region, and for how many frames they have been so."""
    readings = {name: samples.across(frame, name, own.region) for name in frame.levels}
    same = {n: jnp.array_equal(now, own.readings[n], equal_nan=True) for n, now in readings.items()}
    return readings, {name: same[name] * (count + 1) for name, count in own.repeats.items()}


def _blend(
    frame: Frame, readings: dict[str, jax.Array], trust: dict[str, jax.Array]
) -> AdaptiveBlend:
    trust = {name: value * _is_present(name, frame) for name, value in trust.items()}
    best = jnp.stack(list(trust.values())).max()
    trust = {name: value * (value > USABLE * best) for name, value in trust.items()}
    shares = {n: trust[n] ** 2 / (trust[n] ** 2 + trust["color"] ** 2 + 1e-9) for n in readings}
    uses = {n: ramp(share, FIRST_SHARE, FULL_SHARE) for n, share in shares.items()}
    greys = {name: MAX_LAM * use / jnp.maximum(sum(uses.values()), 1) for name, use in uses.items()}

    paper = make_blend(readings)
    paper = paper._replace(weights={n: lam * (trust[n] > 0) for n, lam in paper.weights.items()})
    dye_levels = {}
    if "depth" in readings:  # the paper's dye ends at 5 m
        low, high = samples.scene_range(frame, "depth")
        dye_levels["depth"] = frame.levels["depth"]._replace(low=low, high=high)
    ranges = {name: samples.grey_range(frame, name, values) for name, values in readings.items()}
    return AdaptiveBlend(paper, dye_levels, ranges, greys, trust)


def _each_alone(frame: Frame) -> dict[str, Frame]:
    blends = {name: view.blend for name, view in frame.prompt.views().items()}
    return {n: frame._replace(prompt=b) for n, b in (blends | {"color": make_blend(())}).items()}
