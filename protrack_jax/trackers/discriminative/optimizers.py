"""The online filter, and the two ways to fit it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.models.discriminative.classifier import FILTER_SIDE, Objective
from protrack_jax.models.layers import einsum, linear


def correlate(samples: jax.Array, kernel: jax.Array) -> jax.Array:
    """[..., n, n, channels] under a [4, 4, channels] kernel gives [..., n + 1, n + 1] scores.

    Cell (i, j) stands for the crop's point (16 j, 16 i). One product for all 16 taps reads the
    samples once; a convolution with one output channel is many times slower.
    """
    cells = samples.shape[-2]
    taps = linear(samples, kernel.reshape(FILTER_SIDE**2, -1))
    taps = taps.reshape(*samples.shape[:-1], FILTER_SIDE, FILTER_SIDE)
    # [cell, tap, score]: the score that each tap adds to. As a product, it also transposes well.
    lands = np.arange(cells)[:, None] + FILTER_SIDE // 2 - np.arange(FILTER_SIDE)
    adds = jnp.asarray(lands[..., None] == np.arange(cells + 1))
    return einsum("...yXa,yaY->...YX", einsum("...yxab,xbX->...yXa", taps, adds), adds)


def steepest_descent(
    kernel: jax.Array,
    samples: jax.Array,
    weights: jax.Array,
    objective: Objective,
    steps: jax.Array | int,
) -> jax.Array:
    """Follow the gradient, each time as far as the curvature along it suggests.

    The least-squares objectives are piecewise quadratic, so for them this is Gauss–Newton's step.
    """
    slope_at = jax.grad(lambda scores: (weights * objective.misfit(scores)).sum())
    to_kernel = jax.linear_transpose(lambda kernel: correlate(samples, kernel), kernel)

    def step(_: int, point: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        kernel, scores = point
        slope, bend = jax.linearize(slope_at, scores)
        gradient = to_kernel(slope)[0] + objective.decay * kernel
        change, norm = correlate(samples, gradient), (gradient**2).sum()
        curvature = jnp.maximum((change * bend(change)).sum(), 0)
        curvature += (objective.decay + objective.damping) * norm
        length = objective.step_length * norm / jnp.maximum(curvature, 1e-8)
        return kernel - length * gradient, scores - length * change

    return jax.lax.fori_loop(0, steps, step, (kernel, correlate(samples, kernel)))[0]


def gauss_newton[T](point: T, residuals: Callable[[T], jax.Array], decay: Any, steps: Any) -> T:
    """Linearise once, and take `steps` of conjugate gradient.

    The loss is the squared residuals plus each part's squared norm times its `decay`.
    """
    errors, forward = jax.linearize(residuals, point)
    backward = jax.linear_transpose(forward, point)

    def gradient(errors: jax.Array, point: T) -> T:
        return jax.tree.map(lambda g, d, x: g + d * x, backward(errors)[0], decay, point)

    change, _ = jax.scipy.sparse.linalg.cg(
        lambda direction: gradient(forward(direction), direction),
        gradient(errors, point),
        tol=0,
        maxiter=steps,
        M=lambda residual: jax.tree.map(jnp.divide, residual, decay),
    )
    return jax.tree.map(jnp.subtract, point, change)
