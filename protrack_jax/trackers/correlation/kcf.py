"""The kernelised correlation filter (Henriques et al., TPAMI 2015), on FHOG."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Estimate, Frame, Params, Tracker
from protrack_jax.errors import require_range
from protrack_jax.filters import features, fourier, response
from protrack_jax.trackers.correlation.settings import FilterConfig

REGULARIZATION = 1e-4
LABEL_SIGMA = 0.1  # of the target's side


@dataclasses.dataclass(frozen=True)
class KcfConfig(FilterConfig):
    cells: int = 24
    padding: float = 1.5
    learning_rate: float = 0.02
    kernel_sigma: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("kernel_sigma", self.kernel_sigma, 0.01, 10)


class KcfModel(NamedTuple):
    template: jax.Array  # the spectrum of the features
    duals: jax.Array  # the spectrum of the regression's coefficients


class KcfState(NamedTuple):
    box: Box
    model: KcfModel


def kcf_tracker(config: KcfConfig) -> Tracker:
    cells = config.cells
    label = response.label_spectrum(cells, LABEL_SIGMA * config.target_cells)

    def observe(frame: Frame, box: Box) -> jax.Array:
        patch = features.sample(frame, config.window(box), cells * features.CELL)
        return response.spectrum(features.fhog(patch))

    def learn(frame: Frame, box: Box) -> KcfModel:
        seen = observe(frame, box)
        kernel = gaussian_correlation(seen, seen, config.kernel_sigma)
        return KcfModel(seen, label / (kernel.real + REGULARIZATION))

    def init(params: Params, frame: Frame, box: Box) -> KcfState:
        return KcfState(box, learn(frame, box))

    def locate(params: Params, state: KcfState, frame: Frame) -> Estimate:
        seen, window = observe(frame, state.box), config.window(state.box)
        kernel = gaussian_correlation(seen, state.model.template, config.kernel_sigma)
        scores = fourier.inverse(state.model.duals * kernel)
        middle, height = response.peak(scores, window)
        box = response.in_view(middle, state.box[2:], frame)
        return Estimate(box, height.clip(0, 1), window, scores)

    def update(params: Params, state: KcfState, frame: Frame, estimate: Estimate) -> KcfState:
        model = response.mix(state.model, learn(frame, estimate.box), config.learning_rate)
        return KcfState(estimate.box, model)

    return Tracker(init, locate, update)


def gaussian_correlation(seen: jax.Array, template: jax.Array, sigma: float) -> jax.Array:
    """The spectrum of the Gaussian kernel at every cyclic shift, from two feature spectra."""
    channels, cells, _ = seen.shape
    spectra = [seen * template.conj(), response.power(seen) + response.power(template)]
    cross, own = fourier.inverse(jnp.stack([response.total(s) for s in spectra]))
    distance = jnp.maximum(own[0, 0] - 2 * cross, 0) / (channels * cells**2)
    return fourier.forward(jnp.exp(-distance / sigma**2))
