"""The tensors in a `torch.save` file, read without PyTorch and without running any of its code.

Such a file is a pickle, which names the functions that rebuild its objects. None of them is ever
imported: tensors and dictionaries become plain records, and everything else an inert stand-in.
"""

import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import jax.numpy as jnp
import numpy as np

_STREAM_MAGIC = 0x1950A86A20F9469CFC6C
_WRAPPER_KEYS = ("net", "model", "state_dict")  # where trainers keep the weights
_STORAGE_TYPES = {
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
}


class _Storage(NamedTuple):
    key: str
    dtype: str


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int  # in elements, as the strides are
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Inert:
    """Takes whatever a pickle does to an object, and keeps nothing."""

    def _ignore(self, *args: Any, **kwargs: Any) -> None:
        pass

    __init__ = __call__ = __setstate__ = __setitem__ = append = extend = add = _ignore


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")  # for Python 2's strings
        self.dtypes: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        # A pickle can set attributes on what it is given, so each class and function is a new one.
        if (module, name) == ("collections", "OrderedDict"):
            return type("OrderedDict", (dict,), {})
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *fields: _Tensor(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module in ("torch", "torch.cuda") and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        return type("Inert", (_Inert,), {})

    def persistent_load(self, saved: Any) -> _Storage | None:
        if saved[0] != "storage" or saved[1] not in _STORAGE_TYPES.values():
            return None
        self.dtypes[saved[2]] = saved[1]
        return _Storage(saved[2], saved[1])


def is_torch_file(path: Path) -> bool:
    """By its first bytes: those of the zip container, or of the stream that came before it."""
    with path.open("rb") as file:
        start = file.read(32)
    return start.startswith(b"PK\x03\x04") or _STREAM_MAGIC.to_bytes(10, "little") in start


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """The state dict, whether it is the whole file or lies beside a trainer's other things."""
    with path.open("rb") as file:
        zipped = file.read(2) == b"PK"
        file.seek(0)
        saved, read_storage = _open_zip(file) if zipped else _open_stream(file)
        if isinstance(saved, dict):
            nested = (saved[key] for key in _WRAPPER_KEYS if isinstance(saved.get(key), dict))
            saved = next(nested, saved)
        entries = dict.items(saved) if isinstance(saved, dict) else ()
        tensors = {str(key): value for key, value in entries if isinstance(value, _Tensor)}
        if not tensors:
            raise ValueError("it holds no state dict")
        storages = {key: read_storage(key) for key in {t.storage.key for t in tensors.values()}}
    return {key: _view(tensor, storages[tensor.storage.key]) for key, tensor in tensors.items()}


def _open_zip(file: IO[bytes]) -> tuple[Any, Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    folder = archive.namelist()[0].partition("/")[0]
    with archive.open(f"{folder}/data.pkl") as pickled:
        return _Unpickler(pickled).load(), lambda key: archive.read(f"{folder}/data/{key}")


def _open_stream(file: IO[bytes]) -> tuple[Any, Callable[[str], bytes]]:
    """Five pickles, the last of which lists the storages that follow, each after its length."""
    for _ in ("magic number", "version", "system"):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    saved, storages = unpickler.load(), {}
    for key in _Unpickler(file).load():
        size = int.from_bytes(file.read(8), "little") * jnp.dtype(unpickler.dtypes[key]).itemsize
        storages[key] = file.read(size)
        if len(storages[key]) != size:
            raise EOFError("it is cut short")
    return saved, storages.__getitem__


def _view(tensor: _Tensor, storage: bytes) -> np.ndarray:
    dtype = jnp.dtype(tensor.storage.dtype)
    if not storage and 0 not in tensor.shape:  # NumPy checks the bounds of every other buffer
        raise ValueError("a tensor has no data")
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    return np.ndarray(tensor.shape, dtype, storage, tensor.offset * dtype.itemsize, strides)
