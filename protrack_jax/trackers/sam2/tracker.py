"""SAM 2 as a box tracker: crop, segment, judge the mask, and remember it if it is trusted."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, boxes, control, crop
from protrack_jax.core.tracker import ABSENT_BELOW, Estimate, Mask, Params, Tracker
from protrack_jax.trackers.sam2 import distance, masks, views
from protrack_jax.trackers.sam2.config import Sam2Config
from protrack_jax.trackers.sam2.eye import MASK_STRIDE, Eye
from protrack_jax.trackers.sam2.identity import palette_of
from protrack_jax.trackers.sam2.search import Search, window_around
from protrack_jax.trackers.sam2.target import Glimpse, Judgement, Target, judge, learn, miss
from protrack_jax.trackers.sam2.views import Sight, Views

RESTLESS_INTERVAL = 0.5  # of `memory_interval`, for a target whose mask changes fast
THUMBNAIL = 16  # pixels on a side, which are enough to tell one scene from another
FOLLOWED_MISSES = 3  # after this many, it searches where it likes, and not at a mere guess


class Sam2State(NamedTuple):
    views: Views
    target: Target
    search: Search


class Evidence(NamedTuple):
    """An estimate's `reuse`."""

    sight: Sight
    glimpse: Glimpse
    judgement: Judgement


def build(config: Sam2Config, stride: int = 1) -> Tracker:
    """Its pace of learning is set for every frame. With a `stride`, one look stands for so many."""
    return Tracker(
        functools.partial(_init, config, stride),
        functools.partial(_locate, config),
        functools.partial(_update, config, stride),
        _correct,
    )


def _init(config: Sam2Config, stride: int, params: Params, frame: Frame, box: Box) -> Sam2State:
    window = window_around(box, config.search_factor, frame.size)
    known, sight = views.start(Eye(config, params), frame, window, box)
    glimpse = _measure(sight, distance.read(frame, window, len(sight.logits)), window, frame)
    return Sam2State(known, Target.start(box, glimpse, stride), Search.start())


def _locate(config: Sam2Config, params: Params, state: Sam2State, frame: Frame) -> Estimate:
    known, target, search = state
    window = search.window(target.expected, config.search_factor, frame.size)
    cells = config.crop_size // MASK_STRIDE
    expected = crop.to_crop(search.expected(target.expected), window, cells)
    distances = distance.read(frame, window, cells)
    veto = target.distance.veto(distances, search.lost)
    hints = views.Hints(expected, veto, target.log_odds, target.extent.caution, search.lost > 0)
    sight = views.see(Eye(config, params), known, frame, window, hints)
    glimpse = _measure(sight, distances, window, frame)
    judgement = judge(target, glimpse, search.lost)
    evidence, mask = Evidence(sight, glimpse, judgement), Mask(window, sight.logits)
    return Estimate(judgement.box, judgement.score, window, sight.logits, evidence, mask)


def _update(
    config: Sam2Config, stride: int, params: Params, state: Sam2State, _: Frame, estimate: Estimate
) -> Sam2State:
    known, target, search = state
    sight, glimpse, judgement = estimate.reuse
    present = estimate.score >= ABSENT_BELOW
    interval = config.memory_interval * jnp.where(target.extent.is_restless, RESTLESS_INTERVAL, 1)
    eye, trusted = Eye(config, params), judgement.trusted
    known = views.learn(eye, known, sight, present, trusted, interval, stride)
    seen = learn(target, glimpse, judgement._replace(box=estimate.box), search.lost, stride)
    missed = miss(target, judgement, search.lost), search.after_miss(judgement.lead)
    return Sam2State(known, *control.select(present, (seen, Search.start()), missed))


def _correct(
    params: Params, state: Sam2State, frame: Frame, box: Box, score: jax.Array
) -> tuple[Sam2State, Box]:
    """Look there next. A box whose score says absent is a guess, so misses go on counting."""
    seen = score >= ABSENT_BELOW
    follows = seen | (state.search.lost < FOLLOWED_MISSES)
    told = state.target._replace(box=box, size=box[2:], motion=state.target.motion.halted())
    target = control.select(follows, told, state.target)
    search = control.select(seen, Search.start(), state.search)
    return state._replace(target=target, search=search), box


def _measure(sight: Sight, distances: jax.Array, window: Box, frame: Frame) -> Glimpse:
    logits = sight.logits
    cell = window[2] / len(logits)
    edges = boxes.corners(crop.to_frame(masks.bounding_box(logits), window, len(logits)))
    thumbnail = crop.crop(frame, frame.whole, THUMBNAIL, sensor="color", filter="nearest")
    return Glimpse(
        box=crop.to_frame(masks.body_box(logits), window, len(logits)),
        area=(logits > 0).sum() * cell**2,
        cut=jnp.stack([edges[:2] < cell, edges[2:] > frame.size - cell]),
        distance=distance.of_mask(distances, logits),
        scene=palette_of(thumbnail, jnp.ones(thumbnail.shape[:2])),
        log_odds=sight.log_odds,
        presence=sight.presence,
        quality=sight.quality,
    )
