"""Seeded colour + depth, thermal or event scenes, rendered with NumPy and OpenCV."""

from protrack_jax.synthetic.scene import Scene
from protrack_jax.synthetic.stories import CHALLENGES, MODALITIES, make_scene

__all__ = ["CHALLENGES", "MODALITIES", "Scene", "make_scene"]
