import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import parameterized

from protrack_jax.training import losses

TARGET = jnp.array([0.0, 0.0, 0.4, 0.4])


class LossesTest(parameterized.TestCase):
    @parameterized.named_parameters(
        ("same", [0, 0, 0.4, 0.4], 0, 1),
        ("overlapping", [0.2, 0.2, 0.6, 0.6], 2 * (1 - (1 / 7 - 2 / 9)) + 5 * 0.2, 1 / 7),
        ("apart", [0.6, 0, 1, 0.4], 2 * (1 + 0.2) + 5 * 0.3, 0),
        ("inverted", [0.4, 0, 0, 0.4], 5 * 0.2, 0),
        ("a_point", [0.2, 0.2, 0.2, 0.2], 5 * 0.2, 0),
    )
    def test_box_loss(self, corners, loss, overlap):
        found, gradient = jax.value_and_grad(losses.box_loss, has_aux=True)(
            jnp.array(corners, float), TARGET
        )
        np.testing.assert_allclose(found, (loss, overlap), atol=1e-5)
        self.assertTrue(np.isfinite(gradient).all())

    def test_score_loss(self):
        loss, right = losses.score_loss(jnp.log(jnp.array([3.0, 3.0])), jnp.array([True, False]))
        np.testing.assert_allclose(loss, -np.log([0.75, 0.25]), rtol=1e-5)
        self.assertEqual(right.tolist(), [True, False])
