"""`python -m tests.seeded_checkpoints DIR` writes every network's seeded weights, for timing."""

import sys
from pathlib import Path

import safetensors.numpy

from protrack_jax.models.stark.design import DESIGNS
from protrack_jax.models.stark.network import parameter_shapes
from protrack_jax.training.first_weights import random_weights
from protrack_jax.weights import sam2
from tests.trackers.discriminative.support import save_seeded
from tests.trackers.stark.support import save_params
from tests.trackers.transt import seeded as transt


def write_all(folder):
    folder.mkdir(parents=True, exist_ok=True)
    shapes = {name: parameter_shapes(design) for name, design in DESIGNS.items()}
    shapes["sam2"] = sam2.parameter_shapes("tiny")
    for name, like in shapes.items():
        save_params(folder / f"{name}.safetensors", random_weights(like, 0))
    safetensors.numpy.save_file(transt.weights(), folder / "transt.safetensors")
    for tracker in ("atom", "dimp50", "prdimp50", "super_dimp", "keeptrack"):
        save_seeded(folder, tracker)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
