"""The two stages: the box, then the score head alone. Each has its parameters and its step."""

import dataclasses
import re
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import traverse_util

from protrack_jax.models.convolution import pack_kernels
from protrack_jax.models.stark.design import Design
from protrack_jax.models.stark.network import EXACT_PARTS, Stark
from protrack_jax.training import losses
from protrack_jax.training.samples import Sample
from protrack_jax.training.settings import Settings
from protrack_jax.weights.state_dict import with_precision

Flat = dict[str, jax.Array]  # parameters by "path/to/weight"

# A ResNet's stem, first stage and batch norms stay as ImageNet left them, and statistics are
# measured, not learned.
_NEVER_LEARNED = re.compile(
    r"backbone_0/body/(conv1|layer1_|(.*/)?(bn\d|downsample_1)/)|.*/running_"
)
_BOTTLENECK = "bottleneck/weight"


class TrainState(NamedTuple):
    params: dict[str, Any]
    optimizer: optax.OptState


@dataclasses.dataclass(frozen=True)
class Stage:
    name: Literal["box", "score"]
    steps: range  # counted through both stages
    design: Design
    settings: Settings

    @property
    def negatives(self) -> float:
        """The share of samples that lack the target. With none, the score head is not learned."""
        return 0.5 if self.name == "score" else self.settings.early_negatives * self.design.temporal

    def start(self, params: dict[str, Any]) -> TrainState:
        return TrainState(params, self._optimizer().init(self._learned(params)))

    def step(
        self, state: TrainState, batch: Sample, key: jax.Array
    ) -> tuple[TrainState, tuple[jax.Array, jax.Array]]:
        """One update. Also gives the batch's mean loss, and its mean overlap or accuracy."""
        learned = self._learned(state.params)
        differentiated = jax.value_and_grad(self._loss, has_aux=True)
        (loss, (figure, statistics)), gradients = differentiated(learned, state.params, batch, key)
        updates, optimizer = self._optimizer().update(gradients, state.optimizer, learned)
        params = _replace(state.params, optax.apply_updates(learned, updates) | statistics)
        return TrainState(params, optimizer), (loss, figure)

    def _loss(
        self, learned: Flat, params: dict[str, Any], batch: Sample, key: jax.Array
    ) -> tuple[jax.Array, tuple[jax.Array, Flat]]:
        network = Stark(self.design, training=self.name == "box", dropout=self.settings.dropout)
        params = with_precision(_replace(params, learned), self.settings.precision, EXACT_PARTS)
        if not any(path.startswith("backbone") for path in learned):
            params["backbone_0"] = pack_kernels(params["backbone_0"])
        variables = {"params": params}
        found: Any
        found, measured = network.apply(
            variables, batch.templates, batch.search, rngs={"dropout": key}, mutable="statistics"
        )
        present, loss = jnp.asarray(batch.present), jnp.zeros(())
        if self.negatives:
            loss, figure = map(jnp.mean, losses.score_loss(found.score_logit, present))
        if self.name == "box":
            weights = present / jnp.maximum(present.sum(), 1)
            box_loss, overlap = losses.box_loss(found.corners, jnp.asarray(batch.corners))
            loss, figure = loss + (weights * box_loss).sum(), (weights * overlap).sum()
        return loss, (figure, _flatten(measured.get("statistics", {})))

    def _learned(self, params: dict[str, Any]) -> Flat:
        def learns(path: str) -> bool:
            if path.startswith("cls_head"):
                return self.negatives > 0
            return self.name == "box" and not _NEVER_LEARNED.match(path) and self._rate(path) > 0

        return {path: value for path, value in _flatten(params).items() if learns(path)}

    def _rate(self, path: str) -> float:
        in_backbone = path.startswith("backbone")
        return self.settings.backbone_rate if in_backbone else self.settings.learning_rate

    def _optimizer(self) -> optax.GradientTransformation:
        def schedule(count: Any) -> jax.Array:
            warmth = jnp.minimum((count + 1) / (self.settings.warmup_steps + 1), 1)
            return warmth * jnp.where(count < 0.8 * len(self.steps), 1, 0.1)

        def by_rate(updates: Any, _: Any) -> Flat:
            return {path: self._rate(path) * update for path, update in updates.items()}

        def centered(updates: Any, _: Any) -> Flat:
            # A ResNet's features are all positive, so Adam's steps along a row add up. At a high
            # rate, the offset that this gives every token drowns what the score head needs.
            if not self.settings.centered_bottleneck or _BOTTLENECK not in updates:
                return updates
            rows = updates[_BOTTLENECK]
            return updates | {_BOTTLENECK: rows - rows.mean(axis=1, keepdims=True)}

        return optax.chain(
            optax.clip_by_global_norm(self.settings.max_gradient_norm),
            optax.adamw(schedule, weight_decay=self.settings.weight_decay),
            optax.stateless(by_rate),
            optax.stateless(centered),
        )


def plan_stages(design: Design, settings: Settings) -> list[Stage]:
    boundary = settings.box_steps
    end = boundary + settings.score_steps * design.temporal
    return [
        Stage("box", range(boundary), design, settings),
        Stage("score", range(boundary, end), design, settings),
    ]


def _flatten(params: dict[str, Any]) -> Flat:
    return traverse_util.flatten_dict(params, sep="/")


def _replace(params: dict[str, Any], changed: Any) -> dict[str, Any]:
    return traverse_util.unflatten_dict(_flatten(params) | changed, sep="/")
