"""The benchmarks by name. Nothing here imports JAX or TFDS."""

from protrack_jax.benchmarks import clips, generated, rgb, rgbd, rgbe, rgbt, training_sets
from protrack_jax.benchmarks.description import Benchmark

BENCHMARKS: dict[str, Benchmark] = {
    benchmark.name: benchmark
    for benchmark in (
        rgbd.CDTB,
        rgbd.DEPTHTRACK,
        rgbt.LASHER,
        rgbt.RGBT234,
        rgbe.VISEVENT,
        rgb.OTB2013,
        rgb.OTB2015,
        rgb.TC128,
        rgb.UAV20L,
        clips.CLIPS,
        generated.SYNTHETIC,
        *training_sets.TRAINING_SETS,
    )
}
