"""The design that all five share: a filter learnt online finds the centre, an IoU-Net the box."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from protrack_jax.core import Box, Frame, boxes, control, crop
from protrack_jax.core.tracker import ABSENT_BELOW, Estimate, Tracker, search_from
from protrack_jax.models.discriminative.classifier import STRIDE
from protrack_jax.models.discriminative.iou_net import Levels
from protrack_jax.models.discriminative.matcher import Matcher
from protrack_jax.models.discriminative.network import Design, Network
from protrack_jax.trackers.discriminative import augmentation, box_search, focus, patches, peaks
from protrack_jax.trackers.discriminative.config import DiscriminativeConfig, Recipe
from protrack_jax.trackers.discriminative.learners import Filter, learner_for
from protrack_jax.trackers.discriminative.memory import Memory, remember, with_room

_LEAST_INSIDE = 0.2  # the share of the box's width and height that stays in the frame


class Model(struct.PyTreeNode):
    design: Design = struct.field(pytree_node=False)
    params: dict[str, Any]
    matcher: dict[str, Any] = struct.field(default_factory=dict)  # KeepTrack's

    @property
    def network(self) -> Network:
        return Network(self.design).bind({"params": self.params})

    @property
    def matching(self) -> Matcher:
        return Matcher().bind({"params": self.matcher})

    @property
    def is_atom(self) -> bool:
        return self.design.loss is None


class BaseState(NamedTuple):
    box: Box
    frame_number: jax.Array
    key: jax.Array  # each frame's draws come from this and its number
    filter: Filter
    memory: Memory
    modulation: Levels | None  # None if the IoU-Net is not used


class EncodedCrop(NamedTuple):
    """One crop, as the networks see it."""

    window: Box
    backbone: Levels
    sample: jax.Array
    scores: jax.Array


class Evidence(NamedTuple):
    """An estimate's `reuse`."""

    peak: jax.Array  # the highest score, unscaled
    choice: peaks.Choice
    sample: jax.Array
    certainty: jax.Array  # the sample's weight in memory is multiplied by it
    may_hurry: jax.Array  # whether a hard negative is reason to train at once
    candidates: Any = ()  # KeepTrack's


