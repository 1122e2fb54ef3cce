"""The scan and the batch lower for CUDA and TPU. That takes only shapes, and no such device."""

import re
from unittest import mock

import jax
import numpy as np
from absl.testing import parameterized
from jax.sharding import Mesh

from protrack_jax import InputError
from protrack_jax.core.frame import make_frame
from protrack_jax.engine import lanes, scan
from protrack_jax.engine.canvas import pad_frame, stack_frames
from protrack_jax.prompts.adaptive import AdaptivePrompt
from protrack_jax.prompts.paper import make_blend
from protrack_jax.trackers.loading import load_tracker
from protrack_jax.trackers.stark import tracker as stark
from tests.support import temporary_folder
from tests.trackers.discriminative.support import save_seeded
from tests.trackers.stark.support import TINY, tiny_params

PLATFORMS = ("cuda", "tpu")
LANES, STEPS = 2, 3


class LoweringTest(parameterized.TestCase):
    def load(self, name):
        if name == "stark_small":
            config = stark.StarkConfig("bfloat16")
            return stark.build(config), stark.prepare(TINY, tiny_params(), config)
        folder = None
        if name in ("atom", "keeptrack"):
            folder = save_seeded(temporary_folder(self), name)
        try:
            settings = {} if name in ("kcf", "fdsst") else {"precision": "bfloat16"}
            loaded = load_tracker(name, folder, **settings)
        except InputError as error:
            if "cannot download" not in str(error):
                raise
            self.skipTest(str(error))
        return loaded.tracker, loaded.params

    @parameterized.parameters(
        "kcf", "fdsst", "stark_small", "sam2", "ptav", "ptav_kcf", "atom", "keeptrack"
    )
    def test_lowers(self, name):
        self.enter_context(mock.patch.object(jax, "default_backend", lambda: "gpu"))
        tracker, params = self.load(name)
        tracker = AdaptivePrompt().wrap(tracker, ["color", "depth"]) if name == "fdsst" else tracker
        images = {"color": np.zeros((9, 9, 3), np.uint8), "depth": np.zeros((9, 9), np.uint16)}
        frame = make_frame(images, make_blend(images))
        state = scan.start.jitted.eval_shape(
            tracker, params, pad_frame(frame), np.ones(4, np.float32)
        )
        inputs = state, stack_frames([frame], STEPS), np.int32(1)
        batched = jax.tree.map(lambda x: jax.ShapeDtypeStruct((LANES, *x.shape), x.dtype), inputs)
        mesh = Mesh(np.array(jax.devices()[:1]), ("lanes",))
        for program, arguments, shape in (
            (scan.scan_chunk.jitted, (tracker, params, *inputs), (STEPS, 4)),
            (lanes.scan_batch(mesh).jitted, (tracker, params, *batched), (LANES, STEPS, 4)),
        ):
            exported = jax.export.export(program, platforms=PLATFORMS)(*arguments)
            output = exported.out_tree.unflatten(exported.out_avals)[1]
            self.assertEqual((exported.platforms, output.box.shape), (PLATFORMS, shape))
            # Below the highest precision, an accelerator rounds the factors of a float32 product.
            products = re.findall(r"stablehlo.dot_general .*f32>\) ->", exported.mlir_module())
            self.assertNotEmpty(products)
            self.assertEmpty([line for line in products if "HIGHEST" not in line])
