"""The first box, drawn with the mouse. Headless OpenCV has no windows, so Matplotlib shows it."""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.widgets import RectangleSelector

from protrack_jax.errors import InputError


def draw_box(image: np.ndarray) -> np.ndarray:
    """x, y, w, h in whole pixels."""
    figure, axes = plt.subplots(num="protrack", figsize=(10, 7), layout="tight")
    try:
        if not figure.canvas.required_interactive_framework:
            raise InputError(
                "there is no display, or no Tk or Qt, to draw the box with; "
                "give --box X,Y,W,H or --box FILE"
            )
        height, width = image.shape[:2]
        axes.imshow(image, extent=(0, width, height, 0))  # a pixel's edges are whole numbers
        axes.set_title("Drag a box around the target, then press Enter")
        outline = {"fill": False, "edgecolor": "lime", "linewidth": 2}
        selector = RectangleSelector(axes, props=outline, interactive=True, useblit=True)
        accepted: list[float] = []

        def on_key(event: object) -> None:
            left, right, top, bottom = np.rint(selector.extents)
            if getattr(event, "key", None) == "enter" and right > left and bottom > top:
                accepted.extend([left, top, right - left, bottom - top])
                plt.close(figure)

        figure.canvas.mpl_connect("key_press_event", on_key)
        plt.show(block=True)
    finally:
        plt.close(figure)
    if not accepted:
        raise InputError("no box was drawn; drag one and press Enter, or give --box X,Y,W,H")
    return np.array(accepted)
