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


if __name__ == "__main__":
    absltest.main()
