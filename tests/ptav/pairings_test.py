"""The named pairings, with their real weights."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import absltest

import protrack_jax
from protrack_jax.benchmarks.one_pass import overlap
from protrack_jax.core import Estimate
from protrack_jax.core.frame import make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.prompts.paper import make_blend
from protrack_jax.ptav import sam2_pairing, siamese
from protrack_jax.ptav.pairing import Verdict
from tests.support import SHARED, needs_shared

load = functools.cache(protrack_jax.load_tracker)


def jumping_patch(frames=16, jump_at=7, hidden=()):
    """A coloured patch that drifts, and once jumps, over a plain background."""
    rng = np.random.default_rng(0)
    patch = np.kron(rng.integers(0, 256, (4, 4, 3)), np.ones((8, 8, 1)))
    images = np.zeros((frames, 160, 240, 3), np.uint8) + np.uint8([90, 110, 100])
    truth = np.array([[60 + k + 40 * (k >= jump_at), 60, 32, 32] for k in range(frames)])
    for index, (x, y, w, h) in enumerate(truth):
        if index not in hidden:
            images[index, y : y + h, x : x + w] = patch
    return images, truth


def track_clip(name, frames):
    truth = np.loadtxt(SHARED / "clips" / name / "groundtruth.txt", delimiter=",")[:frames]
    color = SHARED / "clips" / name / "color"
    found = protrack_jax.track(color, truth[0], tracker=load("ptav"), frames=frames)
    return found, overlap(found.boxes, truth)


def checked_frames(interval, peaks, score=0.9):
    schedule = sam2_pairing.on_doubt(interval)

    def step(plan, peak):
        plan, due = schedule.watch(plan, Estimate(None, score, None, None, match=peak))
        heard = schedule.hear(plan, Verdict(jnp.bool(True), True, None, score))
        return jax.tree.map(functools.partial(jnp.where, due), heard, plan), due

    return np.flatnonzero(jax.lax.scan(step, schedule.start(), np.float32(peaks))[1])


class ScheduleTest(absltest.TestCase):
    def test_checks_go_where_the_filter_is_unsure(self):
        peaks = np.full(300, 0.7)
        peaks[200:215] = 0.05
        checks = checked_frames(10, peaks)
        self.assertGreaterEqual(((checks >= 200) & (checks < 215)).sum(), 3)
        self.assertBetween(np.diff(checks[checks < 200]).min(), 11, 30)

    def test_no_video_costs_more_than_the_interval_allows(self):
        peaks = np.random.default_rng(0).uniform(-0.1, 0.4, 600)
        for interval, score in ((2, 0.9), (5, 0.0), (20, 0.9)):
            checks = checked_frames(interval, peaks, score)
            self.assertBetween(len(checks), 500 / interval, 600 / interval + sam2_pairing.SAVINGS)


class SiameseTest(absltest.TestCase):
    def test_pooling_a_ramp_gives_the_centres_of_the_bins(self):
        ramp = np.stack(np.meshgrid(*[100 + 4.0 * np.arange(24)] * 2), axis=-1)
        corners, size = np.array([[120.0, 131], [141, 110]]), np.array([20.0, 40])
        pooled = siamese.pool(ramp, np.array([100.0, 100, 96, 96]), corners, size)
        middles = (np.arange(5) + 0.5) / 5
        expected = np.stack(np.meshgrid(141 + 20 * middles, 131 + 40 * middles), axis=-1)
        np.testing.assert_allclose(pooled[0, 1], expected, atol=1e-3)

    def test_passes_the_target_and_corrects_a_box_beside_it(self):
        images, truth = jumping_patch()
        loaded = load("ptav_fdsst")
        verifier, params = siamese.siamese_verifier(loaded.config), loaded.params.verifier
        first, later = (pad_frame(make_frame({"color": images[k]}, make_blend([]))) for k in (0, 9))
        state = jax.jit(verifier.init)(params, first, np.float32(truth[0]))
        check = jax.jit(verifier.check)
        for box, passes in ((truth[9], True), (truth[0], False)):
            _, verdict = check(params, state, later, Estimate(np.float32(box), None, None, None))
            self.assertEqual((verdict.passed, verdict.corrects), (passes, not passes))
            self.assertGreater(overlap(np.array([verdict.box]), truth[9:10])[0], 0.7)

    def test_the_papers_pairings_lag_and_check_every_tenth_frame(self):
        images, truth = jumping_patch(20, jump_at=20)
        for name in ("kcf", "fdsst"):
            paired = load(f"ptav_{name}")
            self.assertGreater(paired.config.lag, 0)
            alone, found = (protrack_jax.track(images, truth[0], tracker=t) for t in (name, paired))
            np.testing.assert_allclose(found.boxes, alone.boxes, atol=0.01)
            self.assertEqual(list(np.flatnonzero(abs(found.scores - alone.scores) > 0.01)), [9, 19])


class PtavTest(absltest.TestCase):
    def test_reports_absence_and_finds_the_target_again(self):
        images, truth = jumping_patch(50, jump_at=20, hidden=range(12, 28))
        found = protrack_jax.track(images, truth[0], tracker=load("ptav"))
        self.assertTrue(found.present[:12].all())
        self.assertFalse(found.present[18:28].any())
        self.assertTrue(found.present[42:].all())
        self.assertGreater(overlap(found.boxes, truth)[42:].min(), 0.7)

    @needs_shared
    def test_recovers_after_the_pole_in_jogging(self):
        _, overlaps = track_clip("Jogging", 120)
        self.assertGreater(overlaps[100:].mean(), 0.6)

    @needs_shared
    def test_recovers_after_the_pedestrian_leaves_the_frame(self):
        found, overlaps = track_clip("tld_pedestrian2", 260)
        self.assertLess(found.present[120:155].mean(), 0.2)
        self.assertGreater(overlaps[220:].mean(), 0.5)
