import jax.numpy as jnp
import numpy as np
from absl.testing import absltest

import protrack_jax
from protrack_jax.core import Estimate, Tracker, boxes, wrap
from protrack_jax.synthetic import make_scene
from protrack_jax.trackers.correlation.steady import Steadier
from protrack_jax.trackers.loading import LoadedTracker

# Reads its boxes and scores from its parameters, whatever the frames show.
REPLAY = Tracker(
    init=lambda params, frame, box: jnp.int32(1),
    locate=lambda rows, n, frame: Estimate(rows[n, :4], rows[n, 4], rows[n, :4], jnp.zeros((1, 1))),
    update=lambda params, n, frame, estimate: n + 1,
)


class SteadyTest(absltest.TestCase):
    def test_jitter_is_taken_out_but_an_absent_targets_box_stays(self):
        scene = make_scene(3, "depth", 30, challenge="sensor_failure")
        rows = np.column_stack([scene.boxes, np.arange(30) < 27]).astype(np.float32)
        rows[1:, :2] += np.random.default_rng(0).normal(0, 3, (29, 2))
        loaded = LoadedTracker("replay", None, None, wrap(REPLAY, Steadier()), rows)
        frames = [scene.images(index)["color"] for index in range(30)]
        found = protrack_jax.track(frames, rows[0, :4], tracker=loaded).boxes
        before, after = (
            abs(boxes.center(b - scene.boxes))[:27].mean() for b in (rows[:, :4], found)
        )
        self.assertLess(after, 0.6 * before)
        np.testing.assert_array_equal(found[27:], rows[27:, :4])


if __name__ == "__main__":
    absltest.main()
