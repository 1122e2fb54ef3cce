"""The adaptive prompt on synthetic scenes, with the true boxes in place of a tracker's."""

import jax
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax.core import crop
from protrack_jax.core.frame import make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.prompts.adaptive import paint
from protrack_jax.prompts.adaptive.events import as_density
from protrack_jax.prompts.paper import make_blend
from protrack_jax.synthetic import make_scene

start, choose, learn = map(jax.jit, (paint.start, paint.choose, paint.learn))
whole = jax.jit(lambda frame: frame.prompt.blend(frame.pixels, frame.levels))


def frame_of(images):
    return make_frame(images, make_blend(images))


def prompted(scene, change=lambda images: images):
    """Each frame as `choose` leaves it."""
    frames = [frame_of(change(scene.images(index))) for index in range(len(scene))]
    boxes = np.float32(scene.boxes)
    memory, chosen = start(paint.Settings(), frames[0], boxes[0]), []
    for frame, box in zip(frames, boxes, strict=True):
        chosen.append(frame.seen_as(choose(memory, frame)))
        memory = learn(memory, chosen[-1], np.nan_to_num(box), np.float32(np.isfinite(box[0])))
    return chosen


def lams(frames):
    return np.array([sum(frame.prompt.weights.values()) for frame in frames])


def picture(frame):
    return np.asarray(whole(frame)).reshape(240, 320, 3)


def core_color(image, box):
    x, y, w, h = box
    return image[int(y + h / 4) : int(y + 3 * h / 4), int(x + w / 4) : int(x + 3 * w / 4)].mean(
        (0, 1)
    )


class PromptTest(parameterized.TestCase):
    @parameterized.parameters("depth", "thermal", "event")
    def test_in_darkness_the_target_keeps_its_colour(self, modality):
        scene = make_scene(11, modality, 14, challenge="darkness")
        frames = prompted(scene)
        self.assertLess(lams(frames)[0], 0.35)
        self.assertGreater(lams(frames)[-1], 0.7)
        lit = core_color(scene.images(0)["color"], scene.boxes[0])
        self.assertLess(scene.images(13)["color"].max(), 16)
        np.testing.assert_allclose(core_color(picture(frames[13]), scene.boxes[13]), lit, atol=60)

    @parameterized.parameters("depth", "thermal", "event")
    def test_a_sensor_that_fails_is_dropped(self, modality):
        self.assertLess(
            lams(prompted(make_scene(12, modality, 20, challenge="sensor_failure")))[-1], 0.02
        )

    @parameterized.parameters(
        ("thermal", np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8)),
        ("thermal", np.full((240, 320), 90, np.uint8)),
        ("thermal", np.full((240, 320), np.nan, np.float32)),
        ("depth", np.zeros((240, 320), np.uint16)),
        ("event", np.full((240, 320), 127, np.uint8)),
    )
    def test_a_useless_modality_is_not_blended(self, modality, image):
        scene = make_scene(13, modality, 4, challenge="look_alikes")
        for index, frame in enumerate(prompted(scene, lambda images: images | {modality: image})):
            np.testing.assert_array_equal(picture(frame), scene.images(index)["color"])

    def test_thermal_counts_in_a_narrow_range_with_a_hot_pixel_give_the_same_picture(self):
        def radiometric(images):
            counts = 29000 + images["thermal"].astype(np.uint16)
            counts[0, 0] = 65535
            return images | {"thermal": counts}

        scene = make_scene(14, "thermal", 3, challenge="look_alikes")
        plain, counted = prompted(scene)[-1], prompted(scene, radiometric)[-1]
        self.assertGreater(plain.prompt.weights["thermal"], 0.2)
        np.testing.assert_allclose(picture(counted)[1:], picture(plain)[1:], atol=1)

    def test_pixels_without_depth_keep_their_colour(self):
        scene = make_scene(15, "depth", 1, challenge="look_alikes")
        images, (frame,) = scene.images(0), prompted(scene)
        changed = (picture(frame) != images["color"]).any(axis=-1)
        self.assertGreater(changed.mean(), 0.5)
        self.assertEqual(set(changed[images["depth"] == 0]), {False})

    def test_the_crop_equals_a_crop_of_the_whole_prompted_frame(self):
        frame = prompted(make_scene(16, "event", 8, challenge="darkness"))[-1]
        plain, window = (
            frame_of({"color": np.uint8(picture(frame))}),
            np.float32([-9, 30, 150, 150]),
        )
        ours, expected = (
            jax.jit(crop.crop, static_argnums=2)(f, window, 48) for f in (frame, plain)
        )
        np.testing.assert_allclose(ours, expected, atol=1)

    def test_event_density_is_a_box_filter(self):
        event = np.full((60, 80), 127, np.uint8)
        event[20, 30], event[21, 30] = 0, 255
        frame = frame_of({"color": np.zeros((60, 80, 3), np.uint8), "event": event})
        expected = np.zeros((60, 80))
        expected[18:23, 28:33] += 10
        expected[19:24, 28:33] += 10
        frame = pad_frame(frame)
        frame.pixels["event"][60 * 80 :] = 255  # left over from another frame
        density = as_density(frame, np.float32([0, 0, 20, 20])).pixels["event"]
        np.testing.assert_array_equal(density[: 60 * 80].reshape(60, 80), expected)


if __name__ == "__main__":
    absltest.main()
