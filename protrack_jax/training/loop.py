"""The training loop: data-parallel over the devices of one host, and resumable."""

import contextlib
import dataclasses
import math
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from protrack_jax.benchmarks.description import Split
from protrack_jax.errors import InputError
from protrack_jax.io.out_folder import OutFolder
from protrack_jax.models.stark.design import Design
from protrack_jax.models.stark.network import parameter_shapes
from protrack_jax.training import datasets
from protrack_jax.training.first_weights import first_weights
from protrack_jax.training.folder import TrainingFolder
from protrack_jax.training.samples import Sampler
from protrack_jax.training.settings import Settings
from protrack_jax.training.stages import Stage, TrainState, plan_stages
from protrack_jax.weights import state_dict
from protrack_jax.weights.stark import read_stark

_step = jax.jit(Stage.step, static_argnums=0, donate_argnums=1)


@dataclasses.dataclass(frozen=True)
class TrainingPlan:
    """Everything that decides the trained weights."""

    model: str
    design: Design
    settings: Settings
    data: list[Split]
    seed: int = 0
    backbone: Path | None = None  # ImageNet weights, in place of the hub's
    init: Path | None = None  # a whole STARK to start from

    @property
    def steps(self) -> int:
        return plan_stages(self.design, self.settings)[-1].steps.stop

    def describe(self) -> dict[str, Any]:
        start = self.init or self.backbone
        return {
            "model": self.model,
            "steps": self.steps,
            "seed": self.seed,
            "start": start and start.resolve().name,
            "design": dataclasses.asdict(self.design),
            "settings": dataclasses.asdict(self.settings),
            "data": [datasets.describe(split) for split in self.data],
        }


def train(plan: TrainingPlan, out: Path, save_every: int = 500, until: int | None = None) -> int:
    """Train from where `out` left off, to the end or to step `until`. Returns the step reached."""
    devices = jax.local_devices()
    if plan.settings.batch_size % len(devices):
        raise InputError(
            f"batch_size is {plan.settings.batch_size}; "
            f"give a multiple of the number of devices, {len(devices)}"
        )
    with OutFolder(out) as guarded:
        return _train(plan, TrainingFolder(guarded, plan.describe()), devices, save_every, until)


def _train(
    plan: TrainingPlan, folder: TrainingFolder, devices: list, save_every: int, until: int | None
) -> int:
    end = plan.steps if until is None else min(until, plan.steps)
    if folder.step >= end:
        return folder.step
    mesh = Mesh(np.array(devices), "batch")
    whole, shared_out = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), ("batch",)))
    sampler = Sampler(plan.data, plan.design, plan.settings)
    params = jax.device_put(_blank(plan.design) if folder.step else _starting_weights(plan), whole)

    with folder, tqdm(total=plan.steps, initial=folder.step, unit="step", mininterval=1) as bar:
        if folder.step:
            params = folder.restore("params", params)
        for stage in plan_stages(plan.design, plan.settings):
            steps = range(folder.step, min(stage.steps.stop, end))
            if not steps:
                continue
            state = jax.device_put(jax.jit(stage.start)(params), whole)
            if steps.start > stage.steps.start:
                state = TrainState(params, folder.restore("optimizer", state.optimizer))
            batches = sampler.batches(plan.seed, steps, stage.negatives, os.cpu_count() or 1)
            with contextlib.closing(batches):
                for step, batch in enumerate(batches, steps.start + 1):
                    key = jax.random.fold_in(jax.random.key(plan.seed), step)
                    state, figures = _step(stage, state, jax.device_put(batch, shared_out), key)
                    _report(folder, bar, stage, step, *map(float, figures))
                    if step % save_every == 0 or step == steps.stop:
                        folder.save(step, state)
            params = state.params
    return folder.step


def _report(
    folder: TrainingFolder, bar: tqdm, stage: Stage, step: int, loss: float, figure: float
) -> None:
    if not math.isfinite(loss):
        raise InputError(
            f"the loss is {loss} at step {step}; train into another --out with a lower "
            "learning_rate, or with precision=float32"
        )
    folder.log(step, stage.name, loss, figure)
    name = "overlap" if stage.name == "box" else "accuracy"
    bar.set_postfix_str(f"{stage.name} loss {loss:.3f}, {name} {figure:.2f}", refresh=False)
    bar.update()


def _starting_weights(plan: TrainingPlan) -> dict[str, Any]:
    if plan.init is None:
        return first_weights(plan.design, plan.seed, plan.backbone)
    _, params = read_stark(plan.model, plan.init)
    expected = parameter_shapes(plan.design)
    state_dict.check_keys(state_dict.to_state_dict(params), expected, plan.init, "this design")
    return params


def _blank(design: Design) -> dict[str, Any]:
    return jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), parameter_shapes(design))
