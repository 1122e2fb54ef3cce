"""The fast half of `ptav`: a correlation filter and a colour model, made to be corrected.

It has no scale search. Size and aspect come from the verifier, which judges them better.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import ABSENT_BELOW, CERTAIN, Box, Estimate, Frame, Params, Tracker, boxes
from protrack_jax.filters import colors, features, response, scale, translation

CELLS = 32
PADDING = 1.5  # around the target, in units of its side
COLOR_WEIGHT = 0.4
MOMENTUM = 0.5  # the share of the recent velocity that the next window anticipates
SHAPE_RATE, COLOR_RATE = 0.02, 0.02  # of learning, from its own boxes
FAIR_PEAK = 0.3  # a lower peak is learned from less
_LABEL = response.label_spectrum(CELLS, 0.08 * CELLS / (1 + PADDING))
_NEARNESS = 0.7 + 0.3 * response.hann(CELLS)


class FilterState(NamedTuple):
    box: Box
    velocity: jax.Array
    shape: translation.TranslationFilter
    palette: jax.Array
    trust: jax.Array  # the last correction's score


class _Lesson(NamedTuple):
    """What `update` is to learn, and how fast."""

    motion: jax.Array
    shape_rate: jax.Array
    color_rate: jax.Array
    trust: jax.Array


def _init(params: Params, frame: Frame, box: Box) -> FilterState:
    seen, palette = _sample_to_learn(frame, box)
    return FilterState(box, jnp.zeros(2), translation.learn(seen, _LABEL), palette, jnp.float32(1))


def _locate(params: Params, state: FilterState, frame: Frame) -> Estimate:
    window = boxes.padded(state.box.at[:2].add(MOMENTUM * state.velocity), PADDING)
    seen, bins = _observe(frame, window)
    by_shape = translation.respond(state.shape, seen)
    by_color = colors.respond(state.palette, bins, state.box[2:] / window[2:])
    scores = response.mix(by_shape, by_color, COLOR_WEIGHT) * _NEARNESS
    box = response.in_view(response.peak(scores, window)[0], state.box[2:], frame)
    peak = by_shape.ravel()[scores.argmax()]

    present = state.trust >= ABSENT_BELOW  # only a correction says that the target is gone or back
    eagerness = present * (peak / FAIR_PEAK).clip(0, 1)
    motion = present * (boxes.center(box) - boxes.center(state.box))
    lesson = _Lesson(motion, SHAPE_RATE * eagerness, COLOR_RATE * eagerness, state.trust)
    score = state.trust - present * (state.trust - ABSENT_BELOW) * (0.5 - peak.clip(0, 0.5))
    return Estimate(box, score, window, scores, lesson, match=peak)


def _update(params: Params, state: FilterState, frame: Frame, estimate: Estimate) -> FilterState:
    lesson: _Lesson = estimate.reuse
    seen, palette = _sample_to_learn(frame, estimate.box)
    return FilterState(
        estimate.box,
        (state.velocity + lesson.motion) / 2,
        translation.learn(seen, _LABEL, state.shape, lesson.shape_rate),
        response.mix(state.palette, palette, lesson.color_rate),
        lesson.trust,
    )


def _correct(
    params: Params, state: FilterState, frame: Frame, box: Box, score: jax.Array
) -> tuple[FilterState, Box]:
    """Take the given size and most of the given centre; a worse miss relearns more."""
    own, present = _locate(params, state, frame), score >= ABSENT_BELOW
    agreement = ((boxes.iou(own.box, box) - 0.3) / 0.4).clip(0, 1)
    middle = response.mix(boxes.center(box), boxes.center(own.box), 0.3 * agreement)
    fitted = boxes.around(middle, box[2:].clip(scale.MIN_SIDE, 2 * frame.size.max()))
    box = jnp.where(score >= CERTAIN, box, jnp.where(present, fitted, own.box))
    lesson = _Lesson(
        motion=present * agreement * own.reuse.motion,
        shape_rate=present * (0.7 - 0.5 * agreement),
        color_rate=present * jnp.float32(0.3),
        trust=jnp.float32(score),
    )
    return _update(params, state, frame, own._replace(box=box, reuse=lesson)), box


COLOR_FILTER = Tracker(_init, _locate, _update, _correct)


def _observe(frame: Frame, window: Box) -> tuple[jax.Array, jax.Array]:
    """The features, and the pixels' colour bins."""
    patch = features.sample(frame, window, CELLS * features.CELL)
    return features.fhog_with_tints(patch), colors.quantize(patch)


def _sample_to_learn(frame: Frame, box: Box) -> tuple[jax.Array, jax.Array]:
    window = boxes.padded(box, PADDING)
    seen, bins = _observe(frame, window)
    share = box[2:] / window[2:]
    return response.faded(seen, share), colors.histograms(bins, share)
