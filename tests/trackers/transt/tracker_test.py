"""TransT against the official code's outputs on seeded weights and generated frames."""

import functools
import tempfile
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from absl.testing import parameterized

import protrack_jax
from protrack_jax.core.frame import make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.models.transt import parameter_shapes
from protrack_jax.prompts.paper import make_blend
from protrack_jax.trackers import transt
from protrack_jax.weights.state_dict import to_state_dict
from tests.support import needs_shared
from tests.trackers.stark.support import color_frame, manifest
from tests.trackers.transt import seeded

OFFICIAL = Path(__file__).with_name("official.npz")


@functools.cache
def loaded():
    with tempfile.TemporaryDirectory() as folder:
        safetensors.numpy.save_file(seeded.weights(), Path(folder, "transt.safetensors"))
        return protrack_jax.load_tracker("transt", folder, precision="float32")


class TranstTest(parameterized.TestCase):
    def test_tracks_freely_as_the_official_code(self):
        (_, _, _, tracker, params), wanted = loaded(), np.load(OFFICIAL)
        first, *later = (
            pad_frame(make_frame({"color": color, "depth": depth}, make_blend(["depth"])))
            for color, depth in zip(*seeded.frames(), strict=True)
        )
        state = jax.jit(tracker.init)(params, first, np.float32(seeded.FIRST_BOX))
        np.testing.assert_allclose(state.template[::4, ::4, ::8], wanted["template"], atol=1e-4)
        step = jax.jit(tracker.step)
        for frame, box, scores in zip(later, wanted["boxes"], wanted["scores"], strict=True):
            state, estimate = step(params, state, frame)
            np.testing.assert_allclose(estimate.box, box, rtol=0, atol=0.01)
            np.testing.assert_allclose(estimate.score_map[::2, ::2], scores, rtol=0, atol=1e-4)

    @needs_shared
    def test_expects_the_official_keys(self):
        wanted = {k: tuple(v["shape"]) for k, v in manifest("transt").items() if "batches" not in k}
        found = {key: like.shape for key, like in to_state_dict(parameter_shapes()).items()}
        self.assertEqual(found, wanted)

    def test_the_mean_colour_is_rounded_down_exactly(self):
        image = np.full((1080, 1920, 3), (255, 200, 3), np.uint8)
        image[0, 0, 1] -= 1
        np.testing.assert_array_equal(jax.jit(transt.mean_color)(color_frame(image)), [255, 199, 3])

    @parameterized.named_parameters(
        ("inside", [0.55, 0.5, 0.2, 0.1], [42.25, 32, 32, 16]),
        ("tiny_and_beyond_the_top_left", [0, 0, 0.01, 0.01], [-5, -5, 10, 10]),
        ("huge_and_beyond_the_bottom_right", [1, 1, 1, 1], [50, 40, 100, 80]),
    )
    def test_boxes_are_clipped_to_the_frame(self, proposal, wanted):
        previous, size = np.float32([30.25, 20, 40, 40]), np.int32([100, 80])
        window = transt.window_around(previous, 4, size)
        found = transt.to_frame(np.float32(proposal), previous, window, size)
        np.testing.assert_allclose(found, wanted, atol=1e-4)
