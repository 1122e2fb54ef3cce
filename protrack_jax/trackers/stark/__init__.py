"""STARK-S50, -ST50, -ST101 and -DeiT, and the small model that trains on a CPU."""

import functools

from protrack_jax.core import TrackerSpec
from protrack_jax.trackers.stark.tracker import StarkConfig, build, load

SPECS = {
    name: TrackerSpec(StarkConfig(), build, functools.partial(load, name))
    for name in ("stark_s50", "stark_st50", "stark_st101", "stark_deit", "stark_small")
}
