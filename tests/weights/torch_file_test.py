import collections
import contextlib
import importlib.util
import os
import pickle
import sys
import types
import unittest
import zipfile
from unittest import mock

import numpy as np
from absl.testing import parameterized

from protrack_jax.errors import InputError
from protrack_jax.weights.state_dict import read_state_dict
from tests.support import temporary_folder

needs_torch = unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch writes these files")


class Calls:
    """Calls a function when it is unpickled."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@contextlib.contextmanager
def trainers_class():
    """A class from a package that is gone by the time the file is read."""
    module = types.ModuleType("lib_train_admin")
    module.Settings = type("Settings", (), {"__module__": module.__name__})
    with mock.patch.dict(sys.modules, lib_train_admin=module):
        yield module.Settings


class TorchFileTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.path = temporary_folder(self) / "STARKST_ep0050.pth.tar"

    def save(self, content, zipped=True):
        import torch

        torch.save(content, self.path, _use_new_zipfile_serialization=zipped)

    @parameterized.parameters(True, False)
    @needs_torch
    def test_reads_a_trainers_checkpoint(self, zipped):
        import torch

        net = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.BatchNorm2d(3))
        optimizer = torch.optim.AdamW(net.parameters())
        net(torch.ones(2, 2, 4, 4)).sum().backward()
        optimizer.step()
        weights, base = net.state_dict(), torch.randn(4, 6)
        weights.update(view=base[1:, ::2].T, half=base.half(), brain=base.bfloat16())
        weights.update(parameter=torch.nn.Parameter(base), empty=torch.zeros(0, 2))
        with trainers_class() as settings_class:
            settings = settings_class()
            settings.others = [torch.device("cpu"), np.arange(3), np.float64(1), {1}, self.path]
            settings.more = collections.defaultdict(list, a=[1]), collections.deque([1]), b"\xff"
            stats = collections.OrderedDict(train=settings_class())
            rest = {"optimizer": optimizer.state_dict(), "stats": stats, "settings": settings}
            self.save({"epoch": 50, "net": weights, **rest}, zipped)
        found = read_state_dict(self.path)
        self.assertCountEqual(found, weights.keys() - {"1.num_batches_tracked"})
        for key, value in found.items():
            np.testing.assert_array_equal(np.float32(value), weights[key].detach().float())

    @needs_torch
    def test_reads_a_bare_state_dict_of_a_wrapped_network(self):
        import torch

        self.save({"module.a.weight": torch.ones(2)})
        self.assertEqual(read_state_dict(self.path)["a.weight"].tolist(), [1, 1])

    @parameterized.parameters(True, False)
    @needs_torch
    def test_runs_no_code_beside_the_weights(self, zipped):
        import torch

        mark = self.path.with_name("mark")
        attempts = [
            Calls(os.mkdir, str(mark)),
            Calls(eval, f"__import__('os').utime({str(mark)!r})"),
        ]
        self.save({"net": {"a": torch.ones(2), "b": attempts[0]}, "settings": attempts}, zipped)
        self.assertEqual(list(read_state_dict(self.path)), ["a"])
        self.assertFalse(mark.exists())
        torch.load(self.path, weights_only=False)  # the file does what it is meant to
        self.assertTrue(mark.exists())

    def test_runs_no_code_in_place_of_the_weights(self):
        mark = self.path.with_name("mark")
        pickled = pickle.dumps(Calls(os.mkdir, str(mark)))
        self.path.write_bytes(pickled)
        self.assertRaisesRegex(InputError, "cannot read .*STARKST", read_state_dict, self.path)
        with zipfile.ZipFile(self.path, "w") as archive:
            archive.writestr("archive/data.pkl", pickled)
        self.assertRaisesRegex(InputError, "holds no state dict", read_state_dict, self.path)
        self.assertFalse(mark.exists())

    @parameterized.parameters(True, False)
    @needs_torch
    def test_damage_gives_a_message_and_never_a_crash(self, zipped):
        import torch

        self.save({"net": {"a": torch.arange(6.0).reshape(2, 3)}}, zipped)
        whole, rng = self.path.read_bytes(), np.random.default_rng(0)
        for length in range(0, len(whole) - 1, 7):
            self.path.write_bytes(whole[:length])
            self.assertRaisesRegex(InputError, "give a whole", read_state_dict, self.path)
        for place in rng.integers(0, len(whole), 200):
            self.path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
            with contextlib.suppress(InputError):
                self.assertLessEqual(len(read_state_dict(self.path)), 1)

    def test_a_missing_file_is_named(self):
        self.assertRaisesRegex(InputError, "STARKST.*No such file", read_state_dict, self.path)
