"""SAM 2.1's files. sam2_meta_keys.txt lists the state dict of Meta's own Hiera-tiny model."""

import importlib.util
import unittest
from pathlib import Path

import jax
import numpy as np
from absl.testing import absltest

from protrack_jax.errors import InputError
from protrack_jax.weights import hub, sam2
from protrack_jax.weights.state_dict import read_state_dict
from tests import support

META_KEYS = Path(__file__).with_name("sam2_meta_keys.txt").read_text().split()


def hub_file():
    return hub.download(sam2.REPO.format("tiny"), sam2.REVISIONS["tiny"])


class Sam2WeightsTest(absltest.TestCase):
    def test_a_file_of_another_size_names_the_setting(self):
        with self.assertRaisesRegex(InputError, "is SAM 2.1 tiny, not large; add --set model=tiny"):
            sam2.load_sam2(hub_file(), "float32", "large")

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs the `oracle` extra")
    def test_metas_file_gives_the_same_parameters_and_its_older_model_is_named(self):
        import torch

        published, stored = read_state_dict(hub_file()), {}
        for key in META_KEYS:
            value = published[next(iter(sam2.from_meta({key: np.zeros((1, 1))})))]
            if "point_embeddings" in key:
                value = value[int(key.split(".")[2]), None]
            stored[key] = torch.tensor(value)
        path = support.temporary_folder(self) / "sam2.1_hiera_tiny.pt"
        torch.save({"model": stored}, path)
        both = (sam2.load_sam2(file, "float32") for file in (path, None))
        jax.tree.map(np.testing.assert_array_equal, *both)

        del stored["no_obj_embed_spatial"]
        torch.save({"model": stored}, path)
        with self.assertRaisesRegex(InputError, "is SAM 2.0"):
            sam2.load_sam2(path, "float32")


if __name__ == "__main__":
    absltest.main()
