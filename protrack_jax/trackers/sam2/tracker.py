"""SAM 2 as a box tracker."""

import functools
import os
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax import boxes, crop, rare
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.models.sam2.memory_attention import MemoryIndex
from protrack_jax.models.sam2.network import Bank, Sam2
from protrack_jax.tracker import Estimate, Params, Tracker
from protrack_jax.trackers.sam2 import masks, search
from protrack_jax.trackers.sam2.config import Sam2Config

E = lambda k, d: float(os.environ.get(k, d))


class Sam2State(NamedTuple):
    bank: Bank
    index: MemoryIndex
    box: Box
    size: jax.Array
    area: jax.Array
    stretch: jax.Array
    palettes: jax.Array
    usual: jax.Array
    lost: jax.Array
    tiles: jax.Array
    lead: Box
    unremembered: jax.Array


class Evidence(NamedTuple):
    coarse: jax.Array
    token: jax.Array
    log: Any


@functools.partial(jax.jit, static_argnums=1)
def _net(params: Params, stage: str, *inputs: Any) -> Any:
    return Sam2().apply({"params": params}, *inputs, method=stage)


def _upsample(logits):
    return jax.image.resize(logits, (4 * len(logits),) * 2, "linear")


def init(config: Sam2Config, params: Params, frame: Frame, box: Box) -> Sam2State:
    window = search.window_around(box, config.search_factor)
    cells = config.crop_size // 4
    pixels = crop.crop(frame, window, config.crop_size)
    features = _net(params, "encode_image", pixels)
    given = crop.to_crop(box, window, config.crop_size)
    found = _net(params, "segment_box", features, boxes.corners(given))
    fits = boxes.iou(jax.vmap(masks.bounding_box)(found.logits), given / 4)
    best = jnp.argmax(fits + 0.5 * found.quality)
    logits = jnp.where(masks.inside(given / 4, cells), found.logits[best], jnp.minimum(found.logits[best], -1))
    mask = (_upsample(found.logits[best]) > 0) & masks.inside(given, config.crop_size)
    memory = _net(
        params, "encode_memory", features.coarse, mask * 1.0, found.tokens[best], jnp.float32(1)
    )
    bank = Bank.start(memory, config.memories)
    zero = jnp.int32(0)
    body = crop.to_frame(masks.body_box(logits), window, cells)
    stretch = (box[2:] / body[2:]).clip(0.7, 1.4) ** 0.5 * E("SCALE", 0.97)
    area = (logits > 0).sum() * (window[2] / cells) ** 2
    palettes = jnp.stack([masks.palette(pixels, logits)] * 2)
    return Sam2State(bank, _net(params, "index", bank), box, box[2:], area, stretch, palettes,
                     jnp.float32(3.5), zero, zero, jnp.zeros(4), zero)


def aimed_at(state, box):
    return state._replace(box=box, size=box[2:], lost=jnp.int32(0), lead=jnp.zeros(4))


