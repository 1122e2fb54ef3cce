"""Batches of training crops. Each sample follows from the seed and its number alone."""

import functools
import logging
from collections.abc import Generator
from typing import NamedTuple

import grain
import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.sequence import Sequence
from protrack_jax.core import boxes, crop
from protrack_jax.core.frame import Frame, make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.errors import InputError
from protrack_jax.io.frames import Frames
from protrack_jax.models.stark.design import Design
from protrack_jax.models.stark.network import Patch
from protrack_jax.prompts.paper import make_blend
from protrack_jax.trackers.stark import patches
from protrack_jax.training import choices
from protrack_jax.training.settings import Settings

_ATTEMPTS = 200  # at one sample, before the data is held to be unusable
_OPEN_SEQUENCES = 256
_GREY_SHARE = 0.05
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Sample(NamedTuple):
    templates: tuple[Patch, ...]
    search: Patch
    corners: np.ndarray  # the target's left, top, right, bottom, as fractions of the search crop
    present: np.ndarray


class _Video(NamedTuple):
    sequence: Sequence
    frames: Frames
    offset: np.ndarray  # of its annotations from 0-based boxes


class Sampler:
    """Draws each dataset equally often, and each of a dataset's sequences."""

    def __init__(self, splits: list[Split], design: Design, settings: Settings) -> None:
        self._splits, self._design, self._settings = splits, design, settings
        self._names = [list(split.sequences) for split in splits]
        self._open = functools.lru_cache(_OPEN_SEQUENCES)(self._open_video)
        self._warn_once = functools.cache(functools.partial(_warn, "%s; drawing another sample"))

    def batches(self, seed: int, steps: range, negatives: float, threads: int) -> Generator[Sample]:
        """The batches of these steps. `negatives` is the share of crops without the target."""
        size = self._settings.batch_size
        numbers = grain.MapDataset.range(steps.start * size, steps.stop * size)
        samples = numbers.map(lambda n: self.draw(np.random.default_rng([seed, n]), negatives))
        return iter(samples.to_iter_dataset(grain.ReadOptions(threads, 2 * size)).batch(size))

    def draw(self, rng: np.random.Generator, negatives: float) -> Sample:
        present = rng.random() >= negatives
        dataset = int(rng.integers(len(self._splits)))
        cause = "every crop lies outside its frame; check the boxes"
        for _ in range(_ATTEMPTS):
            try:
                sample = self._attempt(rng, dataset, present)
            except InputError as error:  # one bad file must not end days of training
                cause = str(error)
                if not isinstance(error, choices.TooShort):
                    self._warn_once(cause)
                continue
            if not any(patch.padding.all() for patch in (*sample.templates, sample.search)):
                return sample
        raise InputError(f"cannot train on {self._splits[dataset].benchmark.title}: {cause}")

    def _attempt(self, rng: np.random.Generator, dataset: int, present: bool) -> Sample:
        design, settings = self._design, self._settings
        video = self._any_video(rng, dataset)
        chosen = choices.choose_frames(rng, video.sequence, design.temporal, settings.max_gap)
        read = functools.cache(functools.partial(self._read, video.frames))
        views = [(read(frame), box - video.offset) for frame, box in chosen[:-1]]
        shake = functools.partial(
            choices.jitter, rng, center=settings.center_jitter, scale=settings.scale_jitter
        )
        miss = None
        if not present and video.sequence.objects is None and rng.random() < settings.own_negatives:
            size = views[0][0].size
            miss = choices.choose_miss(rng, video.sequence, size, shake, design.search_factor)
        if present or miss:
            index, box = miss or chosen[-1]
            frame, target = read(index), box - video.offset
        else:
            frame, target = self._negative(rng, video)
        views.append((frame, target if miss else shake(target)))

        shapes = [(design.template_size, design.template_factor)] * (len(views) - 1)
        shapes.append((design.search_size, design.search_factor))
        grey, cuts = rng.random() < _GREY_SHARE, []
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            for (frame, box), shape in zip(views, shapes, strict=True):
                look = _Look(grey, rng.random() < 0.5, rng.uniform(0.8, 1.2))
                cuts.append(jax.device_get(_cut(frame, box, target, look, *shape)))
        *templates, search = (patch for patch, _ in cuts)
        return Sample(tuple(templates), search, cuts[-1][1], np.asarray(present))

    def _negative(self, rng: np.random.Generator, video: _Video) -> tuple[Frame, np.ndarray]:
        """The middle of a frame that lacks the target, or else another sequence's target."""
        if (absent := choices.choose_absent(rng, video.sequence)) is not None:
            frame = self._read(video.frames, absent)
            return frame, np.concatenate([frame.size * 7 / 16, frame.size / 8])
        other = self._any_video(rng, int(rng.integers(len(self._splits))))
        if other.sequence.name == video.sequence.name:
            raise choices.TooShort(
                f"the target never leaves {video.sequence.name}, so the score head has no "
                "negatives; add another sequence, or --set score_steps=0 early_negatives=0"
            )
        index, box = choices.choose_frames(rng, other.sequence, True, 0)[-1]
        return self._read(other.frames, index), box - other.offset

    def _any_video(self, rng: np.random.Generator, dataset: int) -> _Video:
        names = self._names[dataset]
        return self._open(dataset, names[rng.integers(len(names))])

    def _open_video(self, dataset: int, name: str) -> _Video:
        sequence = self._splits[dataset].sequences[name]()
        return _Video(sequence, sequence.open_frames(), self._splits[dataset].benchmark.offset)

    def _read(self, frames: Frames, index: int) -> Frame:
        images, lam = frames.images(index), self._settings.lam
        images = images if lam else {"color": images["color"]}
        return pad_frame(make_frame(images, make_blend(images, lam)))


class _Look(NamedTuple):
    grey: bool
    mirrored: bool
    brightness: float


@functools.partial(jax.jit, static_argnums=(4, 5))
def _cut(
    frame: Frame, box: jax.Array, target: jax.Array, look: _Look, size: int, factor: float
) -> tuple[Patch, jax.Array]:
    """The augmented crop around `box`, and the target's corners in it."""
    window = patches.window_around(box, factor)
    pixels, padding = patches.cut(frame, window, size, look.mirrored)
    pixels = jnp.where(look.grey, (pixels * _LUMA).sum(axis=-1, keepdims=True), pixels)
    pixels = jnp.minimum(jnp.round(pixels * look.brightness), 255).astype(jnp.uint8)
    left, top, right, bottom = boxes.corners(crop.to_crop(target, window, 1)).clip(0, 1)
    left, right = jnp.where(
        look.mirrored, jnp.stack([1 - right, 1 - left]), jnp.stack([left, right])
    )
    return Patch(pixels, padding), jnp.stack([left, top, right, bottom])


def _warn(*message: str) -> None:
    logging.getLogger(__name__).warning(*message)
