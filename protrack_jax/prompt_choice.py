"""Which prompt the user asked for: the paper's, with its settings, or the adaptive one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from protrack_jax.adaptive import adaptive
from protrack_jax.errors import InputError
from protrack_jax.modalities import AUXILIARY, COLORMAPS, DEFAULT_LAM, PROMPTS
from protrack_jax.prompt import Lam, Prompt, make_prompt
from protrack_jax.tracker import Tracker


class PromptChoice(NamedTuple):
    kind: str = "fixed"
    lam: tuple[float, ...] = (DEFAULT_LAM,)
    colormap: str = COLORMAPS[0]

    def describe(self) -> dict[str, Any]:
        return self._asdict() if self.kind == "fixed" else {"kind": self.kind}

    def prompt(self, modalities: Iterable[str]) -> Prompt:
        """For the frames. An adapted tracker puts its own in its place."""
        return make_prompt(modalities, self.lam, self.colormap)

    def adapt(self, tracker: Tracker, modalities: Iterable[str]) -> Tracker:
        """The tracker to run. Colour alone is never prompted."""
        adapts = self.kind == "adaptive" and set(modalities) & set(AUXILIARY)
        return adaptive(tracker) if adapts else tracker


def choose_prompt(
    kind: str = "fixed", lam: Lam | None = None, colormap: str | None = None
) -> PromptChoice:
    if kind not in PROMPTS:
        raise InputError(f"unknown prompt {kind!r}; choose one of {', '.join(PROMPTS)}")
    if kind == "adaptive" and (lam is not None or colormap is not None):
        raise InputError("the adaptive prompt chooses its own λ and dye; drop lam and colormap")
    weights = np.asarray(DEFAULT_LAM if lam is None else lam, float).ravel().tolist()
    return PromptChoice(kind, tuple(weights), colormap or COLORMAPS[0])
