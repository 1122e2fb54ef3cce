"""The machine underneath: its fast number format and its versions."""

import functools
import importlib.metadata
import platform
import re
from typing import Literal

import cv2
import jax
import numpy as np
from archspec.cpu.detect import detected_info

Precision = Literal["auto", "bfloat16", "float32"]


def resolve_precision(precision: Precision) -> Precision:
    """Make "auto" bfloat16 where the hardware multiplies it natively; emulating it is slower."""
    if precision != "auto":
        return precision
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        native = "avx512_bf16" in cpu_features()
    else:
        # NVIDIA's is a number, and AMD's a name, whose matrix cores have it from gfx908 and gfx11.
        capability = str(getattr(device, "compute_capability", 8))
        native = bool(re.match(r"([89]|\d\d)(\.\d+)?$|gfx(90[8a]|9[45]|1[1-9]\d\d)", capability))
    return "bfloat16" if native else "float32"


def describe() -> dict[str, object]:
    """What a result needs beside it to be reproduced."""
    return {
        "versions": {
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in ("protrack-jax", "jax", "flax")},
            "numpy": np.__version__,
            "opencv": cv2.__version__,
        },
        "device": jax.local_devices()[0].device_kind,
    }


@functools.cache
def cpu_features() -> set[str]:
    return detected_info().features
