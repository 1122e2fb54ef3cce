"""The ensemble's logic against the authors' script, both with scripted parts."""

from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import absltest

import protrack_jax
from protrack_jax.core import Estimate, Tracker
from protrack_jax.errors import InputError
from protrack_jax.trackers import stark, stark_rgbd
from tests.support import temporary_folder
from tests.trackers.stark_rgbd.scripted import FIRST_BOX, FRAMES, script


class PartState(NamedTuple):
    box: jax.Array


class Time(NamedTuple):
    """In place of a frame."""

    number: jax.Array
    prompt = None

    def seen_as(self, view):
        return self


def _locate(rows, state, time):
    box = (state.box + rows[time.number, :4]) / 2
    return Estimate(box, rows[time.number, 4], box, jnp.zeros((1, 1)))


# Its parameters are its script.
PART = Tracker(
    lambda rows, time, box: PartState(box),
    _locate,
    lambda rows, state, time, estimate: PartState(estimate.box),
)


class EnsembleTest(absltest.TestCase):
    def setUp(self):
        super().setUp()
        scripted_dimp = stark_rgbd._SUPER_DIMP._replace(build=lambda config: PART)
        self.enterContext(mock.patch.object(stark, "build", lambda config: PART))
        with mock.patch.object(stark_rgbd, "_SUPER_DIMP", scripted_dimp):
            self.tracker = stark_rgbd.build(stark_rgbd.StarkRgbdConfig("float32"))
        main, fallback, refiner = (jnp.asarray(script(seed)) for seed in range(3))
        self.params = (main, fallback), refiner
        self.state = self.tracker.init(self.params, Time(0), jnp.array(FIRST_BOX))

    def test_chooses_caps_and_moves_as_the_authors_script(self):
        def step(state, time):
            state, estimate = self.tracker.step(self.params, state, Time(time))
            return state, (estimate.box, estimate.score)

        _, (boxes, scores) = jax.lax.scan(step, self.state, jnp.arange(FRAMES))
        wanted = np.load(Path(__file__).with_name("official.npz"))
        np.testing.assert_allclose(boxes, wanted["boxes"], rtol=0, atol=1e-3)
        np.testing.assert_allclose(scores, wanted["scores"], rtol=0, atol=1e-6)

    def test_every_part_goes_on_from_a_correction(self):
        box = jnp.array([10.0, 20, 30, 40])
        after = self.tracker.correct(self.params, self.state, Time(0), box)[0].inner
        np.testing.assert_array_equal(after.main.box, box)
        np.testing.assert_allclose(after.fallback.box, box, atol=0.5)
        np.testing.assert_array_equal(after.motion.middle, [25, 40])

    def test_a_folder_is_asked_for_what_it_lacks(self):
        folder = temporary_folder(self)
        (folder / "STARKST_ep0050.pth.tar").touch()
        with self.assertRaisesRegex(InputError, "no weights for super_dimp, stark_refiner; put"):
            protrack_jax.load_tracker("stark_rgbd", folder)
