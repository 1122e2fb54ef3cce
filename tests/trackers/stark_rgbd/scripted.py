"""The parts' answers from which the authors' script made official.npz. Do not change them."""

import numpy as np

FRAMES = 60
FIRST_BOX = (200.0, 150.0, 40.0, 30.0)


def script(seed):
    """[frames, 5]: a part moves half way from where it is to that box, and gives that score."""
    rng = np.random.RandomState(seed)
    path = FIRST_BOX + np.arange(FRAMES)[:, None] * [4, 2, 0.2, 0.1]
    boxes = path + rng.normal(0, [25, 25, 6, 6], (FRAMES, 4))
    return np.column_stack([boxes, rng.uniform(0.05, 1 if seed else 0.7, FRAMES)])
