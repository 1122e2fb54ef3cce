"""Finding official checkpoints in a folder, and telling one model's from another's."""

import numpy as np
import safetensors.numpy
from absl.testing import parameterized

from protrack_jax.errors import InputError
from protrack_jax.weights.identify import looks_like
from protrack_jax.weights.official import MissingCheckpoint, find_checkpoints, read_checkpoint
from tests.support import needs_shared, temporary_folder
from tests.trackers.stark.support import manifest

EXPECTED = {"layer": {"weight": np.zeros(2)}}


class OfficialTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = temporary_folder(self)

    def save(self, name, *keys):
        safetensors.numpy.save_file({key: np.ones(2) for key in keys}, self.folder / name)
        return self.folder / name

    def test_a_folder_is_searched_by_network_name_then_by_official_name(self):
        networks = "stark_deit", "stark_st50", "atom"
        names = "STARKST_ep0050.pth.tar", "stark_st50.pth.tar", "atom.safetensors"
        paths = [self.save(name, "a") for name in names]
        self.assertEqual(find_checkpoints("all", self.folder, *networks), paths)

    def test_a_file_serves_one_network_only(self):
        path = self.save("any.pth", "a")
        self.assertEqual(find_checkpoints("atom", path, "atom"), [path])
        with self.assertRaisesRegex(InputError, "any.pth is not a folder.*keep_track.pth.tar"):
            find_checkpoints("keeptrack", path, "super_dimp_simple", "keep_track")

    def test_only_what_is_missing_is_asked_for(self):
        self.save("super_dimp_simple.pth.tar", "a")
        with self.assertRaisesRegex(MissingCheckpoint, "keep_track.pth.tar, from https") as caught:
            find_checkpoints("keeptrack", self.folder, "super_dimp_simple", "keep_track")
        self.assertEqual(caught.exception.networks, ["keep_track"])

    def test_unused_keys_are_dropped(self):
        path = self.save("any.pth", "layer.weight", "fc.bias")
        self.assertEqual(list(read_checkpoint("atom", path, EXPECTED, r"fc\.")), ["layer.weight"])

    def test_a_wrong_model_is_named_even_by_keys_that_would_be_unused(self):
        path = self.save("any.pth", "bb_regressor.weight")
        with self.assertRaisesRegex(InputError, "not a checkpoint of transt; it looks like atom"):
            read_checkpoint("transt", path, EXPECTED, "bb_regressor")

    def test_a_fitting_file_with_another_models_name_draws_a_warning(self):
        path = self.save("dimp50.pth", "layer.weight")
        with self.assertLogs(level="WARNING") as logs:
            read_checkpoint("super_dimp", path, EXPECTED)
        self.assertIn("looks like the weights of dimp50", logs.output[0])

    @needs_shared
    @parameterized.parameters(
        *("stark_s50", "stark_st50", "stark_st101", "stark_deit", "transt", "atom", "dimp50"),
        *("prdimp50", "super_dimp", "super_dimp_simple", "keeptrack"),
    )
    def test_each_official_model_is_recognised(self, name):
        named = looks_like(manifest(name)).partition(",")[0].split(" or ")
        self.assertIn(name.replace("keeptrack", "keep_track"), named)
