"""The adaptive prompt on synthetic scenes, with the true boxes in place of a tracker's."""

import jax
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax.core.frame import make_frame
from protrack_jax.prompts.adaptive import FROZEN_AFTER, AdaptivePrompt
from protrack_jax.prompts.choice import choose_prompt
from protrack_jax.prompts.paper import make_blend
from protrack_jax.synthetic import make_scene

PROMPT, FRAMES = AdaptivePrompt(), 24
_start = jax.jit(PROMPT.init)


@jax.jit
def _step(memory, frame, box):
    shown = frame.seen_as(PROMPT.show(memory, frame))
    return PROMPT.learn(memory, shown, box, 1.0, ()), shown


def shown(modality, challenge="sensor_look_alikes", change=lambda index, image: image):
    """Each frame after the first, as the prompt shows it."""
    scene = make_scene(1, modality, FRAMES, challenge=challenge)

    def frame(index):
        images = scene.images(index)
        return make_frame(images | {modality: change(index, images[modality])}, make_blend(images))

    memory, frames = _start((), frame(0), np.float32(scene.boxes[0])), []
    for index in range(1, FRAMES):
        memory, seen = _step(memory, frame(index), np.float32(scene.boxes[index]))
        frames.append(seen)
    return frames


def alone(frame, name):
    return np.asarray(frame._replace(prompt=frame.prompt.views()[name].blend).prompted(), float)


class TrustTest(parameterized.TestCase):
    @parameterized.parameters("depth", "thermal")
    def test_a_sensor_takes_over_in_the_dark(self, modality):
        dark, lit = (shown(modality, c)[-1].prompt for c in ("darkness", "sensor_look_alikes"))
        self.assertGreater(dark.trust[modality], 2 * dark.trust["color"])
        self.assertGreater(dark.greys[modality], lit.greys[modality] + 0.2)

    @parameterized.product(modality=["depth", "thermal", "event"], spread=[1, 250])
    def test_a_constant_or_noisy_sensor_leaves_colour_exactly_as_it_is(self, modality, spread):
        rng = np.random.default_rng(0)
        frames = shown(
            modality, change=lambda _, im: rng.integers(1, 1 + spread, im.shape, im.dtype)
        )
        for frame in frames[6:]:
            self.assertEqual(frame.prompt.trust[modality], 0)
            np.testing.assert_array_equal(frame.prompted(), frame.pixels["color"])

    def test_a_frozen_sensor_is_dropped_until_it_thaws_but_a_slow_one_is_not(self):
        def trusted(source_of):
            scene = make_scene(1, "thermal", FRAMES, challenge="sensor_look_alikes")
            frames = shown("thermal", change=lambda i, _: scene.images(source_of(i))["thermal"])
            return [True] + [bool(frame.prompt.trust["thermal"] > 0) for frame in frames]

        expected = [not 5 + FROZEN_AFTER <= index < 16 for index in range(FRAMES)]
        self.assertEqual(trusted(lambda index: 5 if 5 <= index < 16 else index), expected)
        self.assertTrue(all(trusted(lambda index: index // 4 * 4)))


class PictureTest(parameterized.TestCase):
    def test_depth_looks_the_same_at_any_distance_and_in_any_unit(self):
        near = shown("depth")[5]
        for change in (lambda _, mm: mm * np.uint16(6), lambda _, mm: np.float32(mm / 1000)):
            other = shown("depth", change=change)[5]
            for view in ("color", "depth"):
                self.assertLess(abs(alone(near, view) - alone(other, view)).mean(), 0.1)
        self.assertGreater(np.ptp(alone(near, "depth")), 200)

    @parameterized.parameters("depth", "thermal")
    def test_a_sensor_without_any_reading_gives_a_finite_picture(self, modality):
        for frame in shown(modality, change=lambda _, im: np.full(im.shape, np.nan, np.float32)):
            self.assertTrue(np.isfinite(frame.prompt.blend(frame.pixels, frame.levels)).all())


class DefaultTest(parameterized.TestCase):
    @parameterized.parameters(
        ("sam2", {}, "adaptive"),
        ("ptav_refined", {}, "adaptive"),
        ("sam2", {"kind": "fixed"}, "0.05-jet"),
        ("sam2", {"lam": 0}, "0-jet"),
        ("ptav", {"colormap": "red"}, "0.05-red"),
        ("stark_st50", {}, "0.05-jet"),
        ("ptav_kcf", {}, "0.05-jet"),
    )
    def test_the_papers_trackers_and_settings_keep_the_papers_prompt(self, tracker, given, label):
        self.assertEqual(choose_prompt(tracker, **given).label, label)


if __name__ == "__main__":
    absltest.main()
