"""The names and host-side types of what a camera records."""

from collections.abc import Callable

import numpy as np

AUXILIARY = ("depth", "thermal", "event")  # also the order of the prompt's weights
PROMPTS = ("fixed", "adaptive")
COLORMAPS = ("jet", "red", "gray")
DEFAULT_LAM = 0.05

# One moment: "color" (8-bit RGB) and any auxiliary modalities (HxW, or HxWx3 RGB).
Images = dict[str, np.ndarray]
# Decodes one moment when called, on whichever thread is free.
Loader = Callable[[], Images]
