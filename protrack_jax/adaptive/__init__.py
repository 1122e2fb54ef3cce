"""A prompt that chooses its own λ and dye for each frame. It is ours, and not the paper's."""

from protrack_jax.adaptive.wrapper import adaptive

__all__ = ["adaptive"]
