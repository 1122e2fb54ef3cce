"""A sequence's frames as the records of a built TFDS dataset. Only this module imports TFDS."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.proto import tf_example_pb2

from protrack_jax.benchmarks.built import Entry, damaged
from protrack_jax.benchmarks.sequence import Frames
from protrack_jax.io.images import decode_image
from protrack_jax.modalities import Images

gcs_utils._is_gcs_disabled = True  # or TFDS may look for a dataset of the same name on the network


@dataclasses.dataclass(frozen=True)
class _RecordFrames:
    folder: Path
    source: Any
    entry: Entry

    @property
    def modalities(self) -> tuple[str, ...]:
        return tuple(self.entry.modalities)

    def __len__(self) -> int:
        return self.entry.frames

    def encoded(self, index: int) -> dict[str, bytes]:
        try:
            record = tf_example_pb2.Example.FromString(self.source[self.entry.start + index])
            return {n: record.features.feature[n].bytes_list.value[0] for n in self.modalities}
        except Exception as error:  # the reader and the parser each have their own types
            raise damaged(self.folder, error) from None

    def images(self, index: int) -> Images:
        where = f"image {index + 1} of {self.entry.name} in {self.folder}"
        return {n: decode_image(b, n, f"{n} {where}") for n, b in self.encoded(index).items()}

    def fingerprint(self) -> str:
        return self.entry.fingerprint


def open_records(folder: Path, split: str) -> Callable[[Entry], Frames]:
    try:
        builder = tfds.builder_from_directory(folder)
        # Decoded by the code that decodes files, so that both give the same pixels.
        as_stored = tfds.decode.DeserializeMethod.RAW_BYTES
        source = builder.as_data_source(split, deserialize_method=as_stored)
    except Exception as error:
        raise damaged(folder, error) from None
    return functools.partial(_RecordFrames, folder, source)
