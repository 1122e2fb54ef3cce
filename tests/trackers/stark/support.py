"""A STARK small enough to compile in seconds, and the official models' seeded weights."""

import dataclasses
import functools
import json
import runpy

import numpy as np
import safetensors.numpy

from protrack_jax.core.frame import make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.models.stark.design import Design
from protrack_jax.models.stark.network import parameter_shapes
from protrack_jax.prompts.paper import make_blend
from protrack_jax.training.first_weights import random_weights
from protrack_jax.weights.state_dict import to_state_dict
from tests.support import SHARED

PARITY = SHARED / "parity"
TINY = Design(
    "resnet18",
    template_size=32,
    search_size=64,
    width=16,
    heads=2,
    feedforward=32,
    encoder_layers=1,
    decoder_layers=1,
)
TINY_FLAGS = [f"{key}={value}" for key, value in dataclasses.asdict(TINY).items()]


@functools.cache
def tiny_params(seed=0):
    return random_weights(parameter_shapes(TINY), seed)


def save_params(path, params):
    safetensors.numpy.save_file(to_state_dict(params), path)
    return path


def manifest(name):
    return json.loads((PARITY / "manifests" / f"{name}.json").read_bytes())


def save_seeded(path, name, seed=0):
    make = runpy.run_path(str(PARITY / "seeded_weights.py"))["seeded_weights"]
    safetensors.numpy.save_file(make(manifest(name), seed), path)
    return path


def color_frame(image):
    return pad_frame(make_frame({"color": np.asarray(image)}, make_blend(())))
