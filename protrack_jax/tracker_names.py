"""Each tracker's name, and the module whose `SPECS` holds it. Listing them imports no JAX."""

DEFAULT_TRACKER = "sam2"
TRACKER_MODULES = {
    "sam2": "protrack_jax.trackers.sam2",
    "stark_s50": "protrack_jax.trackers.stark",
    "stark_st50": "protrack_jax.trackers.stark",
    "stark_st101": "protrack_jax.trackers.stark",
    "stark_deit": "protrack_jax.trackers.stark",
    "stark_small": "protrack_jax.trackers.stark",
    "stark_rgbd": "protrack_jax.trackers.stark_rgbd",
    "transt": "protrack_jax.trackers.transt",
    "atom": "protrack_jax.trackers.discriminative",
    "dimp50": "protrack_jax.trackers.discriminative",
    "prdimp50": "protrack_jax.trackers.discriminative",
    "super_dimp": "protrack_jax.trackers.discriminative",
    "keeptrack": "protrack_jax.trackers.discriminative",
    "fdsst": "protrack_jax.trackers.correlation",
    "kcf": "protrack_jax.trackers.correlation",
    "ptav": "protrack_jax.ptav",
    "ptav_fdsst": "protrack_jax.ptav",
    "ptav_kcf": "protrack_jax.ptav",
}
