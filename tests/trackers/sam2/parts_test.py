import functools

import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax.core import ABSENT_BELOW, boxes
from protrack_jax.trackers.sam2 import distance, masks
from protrack_jax.trackers.sam2.identity import Identity, Looks, Picture
from protrack_jax.trackers.sam2.motion import Motion
from protrack_jax.trackers.sam2.search import Search
from protrack_jax.trackers.sam2.target import Glimpse, Target, judge, learn

BOX = jnp.array([100.0, 100, 20, 60])


def logits_of(*rectangles):
    logits = np.full((64, 64), -5.0, np.float32)
    for x, y, w, h in rectangles:
        logits[y : y + h, x : x + w] = 5
    return jnp.asarray(logits)


def glimpse_of(box, log_odds=4.0, quality=0.8, cut=((0, 0), (0, 0)), metres=np.nan, scene=(1.0, 0)):
    box = jnp.asarray(box, float)
    return Glimpse(
        box,
        boxes.area(box),
        jnp.array(cut, bool),
        np.log(metres),
        jnp.array(scene),
        log_odds,
        6.0,
        quality,
    )


TARGET = Target.start(BOX, glimpse_of(BOX, metres=3.0))


@jax.jit
def sight(target, glimpse):
    judgement = judge(target, glimpse, jnp.int32(0))
    return learn(target, glimpse, judgement, jnp.int32(0)), judgement


def follow(glimpse, frames):
    return functools.reduce(lambda target, _: sight(target, glimpse)[0], range(frames), TARGET)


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


