"""SAM 2 as a box tracker: crop, segment, judge the mask, and remember it if it is trusted."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, boxes, control, crop
from protrack_jax.core.tracker import ABSENT_BELOW, Estimate, Mask, Params, Tracker
from protrack_jax.engine.device import Precision
from protrack_jax.errors import InputError, require_range
from protrack_jax.models.sam2.mask_decoder import Masks
from protrack_jax.models.sam2.memory_attention import MemoryIndex
from protrack_jax.models.sam2.network import MAX_MEMORIES, Bank, Sam2
from protrack_jax.trackers.sam2 import masks
from protrack_jax.trackers.sam2.search import Search, window_around
from protrack_jax.trackers.sam2.target import Glimpse, Judgement, Target, judge, learn

MASK_STRIDE = 4
# The first memory is the only one known to be right. Weighed up, it keeps masks from creeping.
FIRST_FRAME_WEIGHT = 4.0
FOLLOWED_MISSES = 3  # after this many, it searches where it likes, and not at a mere guess


@dataclasses.dataclass(frozen=True)
class Sam2Config:
    precision: Precision = "auto"
    crop_size: int = 192  # the network's input side
    search_factor: float = 3.2  # the search region's side over the target's
    memories: int = 4  # remembered frames, the first included
    memory_interval: int = 3  # frames between memories while the target's looks hold steady

    def __post_init__(self) -> None:
        require_range("crop_size", self.crop_size, 64, 1024)
        require_range("search_factor", self.search_factor, 1.5, 16)
        require_range("memories", self.memories, 2, MAX_MEMORIES)
        require_range("memory_interval", self.memory_interval, 1, 1000)
        if self.crop_size % 32:
            raise InputError(f"crop_size is {self.crop_size}; give a multiple of 32")


class Sam2State(NamedTuple):
    bank: Bank
    projected: MemoryIndex  # the bank as attention reads it, which changes only with the bank
    unremembered: jax.Array  # frames since the last memory
    target: Target
    search: Search


class Evidence(NamedTuple):
    """An estimate's `reuse`."""

    coarse: jax.Array
    token: jax.Array
    glimpse: Glimpse
    judgement: Judgement


def build(config: Sam2Config, stride: int = 1) -> Tracker:
    """Its pace of learning is set for every frame. With a `stride`, one look stands for so many."""
    return Tracker(
        functools.partial(_init, config),
        functools.partial(_locate, config),
        functools.partial(_update, config, stride),
        _correct,
    )


def _init(config: Sam2Config, params: Params, frame: Frame, box: Box) -> Sam2State:
    window = window_around(box, config.search_factor, frame.size)
    pixels = crop.crop(frame, window, config.crop_size)
    features = _network(params, "encode_image", pixels)
    given = crop.to_crop(box, window, config.crop_size)
    found = _network(params, "segment_box", features, boxes.corners(given))
    best = masks.choose_first(found.logits, found.quality, given / MASK_STRIDE)
    logits = masks.confine(found.logits[best], given / MASK_STRIDE)

    mask = (_upsample(logits) > 0).astype(jnp.float32)
    memory = _network(params, "encode_memory", features.coarse, mask, found.tokens[best], 1.0)
    bank = Bank.start(memory, config.memories)
    glimpse = _measure(logits, pixels, window, frame, found, best)
    index = _network(params, "index", bank, FIRST_FRAME_WEIGHT)
    return Sam2State(bank, index, jnp.int32(0), Target.start(box, glimpse), Search.start())


def _locate(config: Sam2Config, params: Params, state: Sam2State, frame: Frame) -> Estimate:
    window = state.search.window(state.target.last_seen, config.search_factor, frame.size)
    pixels = crop.crop(frame, window, config.crop_size)
    features = _network(params, "encode_image", pixels)
    found = _network(params, "segment_remembered", features, state.projected)

    expected = state.search.expected(state.target.last_seen)
    expected = crop.to_crop(expected, window, config.crop_size // MASK_STRIDE)
    best = 1 + masks.choose(found.logits[1:], found.quality[1:], expected)
    logits = masks.isolate(found.logits[best], expected)
    glimpse = _measure(logits, pixels, window, frame, found, best)
    judgement = judge(state.target, glimpse, state.search.lost)
    evidence = Evidence(features.coarse, found.tokens[best], glimpse, judgement)
    return Estimate(judgement.box, judgement.score, window, logits, evidence, Mask(window, logits))


def _update(
    config: Sam2Config, stride: int, params: Params, state: Sam2State, _: Frame, estimate: Estimate
) -> Sam2State:
    coarse, token, glimpse, judgement = estimate.reuse
    present = estimate.score >= ABSENT_BELOW

    def remember() -> tuple[Bank, MemoryIndex]:
        mask = jax.nn.sigmoid(_upsample(estimate.score_map))
        bank = state.bank.add(_network(params, "encode_memory", coarse, mask, token, 1.0))
        return bank, _network(params, "index", bank, FIRST_FRAME_WEIGHT)

    overdue = state.unremembered + 1 >= config.memory_interval
    due = present & judgement.trusted & (judgement.changing | overdue)
    bank, index = control.if_per_lane(due, remember, (state.bank, state.projected))
    seen = learn(state.target, glimpse, judgement._replace(box=estimate.box)), Search.start()
    missed = state.target, state.search.after_miss(judgement.lead)
    unremembered = jnp.where(due, 0, state.unremembered + 1)
    target, search = control.select(present, seen, missed)

    def learn_again(_: jax.Array, target: Target) -> Target:
        return learn(target, glimpse, judge(target, glimpse, jnp.int32(0)))

    if stride > 1:
        target = jax.lax.fori_loop(0, present * (stride - 1), learn_again, target)
    return Sam2State(bank, index, unremembered, target, search)


def _correct(
    params: Params, state: Sam2State, frame: Frame, box: Box, score: jax.Array
) -> tuple[Sam2State, Box]:
    """Look there next. A box whose score says absent is a guess, so misses go on counting."""
    seen = score >= ABSENT_BELOW
    follows = seen | (state.search.lost < FOLLOWED_MISSES)
    target = control.select(follows, state.target._replace(box=box, size=box[2:]), state.target)
    search = control.select(seen, Search.start(), state.search)
    return state._replace(target=target, search=search), box


@functools.partial(jax.jit, static_argnums=1)  # so `init` and `locate` share one trace of a stage
def _network(params: Params, stage: str, *inputs: Any) -> Any:
    return Sam2().apply({"params": params}, *inputs, method=stage)


def _upsample(logits: jax.Array) -> jax.Array:
    return jax.image.resize(logits, (MASK_STRIDE * len(logits),) * 2, "linear")


def _measure(
    logits: jax.Array, pixels: jax.Array, window: Box, frame: Frame, found: Masks, best: jax.Array
) -> Glimpse:
    cell = window[2] / len(logits)
    edges = boxes.corners(crop.to_frame(masks.bounding_box(logits), window, len(logits)))
    return Glimpse(
        box=crop.to_frame(masks.body_box(logits), window, len(logits)),
        area=(logits > 0).sum() * cell**2,
        cut=jnp.stack([edges[:2] < cell, edges[2:] > frame.size - cell]),
        palette=masks.palette(pixels[2::MASK_STRIDE, 2::MASK_STRIDE], logits > 0),
        presence=found.presence,
        quality=found.quality[best],
    )
