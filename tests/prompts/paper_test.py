import cv2
import jax
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax import InputError, apply_prompt
from protrack_jax.core.readings import measure

RNG = np.random.default_rng(0)
COLOR = RNG.integers(0, 256, (40, 52, 3), np.uint8)
DEPTH = RNG.integers(300, 8000, (40, 52), np.uint16)
THERMAL = RNG.integers(20, 200, (40, 52), np.uint8)
POLARITY = RNG.choice(3, (40, 52), p=[0.1, 0.8, 0.1])
GREY_EVENTS = np.uint8([0, 127, 255])[POLARITY]
RED_BLUE_EVENTS = np.uint8([[0, 0, 255], [255, 255, 255], [255, 0, 0]])[POLARITY]
AUXILIARY = {"depth": DEPTH, "thermal": THERMAL, "event": GREY_EVENTS}


def jet(levels):
    return cv2.applyColorMap(levels, cv2.COLORMAP_JET)[..., ::-1].copy()


def stretch(image):
    return cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


class PromptTest(parameterized.TestCase):
    def assert_same(self, actual, expected, share=1.0):
        """Equal, but for one level on at most 1 - `share` of the values: ties in rounding."""
        error = abs(np.asarray(actual, int) - np.asarray(expected))
        self.assertLessEqual(error.max(), 1)
        self.assertGreaterEqual((error == 0).mean(), share)

    @parameterized.product(modality=list(AUXILIARY), colormap=["jet", "red", "gray"])
    def test_lam_0_is_colour_and_lam_1_ignores_it(self, modality, colormap):
        given = {modality: AUXILIARY[modality], "colormap": colormap}
        self.assert_same(apply_prompt(COLOR, lam=0, **given), COLOR)
        self.assert_same(apply_prompt(COLOR, lam=1, **given), apply_prompt(~COLOR, lam=1, **given))

    def test_depth_follows_the_authors_recipe(self):
        dyed = jet(stretch(np.minimum(DEPTH, 5000)))
        # Their Image.blend, as Pillow 9.2 to 13.0 have it for every pair of levels; 13.1 rounds.
        expected = (COLOR + np.float32(0.05) * (dyed.astype(np.float32) - COLOR)).astype(np.uint8)
        self.assert_same(apply_prompt(COLOR, depth=DEPTH), expected, 0.999)

    def test_float_depth_is_metres_with_nan_for_no_reading(self):
        holed = np.where(THERMAL > 190, 0, DEPTH)
        metres = np.where(holed > 0, holed / 1000, np.nan).astype(np.float32)
        self.assert_same(apply_prompt(COLOR, depth=metres), apply_prompt(COLOR, depth=holed), 0.999)

    def test_depth_in_other_units(self):
        expected = apply_prompt(COLOR, depth=DEPTH)
        self.assert_same(jax.jit(apply_prompt)(COLOR, depth=np.float32(DEPTH)), expected, 0.999)
        self.assert_same(apply_prompt(COLOR, depth=5 * DEPTH, depth_scale=5000), expected, 0.999)

    @parameterized.product(hole=[2.0, np.nan, np.inf, -np.inf], traced=[False, True])
    def test_levels_pass_over_holes_which_in_depth_count_as_0(self, hole, traced):
        image = np.float32([[1.5, hole, 3]])[..., None]
        measured = jax.jit(measure, static_argnums=0) if traced else measure
        self.assertEqual(measured("thermal", image)[:2], (1.5, 3))
        self.assertEqual(measured("depth", image)[:2], (1500 if hole == 2 else 0, 3000))
        self.assertEqual(measured("depth", image * np.nan)[:2], (0, 0))

    @parameterized.parameters((GREY_EVENTS,), (np.dstack([GREY_EVENTS] * 3),), (RED_BLUE_EVENTS,))
    def test_every_event_coding_gives_the_same_prompt(self, events):
        expected = cv2.addWeighted(COLOR, 0.95, RED_BLUE_EVENTS, 0.05, 0)
        self.assert_same(apply_prompt(COLOR, event=events), expected, 0.97)
        grey = apply_prompt(COLOR, event=events, lam=1, colormap="gray")
        self.assert_same(grey, np.dstack([GREY_EVENTS] * 3))

    def test_a_red_and_blue_frame_without_events_stays_white(self):
        white = np.full_like(COLOR, 255)
        self.assert_same(apply_prompt(COLOR, event=white, lam=1), white)

    def test_thermal_of_each_kind(self):
        counts = 29000 + THERMAL.astype(np.uint16)
        for thermal, expected in [
            (THERMAL, jet(THERMAL)),
            (np.dstack([THERMAL] * 3), jet(THERMAL)),
            (jet(THERMAL), jet(THERMAL)),
            (counts, jet(stretch(counts))),
            (np.full_like(counts, 29000), jet(0 * THERMAL)),
        ]:
            self.assert_same(apply_prompt(COLOR, thermal=thermal, lam=1), expected)

    @parameterized.parameters(("red", [1, 0, 0]), ("gray", [1, 1, 1]))
    def test_single_hue_dyes(self, colormap, hue):
        dyed = apply_prompt(COLOR, thermal=THERMAL, lam=1, colormap=colormap)
        self.assert_same(dyed, THERMAL[..., None] * hue)

    def test_equation_4(self):
        expected = 0.1 * jet(THERMAL) + 0.3 * RED_BLUE_EVENTS + 0.6 * COLOR
        actual = apply_prompt(COLOR, event=GREY_EVENTS, thermal=THERMAL, lam=(0.1, 0.3))
        self.assert_same(actual, np.rint(expected), 0.9)

    @parameterized.parameters(*AUXILIARY)
    def test_jit_and_vmap_over_images_and_lam(self, modality):
        def prompt(color, image, lam):
            return apply_prompt(color, lam=lam, **{modality: image})

        images, lams = np.stack([AUXILIARY[modality], AUXILIARY[modality] // 2]), [0.25, 0.5]
        batch = jax.jit(jax.vmap(prompt, (None, 0, 0)))(COLOR, images, np.float32(lams))
        for actual, image, lam in zip(batch, images, lams, strict=True):
            self.assert_same(actual, prompt(COLOR, image, lam))

    @parameterized.parameters((-0.1,), (1.5,), (float("nan"),), ([0.6, 0.6],), ([0.1] * 3,))
    def test_bad_lam(self, lam):
        with self.assertRaisesRegex(InputError, "lam"):
            apply_prompt(COLOR, depth=DEPTH, thermal=THERMAL, lam=lam)


if __name__ == "__main__":
    absltest.main()