def locate(config: Sam2Config, params: Params, state: Sam2State, frame: Frame) -> Estimate:
    cells = config.crop_size // 4
    usual = search.window_around(boxes.around(boxes.center(state.box), state.size), config.search_factor)
    has_lead = state.lead[2] > 0
    sweeping = search.is_sweeping(state.lost) & ~has_lead
    window = jnp.where(sweeping, search.tile(usual, state.tiles, frame.size), search.widened(usual, state.lost, frame.size))
    window = jnp.where(has_lead, search.window_around(state.lead, config.search_factor), window)
    pixels = crop.crop(frame, window, config.crop_size)
    features = _net(params, "encode_image", pixels)
    found = _net(params, "segment_remembered", features, state.index)
    expected = crop.to_crop(jnp.where(has_lead, state.lead, state.box), window, cells)
    candidates = jax.vmap(masks.bounding_box)(found.logits[1:])
    shaped = boxes.around(boxes.center(candidates), expected[2:])
    fit = (boxes.iou(candidates, expected) + boxes.iou(candidates, shaped)) / 2
    best = 1 + jnp.argmax(found.quality[1:] + E("FIT", 0.4) * fit)
    logits = masks.drop_strays(found.logits[best], expected)
    seen = crop.to_frame(masks.body_box(logits), window, cells)
    seen = boxes.around(boxes.center(seen), seen[2:] * state.stretch)
    palette = masks.palette(pixels, logits)
    h = jnp.sqrt(state.palettes * palette).sum(axis=1).max()
    quality = found.quality[best]
    z = 0.7 * found.presence + 9 * (h - 1)
    area = (logits > 0).sum() * (window[2] / cells) ** 2
    visible = jnp.minimum(area / state.area, 1)

    distance = jnp.linalg.norm(boxes.center(seen) - boxes.center(state.box)) / jnp.sqrt(state.size.prod())
    doubt = (0.5 * jnp.minimum(state.lost / 5, 1) + (distance - 0.5).clip(0, 2) / 4)
    strict = jnp.maximum(state.usual - 0.5 - 1.5 * jnp.minimum(state.lost / 30, 1), 1.0)
    bar = -1.5 + doubt * (strict + 1.5)
    plausible = (found.presence > 0) & (area > 0) & (quality > 0.1)
    present = plausible & (z > bar) & ((state.lost == 0) | (visible > 0.25))
    lead = plausible & ~present & ~has_lead & (z > bar - 2) & (distance > 1)
    lead = lead * boxes.around(boxes.center(seen), state.size * jnp.sqrt(area / state.area).clip(0.7, 2))

    # the box
    tight = boxes.corners(crop.to_frame(masks.bounding_box(logits), window, cells))
    margin = window[2] / cells
    cut = jnp.stack([tight[:2] < margin, tight[2:] > frame.size - margin])
    change = jnp.log(seen[2:] / state.box[2:])
    clear = ((visible - E("V0", 0.55)) / 0.3).clip(0.05, 1)
    rate = jnp.where(change > 0, 0.6, 0.35 * clear * ~cut.any(axis=0))
    rate = jnp.where(state.lost > search.PATIENCE, jnp.maximum(rate, 0.5 * ~cut.any(axis=0)), rate)
    size = state.box[2:] * jnp.exp(rate * change)
    slack = jnp.maximum(size - seen[2:], 0) / 2
    shift = (boxes.center(state.box) - boxes.center(seen)).clip(-slack, slack) * (1 - 0.7 * clear)
    shift = jnp.where(cut[0] != cut[1], jnp.where(cut[0], -slack, slack), shift)
    box = boxes.around(boxes.center(seen) + shift, size)

    sure = jax.nn.sigmoid(z - 1) * jnp.sqrt(quality * visible)
    score = jnp.where(present, 0.25 + 0.75 * sure, 0.24 * sure)
    box = jnp.where(present, box, state.box)
    trusted = present & (z > state.usual - E("TZ", 2.5)) & (quality > 0.4) & (visible > E("TV", 0.6))
    log = dict(seen=seen, presence=found.presence, q=quality, area=area, z=z, h=h, bar=bar, lost=state.lost, visible=visible,
               trusted=trusted, lead=lead, sweeping=sweeping, palette=palette, cut=cut, usual=state.usual)
    return Estimate(box, score, window, logits, Evidence(features.coarse, found.tokens[best], log))


def update(config, params, state: Sam2State, frame: Frame, estimate: Estimate) -> Sam2State:
    present = estimate.score >= 0.25
    coarse, token, log = estimate.reuse
    trusted = log["trusted"] & present

    def remember():
        mask = jax.nn.sigmoid(_upsample(estimate.score_map))
        bank = state.bank.add(_net(params, "encode_memory", coarse, mask, token, jnp.float32(1)))
        return bank, _net(params, "index", bank)

    due = trusted & (state.unremembered + 1 >= config.memory_interval)
    bank, index = rare.when(due, remember, (state.bank, state.index))
    size = state.size * (estimate.box[2:] / state.size) ** (jnp.where(trusted, 0.3, 0.05) * present)
    change = jnp.log(jnp.maximum(log["area"], 1) / state.area)
    rate = jnp.where(change > 0, 0.2, jnp.where(log["visible"] > 0.7, 0.1, 0.02) * ~log["cut"].any())
    area = state.area * jnp.exp(present * rate * change.clip(-1, 1))
    palettes = state.palettes.at[1].add(0.1 * trusted * (log["palette"] - state.palettes[1]))
    return Sam2State(
        bank, index, estimate.box, size, area, state.stretch, palettes,
        state.usual + 0.05 * present * (log["z"] - state.usual),
        jnp.where(present, 0, state.lost + 1), state.tiles + log["sweeping"], log["lead"] * ~present,
        jnp.where(due, 0, state.unremembered + 1),
    )


def build(config: Sam2Config) -> Tracker:
    return Tracker(*(functools.partial(part, config) for part in (init, locate, update)))
