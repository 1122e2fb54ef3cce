"""The default tracker: SAM 2.1 on a search crop, made long-term."""

from protrack_jax.core import TrackerSpec, wrap
from protrack_jax.trackers.correlation.steady import Steadier
from protrack_jax.trackers.sam2.config import Sam2Config
from protrack_jax.trackers.sam2.tracker import build
from protrack_jax.weights.sam2 import load_sam2

SPECS = {
    "sam2": TrackerSpec(
        Sam2Config(),
        lambda config: wrap(build(config), Steadier()),
        lambda config, checkpoint: load_sam2(checkpoint, config.precision, config.model),
    )
}
