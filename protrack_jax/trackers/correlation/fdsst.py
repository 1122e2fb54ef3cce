"""The fast discriminative scale space tracker (Danelljan et al., TPAMI 2017)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import CERTAIN, Estimate, Frame, Params, Tracker
from protrack_jax.core.boxes import Box, center
from protrack_jax.filters import features, response, scale, translation
from protrack_jax.trackers.correlation.settings import FilterConfig

LABEL_SIGMA = 1 / 16  # of the target's side


@dataclasses.dataclass(frozen=True)
class FdsstConfig(FilterConfig):
    cells: int = 32
    padding: float = 2.0
    learning_rate: float = 0.025


class FdsstState(NamedTuple):
    box: Box
    translation: translation.TranslationFilter
    scale: scale.ScaleFilter


def fdsst_tracker(config: FdsstConfig) -> Tracker:
    label = response.label_spectrum(config.cells, LABEL_SIGMA * config.target_cells)

    def observe(frame: Frame, box: Box) -> jax.Array:
        patch = features.sample(frame, config.window(box), config.cells * features.CELL)
        grey = features.cell_means(features.add_up(patch) / 3) - 0.5
        return jnp.concatenate([features.fhog(patch), grey[None]])

    def init(params: Params, frame: Frame, box: Box) -> FdsstState:
        return FdsstState(
            box,
            translation.learn(observe(frame, box), label),
            scale.learn(scale.observe(frame, box)),
        )

    def locate(params: Params, state: FdsstState, frame: Frame) -> Estimate:
        window = config.window(state.box)
        scores = translation.respond(state.translation, observe(frame, state.box))
        middle, height = response.peak(scores, window)
        return Estimate(_fit_at(state, frame, middle), height.clip(0, 1), window, scores)

    def learn(state: FdsstState, frame: Frame, box: Box) -> FdsstState:
        rate = config.learning_rate
        return FdsstState(
            box,
            translation.learn(observe(frame, box), label, state.translation, rate),
            scale.learn(scale.observe(frame, box), state.scale, rate),
        )

    def correct(
        params: Params, state: FdsstState, frame: Frame, box: Box, score: jax.Array
    ) -> tuple[FdsstState, Box]:
        box = jnp.where(score >= CERTAIN, box, _fit_at(state, frame, center(box)))
        return learn(state, frame, box), box

    return Tracker(
        init, locate, lambda _, state, frame, found: learn(state, frame, found.box), correct
    )


def _fit_at(state: FdsstState, frame: Frame, middle: jax.Array) -> Box:
    """The scale search, around a centre from the translation filter or from a verifier."""
    return scale.resized(state.scale, frame, response.in_view(middle, state.box[2:], frame))
