"""The benchmarks by name. Nothing here imports JAX or TFDS."""

from protrack_jax.benchmarks import clips, generated, rgb, rgbd, rgbe, rgbt, training_sets
from protrack_jax.benchmarks.description import Benchmark

_PUBLISHED = (*rgbd.BENCHMARKS, *rgbt.BENCHMARKS, rgbe.VISEVENT, *rgb.BENCHMARKS)
BENCHMARKS: dict[str, Benchmark] = {
    benchmark.name: benchmark
    for benchmark in (*_PUBLISHED, clips.CLIPS, generated.SYNTHETIC, *training_sets.BENCHMARKS)
}
