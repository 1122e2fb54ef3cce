"""What a prompt is, and the prompts by name."""

from collections.abc import Collection
from typing import Any, Protocol

import numpy as np

from protrack_jax.core import Blend, Tracker
from protrack_jax.errors import InputError
from protrack_jax.io.frames import AUXILIARY
from protrack_jax.prompts.adaptive import AdaptivePrompt
from protrack_jax.prompts.names import ADAPTIVE_TRACKERS, COLORMAPS, DEFAULT_LAM, PROMPTS
from protrack_jax.prompts.paper import FixedPrompt, Lam


class Prompt(Protocol):
    """How a recording's sensors reach a tracker that knows only colour."""

    @property
    def label(self) -> str:
        """Short, and fit for a folder's name."""

    def describe(self) -> dict[str, Any]:
        """All that decides its effect, to store beside results."""

    def blend(self, modalities: Collection[str]) -> Blend:
        """What each frame carries. Raises if the settings do not suit these modalities."""

    def wrap(self, tracker: Tracker, modalities: Collection[str]) -> Tracker:
        """The tracker to run. A prompt that has a memory keeps it in a wrapper."""


def choose_prompt(
    tracker: str, kind: str | None = None, lam: Lam | None = None, colormap: str | None = None
) -> Prompt:
    """Without a `kind`, the tracker's own default, unless the paper's settings are given."""
    if kind is None:
        adapts = tracker.removesuffix("_refined") in ADAPTIVE_TRACKERS
        kind = "adaptive" if adapts and lam is None and colormap is None else "fixed"
    if kind not in PROMPTS:
        raise InputError(f"unknown prompt {kind!r}; choose one of {', '.join(PROMPTS)}")
    if kind == "fixed":
        weights = np.asarray(DEFAULT_LAM if lam is None else lam, float).ravel().tolist()
        fixed = FixedPrompt(tuple(weights), colormap or COLORMAPS[0])
        fixed.blend(AUXILIARY[: len(weights)])  # checks the settings
        return fixed
    if lam is not None or colormap is not None:
        raise InputError("the adaptive prompt chooses its own λ and dye; drop lam and colormap")
    return AdaptivePrompt()
