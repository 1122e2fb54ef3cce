"""Each part alone: against the official code's recorded outputs, or against its definition."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.ndimage
from absl.testing import parameterized

from protrack_jax.core import boxes, control
from protrack_jax.models.discriminative.matcher import Matcher, Peaks
from protrack_jax.models.discriminative.pooling import precise_pool
from protrack_jax.trackers.discriminative import (
    box_search,
    candidates,
    memory,
    patches,
    peaks,
)
from protrack_jax.trackers.discriminative.keeptrack import side_when_lost
from protrack_jax.trackers.discriminative.optimizers import gauss_newton
from protrack_jax.weights.state_dict import to_params
from tests.trackers.discriminative import cases
from tests.trackers.discriminative.support import flags, noise, seeded_state_dict
from tests.trackers.stark.support import color_frame


class RecordedTest(parameterized.TestCase):
    @parameterized.parameters("replicate", "inside_major")
    def test_crops(self, mode):
        (image, middles, sides), wanted = cases.crops(), cases.recorded("crops")

        def cut(middle, side):
            pixels, window = patches.cut(color_frame(image), middle, side, 32, mode != "replicate")
            return pixels[..., 1], boxes.corners(window)

        pixels, corners = map(np.asarray, jax.jit(jax.vmap(cut))(middles, sides))
        np.testing.assert_array_equal(corners, wanted[f"{mode}_corners"])
        sampled = pixels[:, [0, 13, 31]][:, :, [0, 17, 31]]
        np.testing.assert_allclose(sampled, wanted[f"{mode}_pixels"], atol=2e-3)

    def test_the_choice_between_two_peaks(self):
        wanted = cases.recorded("choices")
        choose = jax.jit(jax.vmap(lambda *case: peaks.choose(*case, not_found_below=0.25)))
        choice = jax.device_get(choose(*cases.score_maps()))
        self.assertLen(set(wanted["flags"]), 4)
        np.testing.assert_array_equal(flags(choice), wanted["flags"])
        np.testing.assert_array_equal(choice.cell[choice.found], wanted["cells"][choice.found])

    @parameterized.parameters("plain", "certain")
    def test_a_memory_that_overflows(self, kind):
        (rates, certainties), wanted = cases.arrivals(), cases.recorded("memory")
        first = memory.first_memory(*np.zeros((2, cases.FIRST_SAMPLES, 2), np.float32))

        def arrive(held, arrival):
            held = memory.remember(held, False, -jnp.ones(2), jnp.ones(2), 0.3, 0.1)
            held = memory.remember(held, True, jnp.ones(2), jnp.ones(2), *arrival)
            return held, held.newest

        arrivals = rates, certainties if kind == "certain" else np.ones_like(rates)
        last, slots = jax.lax.scan(arrive, memory.with_room(first, cases.SLOTS), arrivals)
        np.testing.assert_array_equal(slots, wanted[f"{kind}_slots"])
        np.testing.assert_allclose(last.recency, wanted[f"{kind}_recency"], rtol=1e-4)
        later = np.arange(cases.SLOTS) >= cases.FIRST_SAMPLES
        np.testing.assert_array_equal(np.asarray(last.samples)[:, 0], later)

    def test_the_matcher_with_padding(self):
        @jax.jit
        def assign(params, frames):
            matcher, both = Matcher().bind({"params": params}), []
            for layer3, *parts in frames:
                cells, places, scores = (jnp.concatenate([x, x, x])[:7] for x in parts)
                real = jnp.arange(7) < len(parts[0])
                both.append(Peaks(matcher.describe(layer3, cells), places, scores, real))
            return matcher.assign(*both)

        params = to_params(seeded_state_dict("keep_track"), "float32")
        wanted = np.pad(cases.recorded("matcher")["likelihood"], [(0, 4), (0, 2)])
        np.testing.assert_allclose(assign(params, cases.two_frames_of_peaks()), wanted, atol=2e-5)

    def test_which_candidate_is_the_target(self):
        def as_peaks(scores):
            return Peaks(scores, scores, scores, scores > 0)

        def step(before, frame):
            now = candidates.follow(before, as_peaks(frame[0]), frame[1])
            target = jnp.where(now.is_target.any(), now.is_target.argmax(), -1)
            return now, (target, (now.is_target & now.is_original).any())

        def run(scores, likelihoods):
            first = candidates.begin(as_peaks(scores[0]), True)
            return jax.lax.scan(step, first, (scores[1:], likelihoods[1:]))[1]

        target, original = jax.jit(jax.vmap(run))(*cases.associations())
        np.testing.assert_array_equal(target, cases.recorded("candidates")["target"])
        np.testing.assert_array_equal(original, cases.recorded("candidates")["original"])


class DefinitionTest(parameterized.TestCase):
    def test_pooling_is_the_mean_of_the_bilinear_surface(self):
        plane, steps = noise("plane", 5, 7), (np.arange(600) + 0.5) / 600
        regions = np.array([[1.2, 0.4, 3.1, 2.7], [-2, 3, 11, 4], [2.3, 2.3, 0.2, 0.1]])
        pooled = jax.jit(precise_pool, static_argnums=2)(plane[..., None], regions, 3)
        for found, (x, y, w, h) in zip(np.asarray(pooled), regions, strict=True):
            points = np.meshgrid(y + h * steps, x + w * steps, indexing="ij")
            surface = scipy.ndimage.map_coordinates(plane, points, order=1, mode="grid-constant")
            wanted = surface.reshape(3, 200, 3, 200).mean(axis=(1, 3))
            np.testing.assert_allclose(found[..., 0], wanted, atol=2e-4)

    def test_gauss_newton_solves_a_ridge_regression(self):
        matrix, labels, decay = noise("matrix", 30, 6), noise("labels", 30), np.repeat([9, 2], 3)

        def residuals(parts):
            return matrix @ jnp.concatenate(parts) - labels

        solve = jax.jit(lambda start: gauss_newton(start, residuals, (9.0, 2.0), 8))
        wanted = np.linalg.solve(matrix.T @ matrix + np.diag(decay), matrix.T @ labels)
        np.testing.assert_allclose(np.concatenate(solve((np.ones(3),) * 2)), wanted, atol=1e-5)

    def test_implausible_boxes_are_left_out(self):
        climbed = np.float32([[0, 0, 70, 10], [np.nan, 0, 9, 9], [4, 4, 20, 10], [8, 2, 10, 10]])
        guess, consensus = np.float32([1, 2, 90, 9]), jax.jit(box_search.consensus)
        ratings = np.float32([4, 3, 2, 1])
        np.testing.assert_allclose(consensus(climbed, ratings, guess), [6.5, 3.5, 15, 10])
        np.testing.assert_array_equal(consensus(climbed[[0, 1, 0, 1]], ratings, guess), guess)

    def test_local_peaks_come_highest_first(self):
        scores = np.zeros((9, 9), np.float32)
        scores[[0, 2, 0, 8, 5], [0, 2, 8, 3, 6]] = 0.4, 0.3, 0.7, 0.5, 0.04
        cells, heights = jax.jit(candidates.local_peaks, static_argnums=2)(scores, 0.05, 4)
        np.testing.assert_allclose(heights, [0.7, 0.5, 0.4, -np.inf])
        np.testing.assert_array_equal(np.asarray(cells)[:3], [[8, 0], [3, 8], [0, 0]])

    def test_the_longer_a_target_is_lost_the_earlier_the_sizes_it_is_sought_at(self):
        sides, side = np.float32([100, 90, 120, 170, 210, 0, 0]), jax.jit(side_when_lost)
        self.assertEqual([side(sides, missed) for missed in (1, 2, 3, 50)], [110, 110, 130, 150])

    def test_usual_work_keeps_one_copy_of_the_weights_under_vmap(self):
        def step(weights, asked, x):
            return control.if_any_lane(asked, lambda: weights @ x, x)

        inputs = 2 * np.eye(5), np.array([True, False, True]), np.ones((3, 5))
        lanes = jax.jit(jax.vmap(step, (None, 0, 0)))
        np.testing.assert_array_equal(np.asarray(lanes(*inputs))[:, 0], [2, 1, 2])
        self.assertNotIn("3x5x5", lanes.lower(*inputs).as_text())
