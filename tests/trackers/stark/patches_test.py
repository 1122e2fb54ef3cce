import math

import cv2
import jax
import numpy as np
from absl.testing import parameterized

from protrack_jax.trackers.stark import patches
from tests.trackers.stark.support import color_frame


def window_in_float64(box, factor):
    x, y, w, h = map(float, box)
    side = math.ceil(math.sqrt(w * h) * factor)
    return [round(x + w / 2 - side / 2), round(y + h / 2 - side / 2), side, side]


class PatchesTest(parameterized.TestCase):
    @parameterized.product(factor=(2, 5), decimals=(0, 1))
    def test_windows_round_as_float64_does(self, factor, decimals):
        rng = np.random.default_rng(0)
        boxes = rng.uniform([0, 0, 10, 10], [1900, 1000, 400, 400], (3000, 4)).round(decimals)
        boxes[:300, 2:] = boxes[:300, 2:3].round()  # exact squares, where the ceiling is a tie
        if decimals:  # a tie between fractions is settled by rounding noise, in float64 too
            sides = factor * np.sqrt(boxes[:, 2] * boxes[:, 3])
            boxes = boxes[abs(sides - sides.round()) > 1e-4]
        found = jax.jit(jax.vmap(lambda box: patches.window_around(box, factor)))(boxes)
        np.testing.assert_array_equal(found, [window_in_float64(box, factor) for box in boxes])

    def test_cut_equals_opencv_on_the_padded_square(self):
        rng, margin = np.random.default_rng(1), 400
        image = rng.integers(0, 256, (90, 120, 3), np.uint8)
        inside = np.dstack([image, np.ones((90, 120), np.uint8)])[:-1, :-1]
        padded = np.pad(inside, [(margin, margin), (margin, margin), (0, 0)])
        cut = jax.jit(patches.cut, static_argnums=2)
        for side in [64, 128, *rng.integers(3, 300, 40)]:  # OpenCV has shortcuts for 1× and 2×
            left, top = rng.integers(-side // 2, 80, 2)
            square = padded[margin + top :, margin + left :][:side, :side]
            patch = cut(color_frame(image), np.float32([left, top, side, side]), 64)
            np.testing.assert_array_equal(patch.pixels, cv2.resize(square[..., :3], (64, 64)))
            mask = cv2.resize(1.0 - square[..., 3], (64, 64)).astype(bool)
            np.testing.assert_array_equal(patch.padding, mask[::16, ::16])

    @parameterized.named_parameters(
        ("inside", [0.4, 0.45, 0.6, 0.55], [30.25, 30, 40, 20]),
        ("over_every_edge", [0, 0, 1, 1], [0, 0, 100, 80]),
        ("beyond_the_left_and_top", [0, 0, 0.1, 0.1], [0, 0, 10, 10]),
        ("beyond_the_right_and_bottom", [0.9, 0.9, 1, 1], [90, 70, 10, 10]),
        ("inverted", [0.6, 0.6, 0.4, 0.4], [70.25, 60, 10, 10]),
    )
    def test_boxes_are_clipped_to_the_frame(self, corners, wanted):
        previous = np.float32([30.25, 20, 40, 40])
        window = patches.window_around(previous, 5)
        found = patches.to_frame(np.float32(corners), previous, window, np.int32([100, 80]))
        np.testing.assert_allclose(found, wanted, atol=1e-4)
