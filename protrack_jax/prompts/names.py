"""The prompts' names and defaults. Listing them imports no JAX."""

PROMPTS = ("fixed", "adaptive")
COLORMAPS = ("jet", "red", "gray")
DEFAULT_LAM = 0.05
