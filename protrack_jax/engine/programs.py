"""Compiled programs, kept on disk, so that a later launch neither traces nor compiles them.

JAX's own cache spares only the compiling, and is the host program's to set up.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import platformdirs
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from protrack_jax.core import Tracker
from protrack_jax.engine import device
from protrack_jax.io.atomic import write_atomically
from protrack_jax.io.frames import content_digest

MAX_BYTES = 2**30  # beyond it, the entries that were used longest ago go
_SUFFIX = ".protrack-program"


class Program:
    """`jax.jit` of a function of a tracker and arrays. Only a tracker with a `key` is stored."""

    def __init__(
        self, function: Callable[..., Any], donate: tuple[int, ...] = (), devices: Sequence = ()
    ) -> None:
        # A GPU would otherwise round float32 factors to TF32, and a TPU to bfloat16.
        exact = jax.default_matmul_precision("highest")(function)
        self._jit = functools.partial(jax.jit, static_argnums=0, donate_argnums=donate)
        self.jitted = self._jit(exact)
        self._name, self._devices = f"{function.__module__}.{function.__name__}", list(devices)
        self._compiled: dict[Any, Any] = {}
        self._lock = threading.Lock()

    def __call__(self, tracker: Tracker, *inputs: Any) -> Any:
        return self.compile(tracker, *inputs)(*inputs)

    def compile(self, tracker: Tracker, *inputs: Any) -> Callable[..., Any]:
        signature = _signature(inputs)
        if (compiled := self._compiled.get((tracker, signature))) is None:
            with self._lock:  # lanes that start together compile once
                compiled = self._compiled.get((tracker, signature)) or self._make(tracker, inputs)
                self._compiled[tracker, signature] = compiled
        return compiled

    def shapes(self, tracker: Tracker, *inputs: Any) -> Any:
        key = tracker.key and ("shapes", self._name, tracker.key, _signature(inputs))
        return _recall(key, lambda: self.jitted.eval_shape(tracker, *inputs))

    def _make(self, tracker: Tracker, inputs: Any) -> Any:
        if not tracker.key:
            return self.jitted.lower(tracker, *inputs).compile()
        devices = self._devices or list(jax.device_put(0).devices())
        # What JAX's own cache returns cannot be stored again, so a new name keeps that from a hit.
        unique: Any = functools.partial(self.jitted)
        unique.__name__ = f"protrack_{os.urandom(8).hex()}"

        def load(stored: tuple[bytes, Any, Any]) -> Any:
            if b"lapack_" in stored[0] or b"solver_" in stored[0]:
                # JAX binds those libraries when it first lowers a call; an unbound one crashes.
                jax.jit(jax.lax.linalg.eigh).lower(np.eye(2, dtype=np.float32))
            return deserialize_and_load(*stored, devices[0].client, devices)

        key = self._name, tracker.key, _signature(inputs), devices
        return _recall(
            key, lambda: self._jit(unique).lower(tracker, *inputs).compile(), serialize, load
        )


def shapes[T](function: Callable[..., T], *arguments: Any) -> T:
    """The result of one of this package's functions that trace a network to find its shapes."""
    return _recall(
        (function.__module__, function.__name__, arguments), lambda: function(*arguments)
    )


def cache_folder() -> Path:
    chosen = jax.config.values["jax_compilation_cache_dir"]
    if chosen and "://" not in chosen:
        return Path(chosen, "protrack-jax")
    return platformdirs.user_cache_path("protrack-jax") / "programs"


def _signature(inputs: Any) -> Any:
    leaves, structure = jax.tree.flatten(inputs)
    kinds = tuple((np.shape(leaf), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)
    return structure, kinds, jax.config.jax_default_device  # type: ignore[attr-defined]


def _recall[T](
    key: object,
    make: Callable[[], T],
    dump: Callable[[T], Any] = lambda made: made,
    load: Callable[[Any], T] = lambda stored: stored,
) -> T:
    """`make()`, or what it gave under this key, with this source, on such a machine."""
    if not key or not jax.config.values["jax_enable_compilation_cache"]:
        return make()
    whole = key, _SOURCE, _machine(), sorted(jax.config.values.items())
    path = cache_folder() / (hashlib.sha256(repr(whole).encode()).hexdigest() + _SUFFIX)
    with contextlib.suppress(Exception):  # it is absent, or damaged in any way
        digest, _, stored = path.read_bytes().partition(b"\n")
        if digest.decode() == content_digest([stored]):
            with contextlib.suppress(OSError):
                os.utime(path)
            return load(pickle.loads(stored))
    made = make()
    with contextlib.suppress(Exception):  # the disk is full, or the device cannot store programs
        if _source() == _SOURCE:  # or it may have been traced from code edited since the launch
            stored = pickle.dumps(dump(made))
            write_atomically(path, content_digest([stored]).encode() + b"\n" + stored)
            _trim(path.parent)
    return made


def _trim(folder: Path) -> None:
    entries, room = [(path.stat(), path) for path in folder.glob(f"*{_SUFFIX}")], MAX_BYTES
    for facts, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if (room := room - facts.st_size) < 0:
            path.unlink()


@functools.cache
def _machine() -> object:
    """A program holds one processor's instructions, and a home folder may serve many."""
    flags = [os.environ.get(name) for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")]
    runtime = importlib.metadata.version("jaxlib"), jax.local_devices()[0].client.platform_version
    return device.describe(), sorted(device.cpu_features()), os.cpu_count(), runtime, flags


def _source() -> str:
    return content_digest(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))


_SOURCE = _source()