class TargetTest(parameterized.TestCase):
    def test_a_half_hidden_target_keeps_its_box_and_stays_out_of_memory(self):
        upper_half = glimpse_of([100, 100, 20, 25], log_odds=2.5)
        self.assertFalse(judge(TARGET, upper_half, 0).trusted)
        self.assertGreater(boxes.iou(follow(upper_half, 8).box, BOX), 0.8)

    def test_a_box_drawn_off_the_masks_centre_stays_off_it(self):
        mask = glimpse_of(BOX + jnp.array([0, 5, 0, 0]))
        found = judge(Target.start(BOX, mask), mask, 0).box
        self.assertBetween(boxes.center(found)[1] - boxes.center(BOX)[1], 1, 3)

    def test_a_sliver_at_the_edge_does_not_collapse_the_search_region(self):
        sliver = glimpse_of([0, 100, 2, 60], log_odds=1.0, cut=((1, 0), (0, 0)))
        target = follow(sliver, 30)
        self.assertGreater(boxes.side(target.expected), 0.75 * boxes.side(BOX))
        self.assertLess(target.box[0], -10)

    @parameterized.parameters(([100, 100, 45, 60],), ([100, 100, 20, 110],), ([80, 80, 60, 120],))
    def test_a_mask_that_takes_in_a_neighbour_keeps_the_box_and_is_not_remembered(self, both):
        target = follow(glimpse_of(BOX), 10)
        for _ in range(8):
            target, judgement = sight(target, glimpse_of(both, quality=0.7))
            self.assertFalse(judgement.trusted)
            self.assertBetween(judgement.score, ABSENT_BELOW, 0.5)
        self.assertGreater(boxes.iou(target.box, BOX), 0.75)

    @parameterized.parameters(0.96, 1.04)
    def test_a_steady_zoom_is_followed_and_remembered(self, factor):
        target = TARGET
        for frame in range(1, 30):
            box = boxes.around(boxes.center(BOX), BOX[2:] * factor**frame)
            target, judgement = sight(target, glimpse_of(box, quality=0.87))
            self.assertTrue(judgement.trusted)
            self.assertGreater(boxes.iou(target.box, box), 0.85)

    def test_a_target_that_slid_behind_something_grows_back_as_it_comes_out(self):
        target, shares = TARGET, np.geomspace(1, 0.3, 20)
        for share in (*shares, *shares[::-3], 1, 1, 1):
            box = jnp.concatenate([BOX[:2], BOX[2:] * share])
            target, _ = sight(target, glimpse_of(box, quality=0.7))
        self.assertGreater(boxes.iou(target.box, BOX), 0.8)

    def test_a_lasting_change_of_shape_is_not_locked_out(self):
        wider = glimpse_of([90, 100, 40, 60], quality=0.7)
        target = follow(wider, 200)
        self.assertTrue(sight(target, wider)[1].trusted)
        self.assertGreater(boxes.iou(target.box, wider.box), 0.7)

    def test_far_away_only_a_close_match_is_accepted(self):
        far = [300, 200, 20, 60]
        self.assertGreater(judge(TARGET, glimpse_of(far), 20).score, 0.7)
        verdict = judge(TARGET, glimpse_of(far, log_odds=0.5), 20)
        self.assertLess(verdict.score, ABSENT_BELOW)
        np.testing.assert_array_equal(verdict.box, BOX)

    def test_a_poor_match_in_the_right_place_counts_only_in_the_same_scene(self):
        same, other = (glimpse_of(BOX, log_odds=-1.0, scene=s) for s in ((1.0, 0), (0.5, 0.5)))
        self.assertGreater(sight(TARGET, same)[1].score, ABSENT_BELOW)
        self.assertLess(sight(TARGET, other)[1].score, ABSENT_BELOW)

    @parameterized.parameters((2, 30), (20, 40))
    def test_a_hidden_target_drifts_on_but_not_far(self, speed, travelled):
        motion = Motion.start()._replace(drift=jnp.array([speed, 0.0]))
        steps = [motion.unseen(lost, 30).next_step[0] for lost in range(50)]
        self.assertEqual(sum(steps), travelled)

    @parameterized.parameters((3.2, True), (np.nan, True), (1.3, False), (7.0, False))
    def test_a_mask_at_another_depth_is_another_object(self, metres, present):
        verdict = sight(TARGET, glimpse_of(BOX, metres=metres))[1]
        self.assertEqual(verdict.score >= ABSENT_BELOW, present)

    def test_only_what_lies_well_in_front_is_cut_from_a_mask(self):
        veto = TARGET.distance.veto(np.log([1.5, 2.8, 9, np.nan]), 0)
        np.testing.assert_array_equal(veto, [distance.VETO, 0, 0, 0])

    def test_steady_motion_is_foreseen_and_shaking_is_not(self):
        for signs, foreseen in ((np.ones(12), 0.8), ((-1) ** np.arange(12), 0)):
            motion = Motion.start()
            for sign in signs:
                motion = motion.after(sign * jnp.array([10.0, 0]), 900)
            np.testing.assert_allclose(motion.next_step, [10 * foreseen, 0], atol=1e-5)


class IdentityTest(absltest.TestCase):
    MASK = logits_of([24, 16, 16, 32])

    def picture(self, color, seed=0):
        pixels = np.full((128, 128, 3), 100, np.float32)
        pixels[32:96, 48:80] = color
        return Picture(np.random.default_rng(seed).normal(size=(16, 16, 256)), pixels)

    def test_other_colours_and_other_features_each_count_against_a_mask(self):
        red, blue = (200, 30, 30), (30, 30, 200)
        known = Identity(*[Looks.of(self.picture(red), self.MASK)] * 2)
        same, *others = (
            known.log_odds(Looks.of(self.picture(*looks), self.MASK), 6)
            for looks in ((red, 0), (blue, 0), (red, 1))
        )
        self.assertGreater(same, 4)
        self.assertLess(max(others), -2)

    def test_a_neighbours_colours_are_cut_off_only_with_caution(self):
        picture = self.picture((200, 30, 30))
        known = Identity(*[Looks.of(picture, self.MASK)] * 2)
        calm, cautious = (known.by_color(picture, 1, caution) for caution in (0, 1))
        self.assertGreater(calm[32, 32], 3)
        self.assertEqual(calm[2, 2], 0)
        self.assertLess(cautious[2, 2], -3)


if __name__ == "__main__":
    absltest.main()
