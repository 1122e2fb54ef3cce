import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax.core import ABSENT_BELOW, boxes
from protrack_jax.trackers.sam2 import masks
from protrack_jax.trackers.sam2.search import Search
from protrack_jax.trackers.sam2.target import Glimpse, Target, judge, learn

BOX = jnp.array([100.0, 100, 20, 60])
RED, BLUE = jnp.eye(2)


def logits_of(*rectangles):
    logits = np.full((64, 64), -5.0, np.float32)
    for x, y, w, h in rectangles:
        logits[y : y + h, x : x + w] = 5
    return jnp.asarray(logits)


def glimpse_of(box, palette=RED, presence=6.0, quality=0.9, cut=((0, 0), (0, 0))):
    box = jnp.asarray(box, float)
    return Glimpse(box, boxes.area(box), jnp.array(cut, bool), palette, presence, quality)


TARGET = Target.start(BOX, glimpse_of(BOX))


@jax.jit
def follow(glimpse, frames):
    def step(_, target):
        return learn(target, glimpse, judge(target, glimpse, 0))

    return jax.lax.fori_loop(0, frames, step, TARGET)


class MaskTest(parameterized.TestCase):
    @parameterized.parameters(([10, 20, 5, 9],), ([0, 0, 64, 64],), ([63, 0, 1, 1],), ([0] * 4,))
    def test_bounding_box(self, box):
        np.testing.assert_allclose(masks.bounding_box(logits_of(box)), box)

    def test_an_island_on_a_look_alike_goes_but_a_split_target_stays_whole(self):
        logits = logits_of([26, 22, 12, 8], [26, 33, 12, 9], [46, 22, 12, 20])
        kept = masks.isolate(logits, jnp.array([26.0, 22, 12, 20]))
        np.testing.assert_allclose(masks.bounding_box(kept), [26, 22, 12, 20])

    def test_a_box_with_nothing_in_it_is_its_own_mask(self):
        box = jnp.array([20.0, 20, 10, 10])
        np.testing.assert_allclose(masks.bounding_box(masks.confine(logits_of(), box)), box)


class SearchTest(absltest.TestCase):
    def test_a_lost_target_is_sought_over_the_whole_frame(self):
        @jax.jit
        def windows(box, size):
            def step(search, _):
                return search.after_miss(jnp.zeros(4)), search.window(box, 3.2, size)

            return jax.lax.scan(step, Search.start(), length=400)[1]

        rng = np.random.default_rng(0)
        for _ in range(20):
            size, side = rng.integers(100, 1000, 2), rng.uniform(16, 300)
            last, *places = (np.r_[rng.uniform(0, 1, 2) * size, side, side] for _ in range(50))
            corners = np.asarray(boxes.corners(windows(last, size)))
            for x, y, *_ in places:
                self.assertTrue(
                    ((corners[:, :2] <= (x, y)) & ((x, y) <= corners[:, 2:])).all(1).any()
                )


class TargetTest(absltest.TestCase):
    def test_a_half_hidden_target_keeps_its_box_and_stays_out_of_memory(self):
        upper_half = glimpse_of([100, 100, 20, 25], presence=3.5)
        self.assertFalse(judge(TARGET, upper_half, 0).trusted)
        self.assertGreater(boxes.iou(follow(upper_half, 8).box, BOX), 0.85)

    def test_a_box_drawn_off_the_masks_centre_stays_off_it(self):
        mask = glimpse_of(BOX + jnp.array([0, 5, 0, 0]))
        found = judge(Target.start(BOX, mask), mask, 0).box
        self.assertBetween(boxes.center(found)[1] - boxes.center(BOX)[1], 1, 3)

    def test_a_sliver_at_the_edge_does_not_collapse_the_search_region(self):
        sliver = glimpse_of([0, 100, 2, 60], presence=2.0, cut=((1, 0), (0, 0)))
        target = follow(sliver, 30)
        self.assertGreater(boxes.side(target.last_seen), 0.75 * boxes.side(BOX))
        self.assertLess(target.box[0], -10)

    def test_a_mask_that_leaps_in_size_is_not_remembered(self):
        swollen = glimpse_of([80, 80, 60, 120])
        self.assertFalse(judge(follow(swollen, 3), swollen, 0).trusted)

    def test_far_away_only_a_close_match_is_accepted(self):
        far = [300, 200, 20, 60]
        self.assertGreater(judge(TARGET, glimpse_of(far), 20).score, 0.7)
        for other in (glimpse_of(far, presence=2.0), glimpse_of(far, (RED + BLUE) / 2)):
            verdict = judge(TARGET, other, 20)
            self.assertLess(verdict.score, ABSENT_BELOW)
            np.testing.assert_array_equal(verdict.box, BOX)


if __name__ == "__main__":
    absltest.main()
