"""The TFDS builders: one example a frame, sequence after sequence, with the image files' bytes."""

import concurrent.futures
import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tqdm
from array_record.python.array_record_module import ArrayRecordWriter

from protrack_jax.benchmarks import BENCHMARKS, built
from protrack_jax.benchmarks.description import Benchmark, NoSuchSplit, Split
from protrack_jax.benchmarks.generated import SYNTHETIC, Recipe
from protrack_jax.benchmarks.records import tf_example_pb2, tfds
from protrack_jax.benchmarks.sequence import Sequence
from protrack_jax.errors import InputError
from protrack_jax.io.atomic import writing
from protrack_jax.io.images import encode_png
from protrack_jax.io.prefetch import decoding_pool

FRAMES_PER_SHARD = 4000  # a shard holds whole sequences, and is what one worker writes
HOMEPAGES = {
    "cdtb": "https://www.votchallenge.net/vot2019/dataset.html",
    "depthtrack": "https://github.com/xiaozai/DeT",
    "lasher": "https://github.com/BUGPLEASEOUT/LasHeR",
    "rgbt234": "https://arxiv.org/abs/1805.08982",
    "visevent": "https://github.com/wangxiao5791509/VisEvent_SOT_Benchmark",
    **dict.fromkeys(["otb2013", "otb2015"], "http://cvlab.hanyang.ac.kr/tracker_benchmark/"),
    "tc128": "https://www3.cs.stonybrook.edu/~hling/data/TColor-128/TColor-128.html",
    "uav20l": "https://cemse.kaust.edu.sa/ivul/uav123",
    "got10k": "http://got-10k.aitestunion.com",
    "lasot": "http://vision.cs.stonybrook.edu/~lasot/",
    "trackingnet": "https://tracking-net.org",
    "coco": "https://cocodataset.org",
}


class _Shard(NamedTuple):
    path: str
    readers: list[Callable[[], Sequence]]


