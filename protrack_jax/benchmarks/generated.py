"""`synthetic`, the benchmark that needs no download: its sequences follow from a seed."""

import dataclasses
import functools
import hashlib
from typing import TYPE_CHECKING

from protrack_jax.benchmarks import protocols
from protrack_jax.benchmarks.description import Benchmark, Download, NoSuchSplit, Split
from protrack_jax.benchmarks.sequence import Sequence, SequenceReaders
from protrack_jax.errors import InputError, require_range
from protrack_jax.io.frames import AUXILIARY, Frames, Moment

if TYPE_CHECKING:
    from protrack_jax.synthetic import Scene

_MAX_SEQUENCES = 100_000  # also the stride that keeps the scenes of seeds and splits apart


@dataclasses.dataclass(frozen=True)
class Recipe:
    seed: int = 0
    sequences: int = 4  # of each modality
    frames: int = 30

    def __post_init__(self) -> None:
        require_range("--seed", self.seed, 0, 2**32 - 1)
        require_range("--sequences", self.sequences, 1, _MAX_SEQUENCES)
        require_range("--frames", self.frames, 2, 1_000_000)

    def open(self, split: str = "test") -> Split:
        from protrack_jax.synthetic import CHALLENGES

        if split not in SYNTHETIC.splits:
            raise NoSuchSplit(f"synthetic has no {split} split; choose test or train")
        first_seed = (2 * self.seed + (split == "train")) * _MAX_SEQUENCES
        readers = {}
        for modality in AUXILIARY:
            for index in range(self.sequences):
                challenge = CHALLENGES[index % len(CHALLENGES)]
                name = f"{modality}_{index:03}_{challenge}"
                scene = (first_seed + index, modality, self.frames, challenge)
                readers[name] = functools.partial(_read, name, *scene)
        return Split(SYNTHETIC, split, readers, dataclasses.asdict(self))


def _read(name: str, seed: int, modality: str, frames: int, challenge: str) -> Sequence:
    from protrack_jax.synthetic import make_scene

    # The scene's pictures are megabytes, so only its boxes stay with the annotation.
    scene = functools.partial(make_scene, seed, modality, frames, challenge=challenge)
    return Sequence(name, scene().boxes, lambda: _frames_of(scene(), name), attributes=(challenge,))


def _frames_of(scene: Scene, name: str) -> Frames:
    def moment(index: int) -> Moment:
        return Moment({"color": f"frame {index} of {name}"}, lambda: scene.images(index))

    def fingerprint() -> str:
        middle = scene.images(len(scene) // 2).values()
        return hashlib.sha256(b"".join([scene.boxes.tobytes(), *map(bytes, middle)])).hexdigest()

    return Frames(("color", scene.modality), len(scene), moment, fingerprint)


def _no_download(download: Download) -> SequenceReaders:
    raise InputError(f"synthetic is made from --seed, not read from {download.root}; drop that")


_SPLITS = {"test": None, "train": None}
SYNTHETIC = Benchmark("synthetic", "synthetic", _no_download, _SPLITS, protocols.CLIPS, AUXILIARY)