@dataclasses.dataclass(frozen=True)
class BaseTracker:
    """The tracker's three functions, and the stages of `locate`, which KeepTrack shares."""

    recipe: Recipe
    config: DiscriminativeConfig

    def init(self, model: Model, frame: Frame, box: Box) -> BaseState:
        size, key = self.config.crop_size, jax.random.PRNGKey(self.config.seed)
        view_key, dropout_key, filter_key = jax.random.split(jax.random.fold_in(key, 0), 3)
        side = patches.search_side(box, self.config.search_factor)
        pixel = patches.middle_pixel(box)
        pixel = pixel if model.is_atom else jnp.round(pixel)
        surroundings, _ = patches.cut(frame, pixel, 2 * side, 2 * size)

        def embed(view: augmentation.View) -> tuple[Levels, jax.Array]:
            backbone = model.network.backbone(augmentation.render(surroundings, view))
            return backbone, learner_for(self.config, model.network).features(backbone[1])

        views = augmentation.draw_views(self.recipe.augmentation, size, view_key)
        (layer2, layer3), features = jax.lax.map(embed, views)  # in turn, to bound the memory
        dropouts = self.recipe.augmentation.dropouts
        dropped = augmentation.drop_channels(features[0], dropouts, dropout_key)
        target = crop.to_crop(box, patches.nominal_window(box, side), size)
        targets = target + jnp.pad(views.shift, [(0, dropouts), (0, 2)])
        learnt, memory = learner_for(self.config, model.network).start(
            jnp.concatenate([features, dropped]), targets, filter_key
        )
        modulation = None
        if self.config.box_steps:
            modulation = model.network.bb_regressor.modulation((layer2[0], layer3[0]), target)
        memory = with_room(memory, self.config.memory_size)
        return BaseState(box, jnp.int32(0), key, learnt, memory, modulation)

    def locate(self, model: Model, state: BaseState, frame: Frame) -> Estimate:
        side = patches.search_side(state.box, self.config.search_factor)
        seen = self.look(model, state, frame, side)
        return self.settle(model, state, frame, seen, self.choose(model, state, seen))

    def update(self, model: Model, state: BaseState, frame: Frame, estimate: Estimate) -> BaseState:
        config, number = self.config, state.frame_number + 1
        _, choice, sample, certainty, may_hurry, _ = estimate.reuse
        center = boxes.center(crop.to_crop(estimate.box, estimate.window, config.crop_size))
        rate = config.learning_rate * (1 + choice.hard_negative)
        memory = remember(state.memory, choice.trusted, sample, center / STRIDE, rate, certainty)

        due = (number % config.train_interval == 0) & (choice.trusted | model.is_atom)
        urgent_steps = may_hurry * config.hard_negative_steps
        steps = jnp.where(choice.hard_negative, urgent_steps, due * config.train_steps)
        kernel = control.if_per_lane(
            steps > 0,
            lambda: learner_for(config, model.network).improve(state.filter.kernel, memory, steps),
            state.filter.kernel,
        )
        learnt = state.filter._replace(kernel=kernel)
        return state._replace(box=estimate.box, frame_number=number, filter=learnt, memory=memory)

    def look(self, model: Model, state: BaseState, frame: Frame, side: jax.Array) -> EncodedCrop:
        pixel, size = patches.middle_pixel(state.box), self.config.crop_size
        pixels, window = patches.cut(frame, pixel, side, size, self.recipe.keeps_crop_inside)
        if model.is_atom:
            window = patches.nominal_window(state.box, side)
        backbone, learner = model.network.backbone(pixels), learner_for(self.config, model.network)
        sample = state.filter.project(learner.features(backbone[1]))
        return EncodedCrop(window, backbone, sample, learner.respond(state.filter.kernel, sample))

    def choose(self, model: Model, state: BaseState, seen: EncodedCrop) -> peaks.Choice:
        cells = self._cells(model)
        last = crop.to_crop(state.box, seen.window, cells)
        expected = jnp.full(2, cells / 2) if model.is_atom else boxes.center(last)
        return peaks.choose(seen.scores, expected, last[2:], self.config.not_found_below)

    def settle(
        self, model: Model, state: BaseState, frame: Frame, seen: EncodedCrop, choice: peaks.Choice
    ) -> Estimate:
        """Fit a box at the chosen peak. If the target is not found, the last box stays."""
        center = seen.window[:2] + choice.cell * seen.window[2:] / self._cells(model)
        beyond = (0.5 - _LEAST_INSIDE) * state.box[2:]
        center = jnp.clip(center, 0.5 - beyond, frame.size + 0.5 + beyond)
        guess = boxes.around(center, state.box[2:])
        box = control.if_any_lane(
            choice.found, lambda: self._fit(model, state, seen, guess), state.box
        )
        peak = seen.scores.max()
        score = jnp.clip(peak * (ABSENT_BELOW / self.config.not_found_below), 0, 1)
        evidence = Evidence(peak, choice, seen.sample, jnp.ones(()), jnp.bool(True))
        return Estimate(box, score, seen.window, seen.scores, evidence)

    def _fit(self, model: Model, state: BaseState, seen: EncodedCrop, guess: Box) -> Box:
        config, modulation = self.config, state.modulation
        if modulation is None:
            return guess
        guess = crop.to_crop(guess, seen.window, config.crop_size)
        key = jax.random.fold_in(state.key, state.frame_number + 1)
        starts = box_search.draw_starts(guess, key)

        def climb(backbone: Levels, origins: jax.Array) -> box_search.Climb:
            features = model.network.bb_regressor.features(backbone, modulation)
            return box_search.climb(
                lambda proposals: model.network.bb_regressor.rate(features, proposals, origins),
                starts,
                config.box_steps,
                self.recipe.box_ascent,
            )

        found = focus.climb_nearby_first(climb, seen.backbone, starts, config.target_side)
        best = box_search.consensus(found.boxes, found.ratings, guess)
        return crop.to_frame(best, seen.window, config.crop_size)

    def _cells(self, model: Model) -> int:
        """How many cells of the score map the window spans."""
        return self.config.crop_size // learner_for(self.config, model.network).pitch


def build(recipe: Recipe, config: DiscriminativeConfig) -> Tracker:
    parts = BaseTracker(recipe, config)
    return Tracker(parts.init, parts.locate, parts.update, search_from)
