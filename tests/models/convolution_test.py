"""Convolutions, batch norm and ResNet-18 against PyTorch."""

import importlib.util
import unittest

import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import parameterized

from protrack_jax.models.convolution import BatchNorm, Convolution, pack_kernels
from protrack_jax.models.resnet import ResNet
from protrack_jax.weights import imagenet
from protrack_jax.weights.state_dict import to_state_dict, with_precision


def channels_first(x):
    import torch

    return torch.tensor(np.asarray(x)).permute(0, 3, 1, 2)


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch, the oracle, is not installed")
class ConvolutionTest(parameterized.TestCase):
    @parameterized.product(
        form=[(k, s, k // 2, 1) for k in (1, 3, 7) for s in (1, 2)] + [(3, 1, 2, 2), (2, 2, 0, 1)],
        precision=("float32", "bfloat16"),
    )
    def test_every_form_equals_pytorch(self, form, precision):
        import torch

        kernel, stride, _, dilation = form
        rng = np.random.default_rng(0)  # small whole numbers, which bfloat16 holds exactly
        x = np.float32(rng.integers(-8, 8, (2, 9, 6, 4)))
        weight = np.float32(rng.integers(-8, 8, (5, 4, kernel, kernel)))
        wanted = torch.conv2d(channels_first(x), torch.tensor(weight), None, *form[1:])
        params = with_precision({"weight": weight}, precision)
        for stored in (params, pack_kernels(params)):
            layer = Convolution(5, kernel, stride, dilation=dilation)
            found = jax.jit(layer.apply)({"params": stored}, x)
            np.testing.assert_array_equal(channels_first(found), wanted)

    def test_batch_norm_trains_as_pytorch(self):
        import torch

        x = np.float32(np.random.default_rng(0).normal(3, 2, (2, 3, 3, 4)))
        variables, oracle = BatchNorm().init(jax.random.key(0), x), torch.nn.BatchNorm2d(4)
        found, new = BatchNorm(training=True).apply(variables, x, mutable="statistics")
        wanted = oracle(channels_first(x)).detach()
        np.testing.assert_allclose(channels_first(found), wanted, atol=1e-5)
        for name in ("running_mean", "running_var"):
            np.testing.assert_allclose(new["statistics"][name], getattr(oracle, name), rtol=1e-5)

    def test_resnet18_from_the_hub_equals_transformers(self):
        import torch
        from transformers import ResNetConfig, ResNetModel

        network = ResNet(18)
        params = imagenet.load_resnet(network)
        config = ResNetConfig(hidden_sizes=[64, 128, 256, 512], depths=[2] * 4, layer_type="basic")
        oracle, renamed = ResNetModel(config).eval(), {}
        for key, value in to_state_dict(params).items():
            *block, layer, leaf = key.replace("downsample.", "downsample").split(".")
            kind = "convolution" if value.ndim == 4 else "normalization"
            place = "embedder.embedder"
            if block:
                part = "shortcut" if "downsample" in layer else f"layer.{int(layer[-1]) - 1}"
                place = f"encoder.stages.{int(block[0][-1]) - 1}.layers.{block[1]}.{part}"
            renamed[f"{place}.{kind}.{leaf}"] = torch.tensor(value)
        oracle.load_state_dict(renamed)
        x = np.float32(np.random.default_rng(0).normal(size=(1, 50, 67, 3)))
        with torch.no_grad():
            wanted = oracle(channels_first(x), output_hidden_states=True).hidden_states[1:]
        found = jax.jit(network.apply)({"params": params}, jnp.asarray(x))
        for ours, theirs in zip(found, wanted, strict=True):
            np.testing.assert_allclose(channels_first(ours), theirs, atol=1e-3)
