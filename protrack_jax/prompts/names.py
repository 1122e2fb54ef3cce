"""The prompts' names and defaults. Listing them imports no JAX."""

PROMPTS = ("fixed", "adaptive")
ADAPTIVE_TRACKERS = ("sam2", "ptav")  # by default; the others keep the paper's prompt
COLORMAPS = ("jet", "red", "gray")
DEFAULT_LAM = 0.05
