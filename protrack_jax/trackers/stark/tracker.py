"""STARK as a tracker: search around the last box, and renew the dynamic template now and then."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from protrack_jax.core import Box, Frame, control
from protrack_jax.core.tracker import Estimate, Tracker, search_from
from protrack_jax.engine.device import Precision, resolve_precision
from protrack_jax.errors import require_range
from protrack_jax.models.convolution import pack_kernels
from protrack_jax.models.stark.design import Design
from protrack_jax.models.stark.heads import corner_probabilities
from protrack_jax.models.stark.network import EXACT_PARTS, Stark, Tokens
from protrack_jax.trackers.stark import patches
from protrack_jax.weights.stark import read_stark
from protrack_jax.weights.state_dict import with_precision


@dataclasses.dataclass(frozen=True)
class StarkConfig:
    precision: Precision = "auto"
    update_interval: int = 200  # frames between chances to renew the dynamic template; 0 for never
    update_above: float = 0.5  # the score that such a frame must exceed

    def __post_init__(self) -> None:
        require_range("update_interval", self.update_interval, 0, 2**31 - 1)
        require_range("update_above", self.update_above, 0, 1)


class Model(struct.PyTreeNode):
    """The weights with the design that they belong to, which a trained checkpoint chooses."""

    design: Design = struct.field(pytree_node=False)
    params: dict[str, Any]

    def call(self, method: str, *inputs: Any) -> Any:
        return Stark(self.design).apply({"params": self.params}, *inputs, method=method)


class StarkState(NamedTuple):
    box: Box
    frame_number: jax.Array
    templates: tuple[Tokens, ...]  # the first, and the dynamic one if the model has it


def load(name: str, config: StarkConfig, checkpoint: Path | None) -> Model:
    return prepare(*read_stark(name, checkpoint), config)


def prepare(design: Design, params: dict[str, Any], config: StarkConfig) -> Model:
    params = with_precision(params, resolve_precision(config.precision), EXACT_PARTS)
    return Model(design, pack_kernels(params))


def build(config: StarkConfig) -> Tracker:
    return Tracker(_init, _locate, functools.partial(_update, config), search_from)


def _init(model: Model, frame: Frame, box: Box) -> StarkState:
    template = _template(model, frame, box)
    return StarkState(box, jnp.zeros((), jnp.int32), (template,) * (1 + model.design.temporal))


def _locate(model: Model, state: StarkState, frame: Frame) -> Estimate:
    window = patches.window_around(state.box, model.design.search_factor)
    search = model.call("embed", patches.cut(frame, window, model.design.search_size))
    found = model.call("predict", state.templates, search)
    return Estimate(
        patches.to_frame(found.corners, state.box, window, frame.size),
        jax.nn.sigmoid(found.score_logit) if model.design.temporal else jnp.ones((), jnp.float32),
        window,
        corner_probabilities(found.corner_logits).sum(axis=0),
    )


def _update(
    config: StarkConfig, model: Model, state: StarkState, frame: Frame, estimate: Estimate
) -> StarkState:
    number, templates = state.frame_number + 1, state.templates
    if model.design.temporal and config.update_interval:
        due = (number % config.update_interval == 0) & (estimate.score > config.update_above)
        dynamic = control.if_per_lane(
            due, lambda: _template(model, frame, estimate.box), templates[1]
        )
        templates = (templates[0], dynamic)
    return StarkState(estimate.box, number, templates)


def _template(model: Model, frame: Frame, box: Box) -> Tokens:
    window = patches.window_around(box, model.design.template_factor)
    return model.call("embed", patches.cut(frame, window, model.design.template_size))
