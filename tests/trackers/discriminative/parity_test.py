"""Whole tracks against the official code's, on seeded weights and generated frames."""

import jax
import numpy as np
from absl.testing import parameterized

import protrack_jax
from protrack_jax.core import ABSENT_BELOW
from tests.support import temporary_folder
from tests.trackers.discriminative import cases
from tests.trackers.discriminative.support import eventful_clip, flags, save_seeded
from tests.trackers.stark.support import color_frame


class ParityTest(parameterized.TestCase):
    def assert_close(self, found, wanted):
        # Mostly 1e-5 would do, but rounding decides on which side of its loss's kink a score lies.
        np.testing.assert_allclose(found, wanted, rtol=0, atol=4e-3 * abs(wanted).max())

    @parameterized.parameters(*cases.TRACKS)
    def test_tracks_freely_as_the_official_code(self, name):
        folder, wanted = save_seeded(temporary_folder(self), name), cases.recorded(name)
        loaded = protrack_jax.load_tracker(name, folder, precision="float32", **cases.TRACKS[name])
        (images, boxes), step = eventful_clip(), jax.jit(loaded.tracker.step)
        states = [jax.jit(loaded.tracker.init)(loaded.params, color_frame(images[0]), boxes[0])]
        estimates = []
        for image in images[1:]:
            state, estimate = step(loaded.params, states[-1], color_frame(image))
            states.append(state)
            estimates.append(estimate)
        found = jax.tree.map(lambda *frames: np.stack(frames), *estimates)
        first, last = (getattr(state, "base", state) for state in (states[0], states[-1]))

        self.assert_close(np.concatenate(first.modulation)[::4], wanted["modulation"])
        self.assert_close(np.asarray(first.filter.kernel)[..., ::32], wanted["first_kernel"])
        np.testing.assert_array_equal(flags(found.reuse.choice), wanted["flags"])
        np.testing.assert_allclose(found.box, wanted["boxes"], rtol=0, atol=0.01)
        self.assert_close(found.reuse.peak, wanted["peaks"])
        self.assert_close(np.asarray(last.filter.kernel)[..., ::32], wanted["last_kernel"])

        present = wanted["flags"] != b"not_found"
        self.assertBetween(present.sum(), 6, 11)
        np.testing.assert_array_equal(found.score >= ABSENT_BELOW, present)
        if name == "keeptrack":
            self.assert_close(found.score[present], wanted["presence"][present].clip(ABSENT_BELOW))
