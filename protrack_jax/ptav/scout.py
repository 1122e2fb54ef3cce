"""The fast half of `ptav`: a correlation filter and a colour model, made to be corrected.

It has no scale search. Size and aspect come from the verifier, which judges them better.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax import boxes
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.ptav.pairing import Checkpoint, Verdict
from protrack_jax.tracker import ABSENT_BELOW, Estimate, Params, Tracker
from protrack_jax.trackers.correlation import colors, features, response, scale, translation

CELLS = 32
PADDING = 1.5  # around the target, in units of its side
COLOR_WEIGHT = 0.4
MOMENTUM = 0.5  # the share of the recent velocity that the next window anticipates
SHAPE_RATE, COLOR_RATE = 0.02, 0.02  # of learning, from the scout's own boxes
FAIR_PEAK = 0.3  # a lower peak is learned from less
RETURN_PEAK = 0.25  # a higher one suggests that an absent target is back
_LABEL = response.label_spectrum(CELLS, 0.08 * CELLS / (1 + PADDING))
_NEARNESS = 0.7 + 0.3 * response.hann(CELLS)


class ScoutState(NamedTuple):
    box: Box
    velocity: jax.Array
    shape: translation.TranslationFilter
    palette: jax.Array
    trust: jax.Array  # the verifier's last score


class Findings(NamedTuple):
    """An estimate's `reuse`: for the schedule, and for `update`, where a verdict changes them."""

    peak: jax.Array  # the filter's response at the box
    motion: jax.Array
    shape_rate: jax.Array
    color_rate: jax.Array
    trust: jax.Array


def _init(params: Params, frame: Frame, box: Box) -> ScoutState:
    seen, palette = _study(frame, box)
    return ScoutState(box, jnp.zeros(2), translation.learn(seen, _LABEL), palette, jnp.float32(1))


def _locate(params: Params, state: ScoutState, frame: Frame) -> Estimate:
    window = boxes.padded(state.box.at[:2].add(MOMENTUM * state.velocity), PADDING)
    seen, bins = _observe(frame, window)
    by_shape = translation.respond(state.shape, seen)
    by_color = colors.respond(state.palette, bins, state.box[2:] / window[2:])
    scores = response.mix(by_shape, by_color, COLOR_WEIGHT) * _NEARNESS
    box = response.in_view(response.peak(scores, window)[0], state.box[2:], frame)
    peak = by_shape.ravel()[scores.argmax()]

    present = state.trust >= ABSENT_BELOW  # only the verifier says that the target is gone or back
    eagerness = present * (peak / FAIR_PEAK).clip(0, 1)
    motion = present * (boxes.center(box) - boxes.center(state.box))
    findings = Findings(peak, motion, SHAPE_RATE * eagerness, COLOR_RATE * eagerness, state.trust)
    score = state.trust - present * (state.trust - ABSENT_BELOW) * (0.5 - peak.clip(0, 0.5))
    return Estimate(box, score, window, scores, findings)


def _update(params: Params, state: ScoutState, frame: Frame, estimate: Estimate) -> ScoutState:
    findings: Findings = estimate.reuse
    seen, palette = _study(frame, estimate.box)
    return ScoutState(
        estimate.box,
        (state.velocity + findings.motion) / 2,
        translation.learn(seen, _LABEL, state.shape, findings.shape_rate),
        response.mix(state.palette, palette, findings.color_rate),
        findings.trust,
    )


SCOUT = Tracker(_init, _locate, _update)


def correct(checkpoint: Checkpoint, frame: Frame, verdict: Verdict) -> Estimate:
    """Take the verifier's size and most of its centre; a worse miss relearns more."""
    own = checkpoint.estimate
    present = verdict.score >= ABSENT_BELOW
    agreement = ((boxes.iou(own.box, verdict.box) - 0.3) / 0.4).clip(0, 1)
    middle = response.mix(boxes.center(verdict.box), boxes.center(own.box), 0.3 * agreement)
    box = boxes.around(middle, verdict.box[2:].clip(scale.MIN_SIDE, 2 * frame.size.max()))
    findings = own.reuse._replace(
        motion=present * agreement * own.reuse.motion,
        shape_rate=present * (0.7 - 0.5 * agreement),
        color_rate=present * jnp.float32(0.3),
        trust=verdict.score,
    )
    return own._replace(box=jnp.where(present, box, own.box), score=verdict.score, reuse=findings)


def _observe(frame: Frame, window: Box) -> tuple[jax.Array, jax.Array]:
    """The features, and the pixels' colour bins."""
    patch = features.sample(frame, window, CELLS * features.CELL)
    return features.fhog_with_tints(patch), colors.quantize(patch)


def _study(frame: Frame, box: Box) -> tuple[jax.Array, jax.Array]:
    """What to learn. Features fade beyond the box, lest the filter follow the background."""
    window = boxes.padded(box, PADDING)
    seen, bins = _observe(frame, window)
    share = box[2:] / window[2:]
    distance = (np.arange(CELLS) + 0.5 - CELLS / 2) / (share[:, None] * CELLS / 2 + 1)
    across, down = jnp.exp(-0.5 * distance**2)
    return seen * down[:, None] * across, colors.histograms(bins, share)
