"""A sequence's frames as the records of a built TFDS dataset. Only this module imports TFDS."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.proto import tf_example_pb2

from protrack_jax.benchmarks.built import Entry, damaged
from protrack_jax.io.frames import DIGEST_PREFIX, Frames, Moment

gcs_utils._is_gcs_disabled = True  # or TFDS may look for a dataset of the same name on the network


def _frames_of(folder: Path, source: Any, entry: Entry) -> Frames:
    def fetch(index: int) -> dict[str, bytes]:
        try:
            record = tf_example_pb2.Example.FromString(source[entry.start + index])
            stored = {n: record.features.feature[n].bytes_list.value for n in entry.modalities}
            return {name: images[0] for name, images in stored.items() if images}
        except Exception as error:  # the reader and the parser each have their own types
            raise damaged(folder, error) from None

    def moment(index: int) -> Moment:
        names = {n: f"{n} image {index + 1} of {entry.name} in {folder}" for n in entry.modalities}
        return Moment(names, functools.partial(fetch, index))

    # Another kind of fingerprint does not cover every image.
    known = (lambda: entry.fingerprint) if entry.fingerprint.startswith(DIGEST_PREFIX) else None
    return Frames(tuple(entry.modalities), entry.frames, moment, known)


def open_records(folder: Path, split: str) -> Callable[[Entry], Frames]:
    try:
        builder = tfds.builder_from_directory(folder)
        # Decoded by the code that decodes files, so that both give the same pixels.
        as_stored = tfds.decode.DeserializeMethod.RAW_BYTES
        source = builder.as_data_source(split, deserialize_method=as_stored)
    except Exception as error:
        raise damaged(folder, error) from None
    return functools.partial(_frames_of, folder, source)
