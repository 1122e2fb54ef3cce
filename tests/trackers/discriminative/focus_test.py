import jax
import numpy as np
from absl.testing import absltest

from protrack_jax.models.discriminative.iou_net import IouNet
from protrack_jax.trackers.discriminative import box_search, focus
from protrack_jax.weights.state_dict import to_params
from tests.trackers.discriminative.support import noise, seeded_state_dict


class FocusTest(absltest.TestCase):
    def test_it_equals_a_climb_on_the_whole_maps(self):
        def both(params, backbone, starts, drift):
            def climb(maps, origins):
                net = IouNet().bind({"params": params})
                features = net.features(maps, (1.0, 1.0))

                def rate(boxes):
                    rated = IouNet().apply(
                        {"params": params}, features, boxes, origins, method="rate"
                    )
                    return 0.1 * rated + drift * boxes[:, 0]

                found = box_search.climb(rate, starts, 3, "scaled")
                return found._replace(ratings=found.ratings.at[0].set(len(maps[0])))

            nearby = focus.climb_nearby_first(climb, backbone, starts, 20)
            return nearby, climb(backbone, np.zeros((2, 2)))

        params = to_params(seeded_state_dict("atom"), "float32")["bb_regressor"]
        backbone = np.float32(noise("fine", 20, 20, 128)), np.float32(noise("coarse", 10, 10, 256))
        for guess, drift, cells in [
            ([70, 50, 20, 24], 0, 13),
            ([-5, 145, 20, 24], 0, 13),  # over a corner of the crop
            ([70, 50, 20, 24], 0.9, 20),  # climbs out of the region
            ([70, 20, 12, 76], 0, 20),  # starts beyond it
        ]:
            starts = np.float32([guess, np.add(guess, 2)])
            nearby, whole = jax.device_get(
                jax.jit(both)(params, backbone, starts, np.float32(drift))
            )
            self.assertEqual(nearby.ratings[0], cells)
            np.testing.assert_allclose(nearby.ratings[1], whole.ratings[1], atol=1e-5)
            np.testing.assert_allclose(nearby.boxes, whole.boxes, atol=1e-4)
