"""The machine underneath: its compilation cache, its fast number format, its versions."""

import contextlib
import importlib.metadata
import platform
import zlib
from pathlib import Path
from typing import Literal

import cv2
import jax
import numpy as np
import platformdirs
from numpy._core._multiarray_umath import __cpu_features__

Precision = Literal["auto", "bfloat16", "float32"]


def cache_folder() -> Path:
    # CPU programs hold this processor's instructions; a home folder may serve many machines.
    return platformdirs.user_cache_path("protrack-jax") / f"xla-{_processor_id()}"


def enable_compilation_cache() -> None:
    """Keep compiled programs on disk, unless the user has chosen a place for them already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        _drop_torn_entries(cache_folder())
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


def resolve_precision(precision: Precision) -> Precision:
    """Make "auto" bfloat16 where the hardware multiplies it natively; emulating it is slower."""
    if precision != "auto":
        return precision
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        native = "AVX512_SPR" in _cpu_features() or "AVX512BF16" in _cpu_features()
    else:
        native = float(getattr(device, "compute_capability", 8)) >= 8
    return "bfloat16" if native else "float32"


def exact_products() -> contextlib.AbstractContextManager[None]:
    """To trace in. A GPU would otherwise round float32 factors to TF32, and a TPU to bfloat16."""
    return jax.default_matmul_precision("highest")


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


def _drop_torn_entries(folder: Path) -> None:
    """A kill or a full disk ends a write at a whole page, and JAX never rewrites an entry."""
    for entry in folder.glob("*-cache"):
        with contextlib.suppress(OSError):
            if entry.stat().st_size % 4096 == 0:
                entry.unlink()


def _cpu_features() -> list[str]:
    return sorted(name for name, present in __cpu_features__.items() if present)


def _processor_id() -> str:
    return f"{zlib.crc32(' '.join(_cpu_features()).encode()):08x}"
