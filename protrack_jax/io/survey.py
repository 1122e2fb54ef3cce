"""Settle a recording's `Rig`: from what the user gives, what its files state, and its frames."""

import collections
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io import units
from protrack_jax.io.alignment import (
    Alignment,
    Entry,
    checked,
    make_warp,
    read_alignment,
    resizing,
    size_of,
)
from protrack_jax.io.frames import Images, Moment
from protrack_jax.io.rig import Rig, as_readings

Align = str | os.PathLike[str] | Mapping[str, Any]  # "auto", "none", a file, or a file's content
SAMPLES, STRIDE = 8, 17  # moments; far apart, as what hides the scene moves on
_SAME_SHAPE = 0.03  # by which two aspect ratios may differ


class Setup(NamedTuple):
    """What is known before the frames are seen."""

    alignment: Alignment = MappingProxyType({})
    estimate: bool | None = None  # for a sensor without an entry; None is where the sizes differ
    depth_scale: float | None = None


def make_setup(
    sensors: Sequence[str],
    align: Align | None = None,
    intrinsics: Sequence[Any] | None = None,
    depth_scale: float | None = None,
    stated: Setup = Setup(),  # noqa: B008
) -> Setup:
    """The user's word outranks what the files have `stated`. The first sensor is the reference."""
    if depth_scale is not None and "depth" not in sensors:
        raise InputError("depth_scale is for a depth source; give one, or drop it")
    reference, entries, estimate = sensors[0], dict(stated.alignment), None
    if isinstance(align, Mapping):
        entries |= checked(align, "align")
    elif align in ("auto", "none"):
        entries, estimate = {n: e for n, e in entries.items() if n == reference}, align == "auto"
    elif align is not None:
        entries |= read_alignment(Path(align))
    if reference in entries and "intrinsics" not in (entries[reference] or {}):
        raise InputError(
            f"the alignment would move {reference}, which is the reference; "
            "give the other sensors' entries, which take them to its pixels"
        )
    if intrinsics is not None:
        entries |= checked({reference: {"intrinsics": intrinsics}}, "--intrinsics")
    scale = stated.depth_scale if depth_scale is None else depth_scale
    return Setup({name: e for name, e in entries.items() if name in sensors}, estimate, scale)


def survey(moments: Iterable[Moment], sensors: Sequence[str], setup: Setup) -> Rig:
    """It reads no further than it must: for aligned sensors, only the first moment."""
    reference, scale = sensors[0], setup.depth_scale
    samples = _Samples(iter(moments), sensors)
    if "depth" in sensors and scale is None:
        scale = _depth_scale(samples.of("depth"))
    examples = {name: as_readings(name, next(samples.of(name))[name], scale) for name in sensors}
    size, known = size_of(examples[reference]), setup.alignment.get(reference) or {}

    alignment: dict[str, Entry | None] = {reference: known} if known else {}
    warps = {}
    for name in sensors[1:]:
        own = size_of(examples[name])
        plain = {"homography": resizing(own, size).tolist()}
        if name in setup.alignment:
            entry = setup.alignment[name]
        elif setup.estimate or (setup.estimate is None and own != size):
            entry = _estimated(reference, name, list(samples.of(name)), plain)
        else:
            entry = plain
        alignment[name] = entry
        if entry and (warp := make_warp(name, examples[name], entry, size, known)):
            warps[name] = warp
    examples.pop("color", None)
    return Rig(reference, examples, alignment, warps, scale, is_published=False)


class _Samples:
    """For each sensor, a few of the first moments that have it."""

    def __init__(self, moments: Iterator[Moment], sensors: Sequence[str]) -> None:
        self._moments, self._met = moments, collections.Counter[str]()
        self._kept: dict[str, list[Images]] = {name: [] for name in sensors}

    def of(self, name: str) -> Iterator[Images]:
        for place in range(SAMPLES):
            try:
                while len(self._kept[name]) == place:
                    self._take(next(self._moments))
            except (StopIteration, InputError) as end:
                if place:  # a fault further on is reported in its turn
                    return
                if isinstance(end, InputError):
                    raise
                raise InputError(
                    f"{name} has no frame at the time of any that is tracked; "
                    "check that the sources are of one recording and on one clock, or drop that one"
                ) from None
            yield self._kept[name][place]

    def _take(self, moment: Moment) -> None:
        sensors: Iterable[str] = moment.names.keys()
        if due := [n for n in sensors if self._met[n] in range(0, SAMPLES * STRIDE, STRIDE)]:
            images = moment.images()
            for name in images.keys() & due:
                self._kept[name].append(images)
            sensors = images.keys()  # a dataset's record may lack one that its moment names
        self._met.update(sensors)


def _estimated(reference: str, name: str, samples: list[Images], plain: Entry) -> Entry | None:
    from protrack_jax.io import registration  # SciPy takes a third of a second to import

    pairs = [
        (
            registration.outline(reference, as_readings(reference, images[reference])),
            registration.outline(name, as_readings(name, images[name])),
        )
        for images in samples
    ]
    if (matrix := registration.estimate(pairs)) is not None:
        return {"homography": matrix.tolist()}
    # Frames of one shape may show one view, as in the dark they must be taken to. Others cannot.
    (x, _, _), (_, y, _), _ = plain["homography"]
    is_alike = abs(x / y - 1) <= _SAME_SHAPE
    logging.getLogger(__name__).warning(
        f"No alignment of {name} with {reference} fits their frames, so it is "
        f"{'taken to show the same view' if is_alike else 'left out'}. Give --align FILE, "
        f"--align none if both show the same view, or --{name} alone."
    )
    return plain if is_alike else None


def _depth_scale(samples: Iterable[Images]) -> float:
    """By the first image that has readings."""
    for images in samples:
        as_readings("depth", depth := np.asarray(images["depth"]))  # checks it
        if (np.isfinite(depth) & (depth > 0)).any():
            break
    return float(units.likely_depth_scale(depth))
