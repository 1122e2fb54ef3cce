"""The template update and the refiner, on a tiny network."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import absltest

from protrack_jax.core import wrap
from protrack_jax.trackers import stark
from protrack_jax.trackers.refine import Refiner
from protrack_jax.trackers.stark.tracker import Model
from tests.support import SPOT_TRACKER, moving_spot
from tests.trackers.stark.support import TINY, color_frame, tiny_params

CONFIG = stark.StarkConfig("float32", update_interval=2)


@functools.cache
def scene():
    images, boxes = moving_spot(3)
    return Model(TINY, tiny_params()), [color_frame(image) for image in images], np.float32(boxes)


class TrackerTest(absltest.TestCase):
    def test_only_due_and_confident_lanes_renew_their_template(self):
        (model, frames, boxes), tracker = scene(), stark.build(CONFIG)
        init = jax.jit(tracker.init)
        state = init(model, frames[0], boxes[0])
        estimate = jax.jit(tracker.locate)(model, state, frames[1])
        self.assertEqual(estimate.score_map.shape, (4, 4))
        self.assertAlmostEqual(float(estimate.score_map.sum()), 2, places=5)
        moved = boxes[1] + np.float32([7, 3, 0, 0])

        def update(number, score):
            given = estimate._replace(box=moved, score=score)
            return tracker.update(model, state._replace(frame_number=number), frames[1], given)

        after = jax.jit(jax.vmap(update))(jnp.array([0, 1, 1, 3]), jnp.array([0.9, 0.9, 0.5, 0.6]))
        old, new = state.templates[0].features, init(model, frames[1], moved).templates[0].features
        self.assertGreater(abs(old - new).max(), 1e-4)
        np.testing.assert_allclose(after.templates[1].features, [old, new, old, new], atol=1e-6)
        np.testing.assert_array_equal(after.templates[0].features, [old] * 4)
        np.testing.assert_array_equal(after.box, [moved] * 4)

    def test_the_refiner_searches_around_any_trackers_box_and_leaves_its_path(self):
        model, frames, boxes = scene()
        second, refined, params = (
            stark.build(CONFIG),
            wrap(SPOT_TRACKER, Refiner(CONFIG)),
            ({}, model),
        )
        state = jax.jit(refined.init)(params, frames[0], boxes[0])
        after, estimate = jax.jit(refined.step)(params, state, frames[1])

        coarse = SPOT_TRACKER.locate({}, boxes[0], frames[1])
        fine = jax.jit(second.locate)(model, state.own._replace(box=coarse.box), frames[1])
        np.testing.assert_allclose(estimate.box, fine.box, atol=1e-3)
        np.testing.assert_allclose(estimate.score, coarse.score, atol=1e-5)
        np.testing.assert_allclose(after.inner, coarse.box, atol=1e-3)

        after, taken = jax.jit(refined.correct)(params, state, frames[1], boxes[2])
        np.testing.assert_array_equal(taken, boxes[2])
        np.testing.assert_array_equal(after.inner, boxes[2])
