import jax
import numpy as np
from absl.testing import absltest

from protrack_jax.core.frame import make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.prompts.paper import make_blend


def canvas(level):
    frame = make_frame({"color": np.full((480, 640, 3), level, np.uint8)}, make_blend([]))
    return pad_frame(frame).pixels["color"]


class CanvasTest(absltest.TestCase):
    def test_memory_is_used_again_once_let_go(self):
        self.assertEqual(canvas(1).ctypes.data, canvas(2).ctypes.data)

    def test_not_while_a_view_or_a_device_array_holds_it(self):
        view, on_device = canvas(1)[5:].T, jax.device_put(canvas(2))
        for level in range(3, 12):
            canvas(level)
        self.assertEqual((set(view.flat), np.unique(on_device).tolist()), ({1}, [2]))
