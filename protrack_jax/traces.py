"""Traced programs kept on disk. JAX's cache spares a later launch the compiling, but not the
tracing, which is half of what remains.

Only a command's own process keeps them: a key covers this package's files, and a Python caller
may have patched what was loaded from those.
"""

import contextlib
import dataclasses
import functools
import hashlib
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax import runtime
from protrack_jax.io.atomic import write_atomically

_kept: tuple[Path, str] | None = None  # the folder, and the sources as they were at launch


class _ForeignError(Exception):
    """Code or a value from outside this package, which a key cannot vouch for."""


def keep(folder: Path) -> None:
    global _kept
    _kept = folder, _sources()


def jit(function: Callable[..., Any], donate: tuple[int, ...] = ()) -> Any:
    """`jax.jit` with a static first argument and exact products. It cannot go under `vmap`."""

    @functools.partial(jax.jit, static_argnums=0, donate_argnums=donate)
    @functools.wraps(function)
    def recalled(static: Any, *inputs: Any) -> Any:
        bound = functools.partial(function, static)
        with runtime.exact_products():
            exported = _recall(bound, inputs)
            return exported.call(*jax.tree.leaves(inputs)) if exported else bound(*inputs)

    return recalled


def shapes(function: Callable[..., Any], *arguments: Any) -> Any:
    """The shapes that the function returns, which it may take a whole trace to find."""
    return _zeros.eval_shape((function, arguments))


@jit
def _zeros(call: tuple[Callable[..., Any], tuple[Any, ...]]) -> Any:
    return jax.tree.map(jnp.zeros_like, call[0](*call[1]))


def _recall(function: Callable[..., Any], inputs: Any) -> jax.export.Exported | None:
    """The function of the inputs' leaves, from disk or else traced now and put there."""
    if not _kept or not jax.config.values["jax_enable_compilation_cache"]:
        return None
    folder, sources = _kept
    leaves, structure = jax.tree.flatten(inputs)
    likes = [
        jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)
        for aval in map(jax.typeof, leaves)
    ]
    try:
        key = sources, _describe(function), structure, likes, runtime.describe(), jax.config.values
    except _ForeignError:
        return None
    path = folder / hashlib.sha256(repr(key).encode()).hexdigest()
    for kind in tuple.__subclasses__():
        if _is_ours(kind):
            _register(kind)
    with contextlib.suppress(Exception):  # it is absent, or damaged in any way
        digest, _, stored = path.read_bytes().partition(b"\n")
        if digest.decode() == hashlib.sha256(stored).hexdigest():
            return jax.export.deserialize(bytearray(stored))

    flat = jax.jit(lambda *leaves: function(*jax.tree.unflatten(structure, leaves)))
    try:
        stored = bytes(jax.export.export(flat)(*likes).serialize())
    except (NotImplementedError, ValueError):  # such as a call back into Python
        return None
    if _sources() == sources:
        with contextlib.suppress(OSError):
            write_atomically(path, hashlib.sha256(stored).hexdigest().encode() + b"\n" + stored)
    return jax.export.deserialize(bytearray(stored))  # as later launches will have it


def _describe(value: Any) -> Any:
    """What a tracker is built from, in terms that are the same in every process."""
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return type(value), [_describe(part) for part in value]
    if isinstance(value, functools.partial):
        return _describe((value.func, value.args, tuple(value.keywords.items())))
    if isinstance(value, types.MethodType):
        return _describe((value.__func__, value.__self__))
    if not _is_ours(value):
        raise _ForeignError
    if isinstance(value, type):
        return value
    if isinstance(value, types.FunctionType):
        closure = tuple(cell.cell_contents for cell in value.__closure__ or ())
        place = value.__module__, value.__qualname__, value.__code__.co_firstlineno
        return _describe((place, closure, value.__defaults__))
    if dataclasses.is_dataclass(value):
        return type(value), _describe(tuple(vars(value).items()))
    raise _ForeignError


def _is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").partition(".")[0] == __package__


@functools.cache
def _register(kind: type) -> None:
    """States are named tuples, and JAX stores only those that it has been told of."""
    name = f"{kind.__module__}.{kind.__qualname__}"
    jax.export.register_namedtuple_serialization(kind, serialized_name=name)


def _sources() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"\0".join(map(Path.read_bytes, files))).hexdigest()
