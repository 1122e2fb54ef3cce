"""TransT as a tracker: the first frame's template, and a search around the last box."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Box, Frame, boxes, crop
from protrack_jax.core.tracker import Estimate, Params, Tracker, TrackerSpec, search_from
from protrack_jax.engine import programs
from protrack_jax.engine.device import Precision, resolve_precision
from protrack_jax.errors import require_range
from protrack_jax.models import transt
from protrack_jax.models.convolution import pack_kernels
from protrack_jax.trackers.stark.patches import MIN_SIDE, whole_side
from protrack_jax.weights.official import find_checkpoints, read_checkpoint
from protrack_jax.weights.state_dict import to_params, with_precision

_TEMPLATE_FACTOR, _SEARCH_FACTOR = 2, 4
_HANN = np.hanning(transt.SEARCH_SIZE // transt.STRIDE)


@dataclasses.dataclass(frozen=True)
class TranstConfig:
    precision: Precision = "auto"
    window_influence: float = 0.49  # how much nearness to the last box counts against the score

    def __post_init__(self) -> None:
        require_range("window_influence", self.window_influence, 0, 1)


class TranstState(NamedTuple):
    box: Box
    template: jax.Array
    fill: jax.Array  # the first frame's mean colour, which pads every crop


def load(config: TranstConfig, checkpoint: Path | None) -> Params:
    [path] = find_checkpoints("transt", checkpoint, "transt")
    shapes = programs.shapes(transt.parameter_shapes)
    params = to_params(read_checkpoint("transt", path, shapes), "float32")
    precision = resolve_precision(config.precision)
    return pack_kernels(with_precision(params, precision, transt.EXACT_PARTS))


def build(config: TranstConfig) -> Tracker:
    return Tracker(_init, functools.partial(_locate, config), _update, search_from)


def mean_color(frame: Frame) -> jax.Array:
    """Of the prompted frame, rounded down exactly, although its sum overflows 32 bits."""
    pixels, count = frame.prompt.blend(frame.pixels, frame.levels), frame.size.prod()
    inside = jnp.arange(len(pixels))[:, None] < count
    rough = (pixels.sum(axis=0, where=inside) / count).astype(jnp.int32)
    return rough + (pixels.astype(jnp.int32) - rough).sum(axis=0, where=inside) // count


def window_around(box: Box, factor: int, frame_size: jax.Array) -> Box:
    """The square with whole-pixel edges that adds an equal margin to the box on every side."""
    side = whole_side((box[2:] + (factor - 1) * box[2:].mean()).prod())
    # A centre that was clipped to the frame's edge must not slip under it by a rounding error.
    middle = boxes.center(box)
    middle = jnp.where(jnp.isclose(middle, frame_size, rtol=1e-6), frame_size, middle)
    return jnp.concatenate([jnp.floor(middle - side / 2), jnp.stack([side, side])])


def to_frame(proposal: jax.Array, previous: Box, window: Box, frame_size: jax.Array) -> Box:
    """From a centre and size in fractions of the crop, measured from the unrounded centre."""
    middle = boxes.center(previous) + (proposal[:2] - 0.5) * window[2]
    size = jnp.maximum(jnp.minimum(proposal[2:] * window[2], frame_size), MIN_SIDE)
    return boxes.around(middle.clip(0, frame_size), size)


def _init(params: Params, frame: Frame, box: Box) -> TranstState:
    fill, window = mean_color(frame), window_around(box, _TEMPLATE_FACTOR, frame.size)
    pixels = crop.crop(frame, window, transt.TEMPLATE_SIZE, fill=fill, filter="opencv")
    return TranstState(box, _call(params, "embed", pixels), fill)


def _locate(config: TranstConfig, params: Params, state: TranstState, frame: Frame) -> Estimate:
    window = window_around(state.box, _SEARCH_FACTOR, frame.size)
    pixels = crop.crop(frame, window, transt.SEARCH_SIZE, fill=state.fill, filter="opencv")
    fused = _call(params, "fuse", state.template, _call(params, "embed", pixels))
    scores = _call(params, "classify", fused)
    ranks = scores + config.window_influence * (np.outer(_HANN, _HANN) - scores)
    best = jnp.unravel_index(ranks.argmax(), ranks.shape)
    box = to_frame(_call(params, "regress", fused[best]), state.box, window, frame.size)
    return Estimate(box, scores[best], window, scores)


def _update(params: Params, state: TranstState, frame: Frame, estimate: Estimate) -> TranstState:
    return state._replace(box=estimate.box)


def _call(params: Params, method: str, *inputs: jax.Array) -> Any:
    return transt.TransT().apply({"params": params}, *inputs, method=method)


SPECS = {"transt": TrackerSpec(TranstConfig(), build, load)}
