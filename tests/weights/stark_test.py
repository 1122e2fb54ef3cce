from unittest import mock

import jax
import numpy as np
import safetensors.numpy
from absl.testing import parameterized

import protrack_jax
from protrack_jax.errors import InputError
from protrack_jax.models.deit import Deit
from protrack_jax.models.stark.design import DESIGNS
from protrack_jax.training.first_weights import random_weights
from protrack_jax.weights import imagenet, trained
from protrack_jax.weights.stark import read_stark
from protrack_jax.weights.state_dict import to_state_dict
from tests.support import temporary_folder
from tests.trackers.stark.support import TINY, tiny_params


class StarkWeightsTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.path = temporary_folder(self) / "weights.safetensors"
        self.weights = to_state_dict(tiny_params())
        self.enter_context(mock.patch.dict(DESIGNS, stark_s50=TINY))

    def refused(self, pattern, name="stark_s50"):
        safetensors.numpy.save_file(self.weights, self.path)
        self.assertRaisesRegex(InputError, pattern, read_stark, name, self.path)

    @parameterized.parameters(
        ("stark_st50", "STARKST_ep0050.pth.tar, from https://github.com/researchmm/Stark"),
        ("stark_deit", "https://drive.google.com"),
        ("stark_small", "protrack train --model stark_small"),
    )
    def test_without_a_checkpoint_it_says_where_to_get_one(self, name, where):
        self.assertRaisesRegex(InputError, where, protrack_jax.load_tracker, name)

    def test_missing_extra_and_misshapen_keys_are_named(self):
        del self.weights["transformer.encoder.layers.0.norm1.bias"]
        self.weights["stray.0.weight"] = self.weights["bottleneck.bias"] = np.zeros(3, np.float32)
        self.refused(
            r"1 missing \(transformer.encoder.layers.0.norm1.bias\); 1 extra \(stray.0.weight\); "
            r"1 misshapen \(bottleneck.bias \(3,\) for \(16,\)\)"
        )

    def test_another_starks_checkpoint_is_recognised(self):
        self.refused("not a checkpoint of stark_st50; it looks like stark_small", "stark_st50")

    def test_weights_that_are_not_numbers_are_refused(self):
        self.weights["bottleneck.bias"] = np.full(16, np.nan, np.float32)
        self.refused("NaN or infinity in bottleneck.bias")

    def test_other_folders_are_refused(self):
        folder = self.path.parent
        self.assertRaisesRegex(
            InputError, "no weights for stark_s50", read_stark, "stark_s50", folder
        )
        (folder / trained.SUMMARY).write_text('{"format_version": 1}')
        self.assertRaisesRegex(InputError, "no weights yet", read_stark, "stark_s50", folder)
        (folder / trained.SUMMARY).write_text('{"format_version": 2}')
        self.assertRaisesRegex(InputError, "format 2, not 1", read_stark, "stark_s50", folder)

    def test_an_imagenet_deit_is_fitted_to_the_crop(self):
        theirs, ours = (Deit(width=8, depth=1, heads=2, grid=grid) for grid in (6, 4))
        shapes = jax.eval_shape(theirs.init, jax.random.key(0), np.zeros((96, 96, 3)))["params"]
        weights = to_state_dict(random_weights(shapes, 0)) | {"head.bias": np.zeros(9, np.float32)}
        safetensors.numpy.save_file(weights, self.path)
        fitted = imagenet.load_deit(ours, self.path)
        image = np.random.default_rng(0).normal(size=(64, 64, 3))
        wanted = jax.jit(theirs.apply)({"params": imagenet.load_deit(theirs, self.path)}, image)
        np.testing.assert_allclose(
            jax.jit(ours.apply)({"params": fitted}, image), wanted, atol=1e-4
        )
