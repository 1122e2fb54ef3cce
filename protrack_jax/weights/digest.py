"""Tell one tracker's weights from another's."""

import hashlib

import jax
import numpy as np

from protrack_jax.trackers import LoadedTracker


def weights_digest(tracker: LoadedTracker) -> str:
    """Of the checkpoint's content, which its path does not fix. Other weights are pinned."""
    if tracker.checkpoint is None:
        return "default"
    hashed = hashlib.sha256()
    for leaf in jax.tree.leaves(tracker.params):
        hashed.update(np.asarray(leaf).tobytes())
    return hashed.hexdigest()
