"""Learning, wrapping and batching, on ATOM's classifier with the hub's ImageNet backbone."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import parameterized

import protrack_jax
from protrack_jax.core import boxes, crop
from protrack_jax.engine import scan
from protrack_jax.errors import InputError
from protrack_jax.models.discriminative import matcher
from protrack_jax.models.discriminative.network import DESIGNS, parameter_shapes
from protrack_jax.weights.official import MissingCheckpoint
from protrack_jax.weights.state_dict import to_state_dict
from tests.support import SHARED, needs_shared, temporary_folder
from tests.trackers.discriminative.support import eventful_clip, save_seeded
from tests.trackers.stark.support import color_frame, manifest


@functools.cache
def classifier():
    return protrack_jax.load_tracker("atom", box_steps=0, crop_size=224)


def center_errors(found, truth):
    return np.linalg.norm(boxes.center(found) - boxes.center(truth), axis=-1)


class LearningTest(parameterized.TestCase):
    def test_it_keeps_to_the_target_beside_a_twin_and_says_when_it_is_gone(self):
        # Where the two pass each other, rounding alone would choose between identical ones.
        images, truth = eventful_clip(twin_contrast=55)
        found = protrack_jax.track(images, truth[0], tracker=classifier())
        np.testing.assert_array_equal(np.flatnonzero(~found.present), [8, 9])
        self.assertLess(center_errors(found.boxes, truth)[found.present].max(), 5)
        np.testing.assert_array_equal(found.boxes[9], found.boxes[7])

    @needs_shared
    @parameterized.parameters("Crossing", "DragonBaby")
    def test_it_follows_a_real_target(self, name):
        clip = SHARED / "clips" / name
        truth = np.loadtxt(clip / "groundtruth.txt", delimiter=",")[:36]
        found = protrack_jax.track(clip / "color", truth[0], tracker=classifier(), frames=36)
        self.assertGreater(center_errors(truth[0], truth).max(), 40)
        self.assertLess(np.quantile(center_errors(found.boxes, truth), 0.9), 15)

    def test_lanes_learn_a_replaced_box_and_train_only_when_due(self):
        (images, truth), tracker, model = eventful_clip(), classifier().tracker, classifier().params
        state = scan.start(tracker, model, color_frame(images[0]), np.float32(truth[0]))
        frame, given = color_frame(images[1]), np.float32([50, 40, 30, 34])
        estimate = jax.jit(tracker.locate)(model, state, frame)

        def update(model, state, number, trusted):
            choice = estimate.reuse.choice._replace(trusted=trusted, hard_negative=jnp.bool(False))
            replaced = estimate._replace(box=given, reuse=estimate.reuse._replace(choice=choice))
            return tracker.update(model, state._replace(frame_number=number), frame, replaced)

        lanes = np.int32([0, 9, 0]), np.array([True, True, False])
        after = jax.device_get(jax.jit(jax.vmap(update, (None, None, 0, 0)))(model, state, *lanes))
        np.testing.assert_array_equal(after.box, [given] * 3)
        trained = (after.filter.kernel != np.asarray(state.filter.kernel)).any(axis=(1, 2, 3))
        np.testing.assert_array_equal(trained, [False, True, False])
        label = boxes.center(crop.to_crop(given, estimate.window, 14))
        np.testing.assert_allclose(after.memory.centers[:, 30], [label, label, [0, 0]], atol=1e-5)


class LoadingTest(parameterized.TestCase):
    @parameterized.parameters("atom", "dimp50", "prdimp50", "super_dimp", "keeptrack")
    def test_without_weights_it_says_where_they_are(self, name):
        with self.assertRaisesRegex(MissingCheckpoint, "drive.google.com"):
            protrack_jax.load_tracker(name)

    def test_another_models_checkpoint_is_named(self):
        path = save_seeded(temporary_folder(self), "atom") / "atom.safetensors"
        with self.assertRaisesRegex(InputError, "of prdimp50; it looks like atom"):
            protrack_jax.load_tracker("prdimp50", path)

    @parameterized.parameters(("crop_size", 300), ("memory_size", 10), ("max_candidates", 0))
    def test_a_bad_setting_is_refused(self, key, value):
        with self.assertRaisesRegex(InputError, f"{key} is {value}; give"):
            protrack_jax.load_tracker("keeptrack", **{key: value})

    @needs_shared
    @parameterized.parameters(*DESIGNS, "keeptrack")
    def test_the_keys_are_the_official_ones(self, name):
        shapes = parameter_shapes(DESIGNS[name]) if name in DESIGNS else matcher.parameter_shapes()
        unused = (".layer4.", ".fc.") if name in DESIGNS else ("feature_extractor.",)
        wanted = {
            key: tuple(entry["shape"])
            for key, entry in manifest(name).items()
            if not any(part in key for part in (*unused, "num_batches_tracked"))
        }
        self.assertEqual({key: x.shape for key, x in to_state_dict(shapes).items()}, wanted)
