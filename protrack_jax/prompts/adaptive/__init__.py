"""A prompt that chooses its own λ and dye for each frame. It is ours, and not the paper's."""

import dataclasses
from collections.abc import Collection
from typing import Any

import jax

from protrack_jax.core import Blend, Box, Frame, Params, Tracker, View, Wrapper, wrap
from protrack_jax.prompts.adaptive import paint
from protrack_jax.prompts.paper import make_blend

_choose = jax.jit(paint.choose)  # so that `init` and `locate` share one trace


@dataclasses.dataclass(frozen=True)
class AdaptivePrompt(Wrapper):
    settings: paint.Settings = paint.Settings()  # noqa: RUF009
    label = "adaptive"

    def describe(self) -> dict[str, Any]:
        return {"kind": self.label}

    def blend(self, modalities: Collection[str]) -> Blend:
        return make_blend(modalities)  # until `show` replaces it

    def wrap(self, tracker: Tracker, modalities: Collection[str]) -> Tracker:
        return wrap(tracker, self) if len(modalities) > 1 else tracker

    def init(self, params: Params, frame: Frame, box: Box) -> paint.Memory:
        return paint.start(self.settings, frame, box)

    def show(self, own: paint.Memory, frame: Frame) -> View[paint.Paint]:
        return _choose(own, frame)

    def learn(
        self, own: paint.Memory, frame: Frame[paint.Paint], box: Box, score: Any, notes: Any
    ) -> paint.Memory:
        return paint.learn(own, frame, box, score)
