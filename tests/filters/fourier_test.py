import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax.filters import fourier


class FourierTest(parameterized.TestCase):
    @parameterized.product(shape=[(8, 8), (25, 25), (2, 34, 24, 24)])
    def test_both_ways_agree_with_numpy(self, shape):
        squares = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        spectra = np.fft.rfft2(squares)
        np.testing.assert_allclose(fourier.forward(squares), spectra, atol=1e-4)
        np.testing.assert_allclose(fourier.inverse(spectra), squares, atol=1e-5)


if __name__ == "__main__":
    absltest.main()
