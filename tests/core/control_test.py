import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax.core import control


class WhenTest(parameterized.TestCase):
    @parameterized.parameters(([0, 0, 0],), ([0, 1, 0],), ([1, 0, 1],), ([1, 1, 1],))
    def test_only_the_lanes_that_ask_do_the_work(self, asked):
        served = []

        def lane(gain, asks, value):
            def step(value, _):
                def work():
                    jax.debug.callback(served.append, value)
                    return value * gain

                return control.if_per_lane(asks, work, value), None

            return jax.lax.scan(step, value, length=2)[0]

        asked, values = np.array(asked, bool), jnp.array([1.0, 2.0, 3.0])
        results = jax.jit(jax.vmap(lane, (None, 0, 0)))(10.0, asked, values)
        np.testing.assert_array_equal(results, np.where(asked, 100 * values, values))
        jax.effects_barrier()
        self.assertLen(served, 2 * asked.sum())

    @parameterized.parameters(0.0, 0.1, 0.5, 1.0)
    def test_a_large_batch_served_in_groups_gives_each_lane_its_own_result(self, share):
        def lane(gain, outer, inner, value):
            def work():
                return control.if_per_lane(inner, lambda: value + gain, value * gain)

            return control.if_per_lane(outer, work, value)

        outer, inner = np.random.default_rng(0).random((2, 37)) < [[share], [0.5]]
        values = np.arange(37.0)
        results = jax.jit(jax.vmap(lane, (None, 0, 0, 0)))(10.0, outer, inner, values)
        worked = np.where(inner, values + 10, values * 10)
        np.testing.assert_array_equal(results, np.where(outer, worked, values))


if __name__ == "__main__":
    absltest.main()
