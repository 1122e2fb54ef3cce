import cv2
import jax
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax import apply_prompt
from protrack_jax.core import crop
from protrack_jax.core.frame import make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.prompts.paper import make_blend

RNG = np.random.default_rng(0)
COLOR = RNG.integers(0, 256, (90, 120, 3), np.uint8)
DEPTH = RNG.integers(500, 7000, (90, 120), np.uint16)
jitted_crop = jax.jit(crop.crop, static_argnames=("size", "filter"))


def frame_of(lam=0.25, **images):
    return pad_frame(make_frame(images, make_blend(images, lam)))


class CropTest(parameterized.TestCase):
    @parameterized.parameters(128, 320)
    def test_opencv_filter_and_padding_mask_equal_opencv(self, size):
        frame, margin = frame_of(color=COLOR), 800
        padded = np.pad(COLOR, ((margin, margin), (margin, margin), (0, 0)))
        outside = np.pad(np.zeros(COLOR.shape[:2]), margin, constant_values=1)
        rng = np.random.default_rng(size)
        for side in [1, 2, size, 2 * size, *rng.integers(3, 700, 40)]:
            x, y = rng.integers(-side // 2, 80, 2)
            window = np.float32([x, y, side, side])
            patch = np.s_[margin + y : margin + y + side, margin + x : margin + x + side]
            np.testing.assert_array_equal(
                jitted_crop(frame, window, size, filter="opencv"),
                cv2.resize(padded[patch], (size, size)),
            )
            np.testing.assert_array_equal(
                crop.padding_mask(window, size, frame.size, "opencv"),
                cv2.resize(outside[patch], (size, size)) > 1e-6,
            )

    @parameterized.parameters((None,), ((10.0, 20.0, 30.0),))
    def test_linear_filter_equals_an_affine_warp(self, fill):
        window, size = np.float32([-20.25, 30.5, 160, 80]), (64, 40)
        scale = window[2:] / size
        warp = np.column_stack([np.diag(scale), window[:2] + scale / 2 - 0.5])
        expected = cv2.warpAffine(
            COLOR.astype(np.float32),
            warp,
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
            borderValue=fill or 0,
        )
        actual = jitted_crop(frame_of(color=COLOR), window, size, fill=fill)
        np.testing.assert_allclose(actual, expected, atol=1e-2)

    @parameterized.parameters("linear", "opencv")
    def test_blending_in_the_crop_equals_prompting_the_whole_frame_first(self, filter):
        window = np.float32([70, -10, 75, 75])
        for auxiliary in ({"depth": DEPTH}, {"depth": DEPTH, "thermal": COLOR[..., 0]}):
            prompted = np.asarray(apply_prompt(COLOR, lam=0.25, **auxiliary))
            np.testing.assert_allclose(
                jitted_crop(frame_of(color=COLOR, **auxiliary), window, 48, filter=filter),
                jitted_crop(frame_of(color=prompted), window, 48, filter=filter),
                atol=1e-3,
            )

    def test_one_sensors_own_view_has_its_readings_and_no_prompt(self):
        frame, window = frame_of(color=COLOR, depth=DEPTH), np.float32([-8, 10, 64, 48])
        depth = crop.crop(frame, window, (32, 24), sensor="depth", filter="nearest")
        np.testing.assert_array_equal(depth[:, 4:, 0], DEPTH[11:58:2, 1:56:2])
        np.testing.assert_array_equal(depth[:, :4], 0)
        np.testing.assert_array_equal(
            crop.crop(frame, window, 40, sensor="color"),
            crop.crop(frame_of(color=COLOR), window, 40),
        )

    def test_boxes_map_to_where_their_pixels_land_and_back(self):
        image, box = np.zeros_like(COLOR), np.float32([40, 30, 20, 10])
        image[30:40, 40:60] = 255
        window, size = np.float32([30, 10, 50, 40]), (100, 160)
        landed = np.asarray(crop.crop(frame_of(color=image), window, size))[..., 0] > 127.5
        inside = crop.to_crop(box, window, size)
        np.testing.assert_allclose(inside, cv2.boundingRect(landed.astype(np.uint8)))
        np.testing.assert_allclose(crop.to_frame(inside, window, size), box)


if __name__ == "__main__":
    absltest.main()
