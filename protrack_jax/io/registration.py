"""Where a sensor's picture lies in the reference's, found from the edges that both show.

Sensors agree on an edge's place and direction, but not on which side is brighter. So a pixel is
described by its gradient at twice the angle, and two views match by the correlation of those.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage, optimize

from protrack_jax.io.alignment import Size, resizing, size_of
from protrack_jax.io.units import picture

Pair = tuple[np.ndarray, np.ndarray]  # one moment's outlines: the reference's, and the sensor's

COARSE, FINE = 96, 192  # the mean side of the reference, as it is searched and as it is fitted
VIEWS = np.geomspace(0.35, 2.0, 50)  # the sensor's field of view, over the reference's
LEAST_OVERLAP = 0.8  # of the narrower view, along each axis
CANDIDATES = 6
DISTINCT = 0.1  # of the frame's width, between the corners of two candidates
# A fit stands if it is strong, or else if it is fair and far ahead of every other.
STRONG, FAIR, AHEAD = 27.0, 13.0, 1.7
AS_WELL = 0.8  # a simpler fit is kept if it has this share of the score
_CAPTION_CONTRAST = 100  # grey levels


class Fit(NamedTuple):
    score: float
    matrix: np.ndarray  # from the sensor's pixels to the reference's


def estimate(pairs: Sequence[Pair]) -> np.ndarray | None:
    """The homography from the sensor's pixels to the reference's, or None if nothing fits."""
    size, own = map(size_of, pairs[0])
    # Every trial resizes them, which takes long from a camera's full size.
    small, own_small = _shrunk(size, FINE), _shrunk(own, 1.5 * FINE)
    matrix = _best([(_resized(one, small), _resized(other, own_small)) for one, other in pairs])
    return None if matrix is None else resizing(small, size) @ matrix @ resizing(own, own_small)


def _best(pairs: Sequence[Pair]) -> np.ndarray | None:
    size, own = map(size_of, pairs[0])

    def is_distinct(fit: Fit, other: Fit) -> bool:
        corners = np.array([[0, own[0], 0, own[0]], [0, 0, own[1], own[1]], [1, 1, 1, 1]])
        return abs((fit.matrix - other.matrix) @ corners).max() > DISTINCT * size[0]

    candidates: list[Fit] = []
    for fit in sorted(_search(pairs), key=lambda fit: -fit.score):
        if len(candidates) < CANDIDATES and all(is_distinct(fit, other) for other in candidates):
            candidates.append(fit)
    fits = [_refine(pairs, fit.matrix, freedoms=3, trials=40) for fit in candidates]
    best = max(fits, key=lambda fit: fit.score)
    rival = max((fit.score for fit in fits if is_distinct(fit, best)), default=0)
    if best.score < min(STRONG, max(FAIR, AHEAD * rival)):
        return None
    free = _refine(pairs, best.matrix, freedoms=5, trials=120)
    plain = _refine(pairs, resizing(own, size), freedoms=3, trials=1)
    return next(fit.matrix for fit in (plain, best, free) if fit.score >= AS_WELL * free.score)


def outline(modality: str, image: np.ndarray) -> np.ndarray:
    """An H×W×C image in 8-bit grey, without the edges that no other sensor would share."""
    grey = picture(modality, image)
    grey = cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY) if grey.shape[2] == 3 else grey[..., 0]
    if modality == "depth":  # a hole takes the nearest reading
        holes = ~(image > 0).any(axis=2)
        nearest = ndimage.distance_transform_edt(holes, None, False, return_indices=True)
        return grey[tuple(nearest)]
    if modality == "event":
        return grey
    # Two cameras of one rig burn the same caption into their pictures, in thin white strokes.
    stroke = np.ones((max(3, len(grey) // 80),) * 2, np.uint8)
    opened = cv2.morphologyEx(grey, cv2.MORPH_OPEN, stroke)
    caption = cv2.dilate((grey - opened > _CAPTION_CONTRAST).view(np.uint8), stroke)
    return np.where(caption, opened, grey)


def _search(pairs: Sequence[Pair]) -> Iterator[Fit]:
    """The best shift at each scale, with square pixels and with those of a plain resize."""
    size, own = map(size_of, pairs[0])
    grid = _shrunk(size, COARSE)
    known = [_edges(one, grid) for one, _ in pairs]
    spectra = functools.lru_cache(1)(lambda padded: [_spectrum(field, padded) for field in known])
    for shape in sorted({_shrunk(own, COARSE), grid}):
        for view in VIEWS:
            sides = _shrunk(shape, view * COARSE)
            narrower, spare = np.minimum(grid, sides), np.subtract(grid, sides)
            slack = np.rint((1 - LEAST_OVERLAP) * narrower).astype(int)
            padded = tuple(map(cv2.getOptimalDFTSize, np.maximum(grid, sides) + slack))
            products = (
                cv2.mulSpectrums(spectrum, _spectrum(_edges(other, sides), padded), 0, conjB=True)
                for spectrum, (_, other) in zip(spectra(padded), pairs, strict=True)
            )
            response = cv2.idft(np.sum(list(products), axis=0), flags=cv2.DFT_SCALE)[..., 0]
            xs, ys = map(
                np.arange, spare.clip(max=0) - slack, spare.clip(0) + slack + 1, strict=True
            )
            scores = response[np.ix_(ys % padded[1], xs % padded[0])] / np.sqrt(narrower.prod())
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            shift = np.array([[1, 0, xs[column]], [0, 1, ys[row]], [0, 0, 1]])
            yield Fit(scores.max(), resizing(grid, size) @ shift @ resizing(own, sides))


def _refine(pairs: Sequence[Pair], near: np.ndarray, freedoms: int, trials: int) -> Fit:
    """Three freedoms are shift and scale; five add stretch and rotation.

    The score is the correlation times the root of the area, so chance scores alike at any scale.
    """
    size, own = map(size_of, pairs[0])
    grid = _shrunk(size, FINE)
    down = resizing(size, grid)
    width, height = np.rint(np.diag(down @ near)[:2] * own).astype(int)
    start = down @ near @ resizing((width, height), own)
    fields = [(_edges(one, grid), _edges(other, (width, height))) for one, other in pairs]
    middle, area = np.array([width, height]) / 2, np.minimum(grid, (width, height)).prod()

    def moved(steps: np.ndarray) -> np.ndarray:
        """A step of 1 moves the sensor's rim by about one of the grid's pixels."""
        x, y, *others = np.pad(steps, (0, 5 - len(steps)))
        scale, stretch, turn = others / middle.mean()
        linear = np.array([[scale + stretch, -turn], [turn, scale - stretch]])
        return start @ (np.eye(3) + np.vstack([np.c_[linear, [x, y] - linear @ middle], [0] * 3]))

    def cost(steps: np.ndarray) -> float:
        matrix = moved(steps)[:2]
        total = sum(np.vdot(known, cv2.warpAffine(seen, matrix, grid)) for known, seen in fields)
        return -total / len(pairs) / np.sqrt(area * abs(np.linalg.det(matrix[:, :2])))

    simplex = np.eye(freedoms + 1, freedoms, k=-1)
    options = {"initial_simplex": simplex, "maxfev": trials, "xatol": 0.05, "fatol": np.inf}
    found = optimize.minimize(cost, simplex[0], method="Nelder-Mead", options=options)
    return Fit(-found.fun, resizing(grid, size) @ moved(found.x) @ resizing(own, (width, height)))


def _edges(image: np.ndarray, size: Size) -> np.ndarray:
    """[height, width, 2] at that size. A faint edge counts nearly as much as a strong one."""
    small = _resized(image, size)
    dx, dy = (cv2.Scharr(small, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    energy = dx * dx + dy * dy
    weight = 1 / (energy + np.sqrt(energy).mean() ** 2 + 1)
    field: np.ndarray = cv2.merge([(dx * dx - dy * dy) * weight, 2 * dx * dy * weight])
    field -= cv2.blur(field, (9, 9))  # a wall of parallel lines would match at any shift
    return field / (field.std() + 1e-6)


def _spectrum(field: np.ndarray, size: Sequence[int]) -> np.ndarray:
    rows, columns = size[1] - field.shape[0], size[0] - field.shape[1]
    return cv2.dft(cv2.copyMakeBorder(field, 0, rows, 0, columns, cv2.BORDER_CONSTANT))


def _resized(image: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(image.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)


def _shrunk(size: Size, side: float) -> Size:
    scale = side / np.sqrt(size[0] * size[1])
    return max(4, round(size[0] * scale)), max(4, round(size[1] * scale))
