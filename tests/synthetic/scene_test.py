import numpy as np
from absl.testing import parameterized

from protrack_jax.errors import InputError
from protrack_jax.synthetic import MODALITIES, make_scene


def salience(scene, modality, index):
    """How far the target's middle stands out from the same pixels when it is elsewhere."""
    x, y, w, h = scene.boxes[index]
    middle = np.s_[int(y + h / 4) : int(y + 3 * h / 4), int(x + w / 4) : int(x + 3 * w / 4)]
    now, later, last = (scene.images(index + i)[modality].astype(float) for i in (0, 16, 17))
    return np.abs(now - later)[middle].mean() / (np.median(np.abs(later - last)) + 1)


class SceneTest(parameterized.TestCase):
    @parameterized.parameters(("depth", np.uint16), ("thermal", np.uint8), ("event", np.uint8))
    def test_a_frame_follows_from_its_seed_alone(self, modality, dtype):
        scene = make_scene(3, modality)
        scene.images(2)
        images, again = scene.images(7), make_scene(3, modality, 500).images(7)
        self.assertEqual((images["color"].shape, images[modality].dtype), ((240, 320, 3), dtype))
        np.testing.assert_equal(images, again)
        self.assertFalse(
            np.array_equal(images["color"], make_scene(9, modality).images(7)["color"])
        )

    @parameterized.parameters("darkness", "camera_swing", "low_rate")
    def test_the_box_is_tight_around_the_target(self, challenge):
        scene = make_scene(0, "depth", challenge=challenge)
        for index in (0, 13, 29):
            rows, columns = np.nonzero(
                np.abs(scene.images(index)["depth"] - scene.target.depth_mm) < 200
            )
            drawn = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
            np.testing.assert_allclose(scene.boxes[index], drawn, atol=2)

    @parameterized.product(challenge=("occlusion", "out_of_view"), seed=tuple(range(8)))
    def test_the_target_leaves_and_returns_within_30_frames(self, challenge, seed):
        absent = np.isnan(make_scene(seed, "thermal", challenge=challenge).boxes[:, 0])
        self.assertTrue(absent.any())
        self.assertFalse(absent[0] or absent[-1])

    @parameterized.parameters(*MODALITIES)
    def test_each_camera_fails_where_the_other_sees(self, modality):
        dark, blind = (make_scene(1, modality, challenge=c) for c in ("darkness", "sensor_failure"))
        self.assertGreater(salience(blind, "color", 11), 5 * salience(dark, "color", 11))
        if modality == "event":
            fired = [(scene.images(11)["event"] != 127).mean() for scene in (dark, blind)]
            self.assertGreater(fired[1], 10 * fired[0])
        else:
            self.assertGreater(salience(dark, modality, 11), 5 * salience(blind, modality, 11))

    def test_smoke_hides_the_target_from_colour_alone(self):
        clear, smoky = (make_scene(1, "thermal", challenge=c) for c in ("occlusion", "smoke"))
        spreads = [
            scene.images(i)["color"].std() for scene, i in ((clear, 0), (smoky, 0), (smoky, 11))
        ]
        np.testing.assert_array_less(spreads[1:], [spreads[0] / 4, spreads[1]])
        self.assertGreater(salience(smoky, "thermal", 11), 5 * salience(smoky, "color", 11))

    def test_a_crossing_twin_covers_part_of_the_target(self):
        scene = make_scene(1, "depth", challenge="crossing")
        areas = [
            (abs(scene.images(index)["depth"] - scene.target.depth_mm) < 150).sum()
            / scene.boxes[index, 2:].prod()
            for index in range(30)
        ]
        self.assertBetween(min(areas) / max(areas), 0.15, 0.75)

    def test_unknown_names_are_refused(self):
        with self.assertRaisesRegex(InputError, "depth, thermal, event"):
            make_scene(0, "sonar")
