"""Against the official code's outputs on seeded weights."""

import json

import jax
import numpy as np
from absl.testing import parameterized

import protrack_jax
from protrack_jax.io.images import decode_image
from protrack_jax.trackers.stark import patches
from tests.support import SHARED, needs_shared, temporary_folder
from tests.trackers.stark.support import PARITY, color_frame, save_seeded

CLIP = SHARED / "clips" / "Crossing" / "color"


def golden(name):
    return json.loads((PARITY / f"{name}.json").read_bytes())


def first_frames(count):
    return [
        color_frame(decode_image(path.read_bytes(), "color", ""))
        for path in sorted(CLIP.glob("*.jpg"))[:count]
    ]


@needs_shared
class ParityTest(parameterized.TestCase):
    def load(self, name, precision="float32"):
        path = save_seeded(temporary_folder(self) / "seeded.safetensors", name)
        return protrack_jax.load_tracker(name, path, precision=precision, update_interval=4)

    @parameterized.parameters("stark_s50", "stark_st50", "stark_st101", "stark_deit")
    def test_tracks_freely_as_the_official_code(self, name):
        wanted = golden(name)
        found = protrack_jax.track(CLIP, wanted["boxes"][0], tracker=self.load(name), frames=12)
        np.testing.assert_allclose(found.boxes, wanted["boxes"], rtol=0, atol=0.01)
        scores = np.ones(11) if name == "stark_s50" else wanted["confidence"][1:]
        np.testing.assert_allclose(found.scores[1:], scores, rtol=0, atol=1e-4)

    def test_deit_features(self):
        """Boxes alone would not tell the exact GELU from its approximation."""
        model, wanted = self.load("stark_deit").params, np.load(PARITY / "stark_deit.npz")
        window = patches.window_around(np.float32(golden("stark_deit")["boxes"][0]), 5)
        patch = jax.jit(patches.cut, static_argnums=2)(first_frames(2)[1], window, 320)
        np.testing.assert_array_equal(patch.pixels[::2, ::2], wanted["search_crop"])
        np.testing.assert_array_equal(patch.padding, wanted["search_mask"])
        tokens = jax.jit(lambda model: model.call("embed", patch))(model)
        features = tokens.features.reshape(20, 20, -1)[..., ::16]
        np.testing.assert_allclose(features, wanted["search_projected"], rtol=0, atol=2e-4)

    def test_bfloat16_is_within_a_pixel_frame_by_frame(self):
        loaded, wanted = self.load("stark_st50", "bfloat16"), golden("stark_st50")
        boxes, frames = np.float32(wanted["boxes"]), first_frames(12)
        locate, init = jax.jit(loaded.tracker.locate), jax.jit(loaded.tracker.init)
        first = state = init(loaded.params, frames[0], boxes[0])
        for index in range(1, 12):
            found = locate(loaded.params, state._replace(box=boxes[index - 1]), frames[index])
            np.testing.assert_allclose(found.box, boxes[index], rtol=0, atol=1)
            self.assertAlmostEqual(float(found.score), wanted["confidence"][index], delta=0.03)
            if index + 1 in wanted["updated_on_frames"]:
                renewed = init(loaded.params, frames[index], boxes[index]).templates[0]
                state = first._replace(templates=(first.templates[0], renewed))