class BenchmarkBuilder(tfds.core.dataset_builder.FileReaderBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Writes its shards itself: TFDS's own writer sorts a whole unshuffled split in memory."""

    VERSION = tfds.core.Version(built.VERSION)
    benchmark: ClassVar[Benchmark]

    def __init__(
        self,
        *,
        splits: Mapping[str, Split] | None = None,
        kept: tuple[Path, dict[str, list[built.Entry]]] = (Path(), {}),
        **kwargs: Any,
    ) -> None:
        """Without `splits`, it takes all that the download in TFDS's `manual_dir` holds.

        `kept` is an earlier build and some of its splits, whose files the caller will bring along.
        """
        self._given_splits, self._kept = splits, kept
        super().__init__(**{"file_format": "array_record", **kwargs})

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"{self.benchmark.title}, for single-object tracking: one example a frame.",
            features=features_of(self.benchmark),
            homepage=HOMEPAGES.get(self.benchmark.name),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        manual_dir = download_config.manual_dir
        splits = self._given_splits or find_splits(self.benchmark, manual_dir and Path(manual_dir))
        indexes = {name: built.make_index(split) for name, split in splits.items()}
        shards, lengths = {}, {}
        for name, index in indexes.items():
            with writing(arrays := built.arrays_path(Path(self.data_dir), name)):
                np.savez(arrays, allow_pickle=False, **index.arrays)
            groups = _group(index.entries)
            paths = self._template(name).sharded_filepaths(len(groups))
            lengths[name] = [sum(entry.frames for entry in group) for group in groups]
            shards[name] = [
                _Shard(os.fspath(path), [splits[name].sequences[entry.name] for entry in group])
                for path, group in zip(paths, groups, strict=True)
            ]

        everything = [shard for part in shards.values() for shard in part]
        if download_config.beam_runner or download_config.beam_options:
            _write_with_beam(self.benchmark, everything, download_config)
        else:
            _write_with_threads(self.benchmark, everything, sum(map(sum, lengths.values())))

        infos = [
            tfds.core.SplitInfo(
                name=name,
                shard_lengths=lengths[name],
                num_bytes=sum(Path(shard.path).stat().st_size for shard in shards[name]),
                filename_template=self._template(name),
            )
            for name in splits
        ]
        folder, kept = self._kept
        for name in kept:
            earlier = tfds.builder_from_directory(folder).info.splits[name]
            infos.append(earlier.replace(filename_template=self._template(name)))
        self.info.set_splits(tfds.core.SplitDict(infos))
        entries = kept | {name: index.entries for name, index in indexes.items()}
        settings = dict(next(iter(splits.values())).settings)
        self.info.metadata.update(built.as_metadata(entries, settings))

    def _template(self, split: str) -> Any:
        return tfds.core.ShardedFileTemplate(
            self.data_path, dataset_name=self.name, split=split, filetype_suffix="array_record"
        )


def find_splits(
    benchmark: Benchmark,
    manual_dir: Path | None,
    names: list[str] | None = None,
    attributes: Path | None = None,
    recipe: Recipe | None = None,
) -> dict[str, Split]:
    """The splits in `names`; without it, all that the download holds."""
    if benchmark is SYNTHETIC:
        return {name: (recipe or Recipe()).open(name) for name in names or benchmark.splits}
    if manual_dir is None:
        source = f" from {HOMEPAGES[benchmark.name]}" if benchmark.name in HOMEPAGES else ""
        raise InputError(f"nothing is downloaded for you; give --manual_dir, with the data{source}")
    found, errors = {}, []
    wanted = names or list(benchmark.splits)
    for name in wanted:
        try:
            found[name] = benchmark.open(manual_dir, name, attributes, unnamed_split=wanted[0])
        except NoSuchSplit as error:
            errors.append(error)
    if errors and (names or not found):
        raise errors[0]
    return found


def features_of(benchmark: Benchmark) -> tfds.features.FeaturesDict:
    mixed = len(benchmark.auxiliary) > 1
    picture = functools.partial(tfds.features.Image, shape=(None, None, 3))
    readings = functools.partial(tfds.features.Image, dtype=np.uint16, encoding_format="png")
    images = {
        "depth": readings(shape=(None, None, 1)),
        # A user's own thermal frames may have 16 bits.
        "thermal": readings(shape=(None, None, 3)) if mixed else picture(),
        "event": picture(),
    }
    return tfds.features.FeaturesDict(
        {
            "sequence": tfds.features.Text(),
            "frame": tfds.features.Scalar(np.int32, doc="From 0 in each sequence."),
            "box": tfds.features.Tensor(
                shape=(4,), dtype=np.float32, doc="x, y, w, h in pixels, 0-based; NaN if none."
            ),
            "visible": tfds.features.Scalar(np.bool_, doc="Whether the frame has a box."),
            "attributes": tfds.features.Sequence(tfds.features.Text()),
            "color": picture(),
            **{
                name: tfds.features.Sequence(images[name]) if mixed else images[name]
                for name in benchmark.auxiliary
            },
        }
    )


def _records(benchmark: Benchmark, sequence: Sequence) -> Iterator[bytes]:
    """`features_of`, serialised here: TFDS's general encoder is slower than the disk."""
    frames = sequence.open_frames()
    boxes = np.full((len(frames), 4), np.nan, np.float32)
    seen = np.flatnonzero(sequence.visible)
    boxes[seen] = sequence.boxes[seen] - benchmark.offset
    for index, box in enumerate(boxes.tolist()):
        example, images = tf_example_pb2.Example(), frames.moment(index).fetch()
        feature = example.features.feature
        feature["sequence"].bytes_list.value.append(sequence.name.encode())
        feature["frame"].int64_list.value.append(index)
        feature["box"].float_list.value.extend(box)
        feature["visible"].int64_list.value.append(int(not math.isnan(box[0])))
        feature["attributes"].bytes_list.value.extend(
            name.encode()
            for name in sequence.attributes or ()
            if name not in sequence.tags or sequence.tags[name][index]
        )
        for name in ("color", *benchmark.auxiliary):
            stored = [images[name]] if name in images else []
            feature[name].bytes_list.value.extend(
                data if isinstance(data, bytes) else encode_png(data) for data in stored
            )
        yield example.SerializeToString(deterministic=True)


def _group(entries: list[built.Entry]) -> list[list[built.Entry]]:
    groups: dict[int, list[built.Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.start // FRAMES_PER_SHARD, []).append(entry)
    return list(groups.values())


def _write_shard(
    benchmark: Benchmark, shard: _Shard, on_frame: Callable[[], object] = lambda: None
) -> None:
    with writing(shard.path, RuntimeError):
        # Images are compressed already, or else are read faster as they are.
        writer = ArrayRecordWriter(shard.path, "group_size:1,uncompressed")
        for read in shard.readers:
            for record in _records(benchmark, read()):
                writer.write(record)
                on_frame()
        writer.close()


def _write_with_threads(benchmark: Benchmark, shards: list[_Shard], frames: int) -> None:
    def count_frame() -> None:
        if abandoned:
            raise concurrent.futures.CancelledError
        bar.update()

    abandoned = False
    bar = tqdm.tqdm(total=frames, desc=benchmark.name, unit="frame", disable=None)
    with bar, decoding_pool() as pool:
        try:
            jobs = [pool.submit(_write_shard, benchmark, shard, count_frame) for shard in shards]
            for job in concurrent.futures.as_completed(jobs):
                job.result()
        finally:
            abandoned = True


def _write_with_beam(benchmark: Benchmark, shards: list[_Shard], config: Any) -> None:
    import apache_beam as beam

    with beam.Pipeline(config.beam_runner, config.beam_options) as pipeline:
        _ = pipeline | beam.Create(shards) | beam.Map(functools.partial(_write_shard, benchmark))


def _builder_class(benchmark: Benchmark) -> type[BenchmarkBuilder]:
    members = {
        "name": benchmark.name,
        "benchmark": benchmark,
        "__module__": __name__,
        "MANUAL_DOWNLOAD_INSTRUCTIONS": None
        if benchmark is SYNTHETIC
        else f"manual_dir is the unpacked download. {HOMEPAGES.get(benchmark.name, '')}",
    }
    return type(benchmark.name.capitalize(), (BenchmarkBuilder,), members)


# Importing this module also registers them, for tfds.builder(name) and tfds.data_source(name).
BUILDERS = {name: _builder_class(benchmark) for name, benchmark in BENCHMARKS.items()}
