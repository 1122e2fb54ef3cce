"""How each model is trained. The defaults are the official recipe. Importing this needs no JAX."""

import dataclasses
from typing import Literal

from protrack_jax.errors import InputError, require_range


@dataclasses.dataclass(frozen=True)
class Settings:
    batch_size: int = 128  # over all devices
    box_steps: int = 234_375  # 500 epochs of 60,000 samples
    score_steps: int = 23_437
    learning_rate: float = 1e-4  # a tenth of it in the last fifth of each stage
    backbone_rate: float = 1e-5  # 0 freezes the backbone
    warmup_steps: int = 0
    weight_decay: float = 1e-4
    max_gradient_norm: float = 0.1
    dropout: float = 0.1
    center_jitter: float = 4.5  # the range of the search crop's centre, in box sides
    scale_jitter: float = 0.5  # the standard deviation of its log width and log height
    max_gap: int = 200  # frames from the search frame to the nearest template
    early_negatives: float = 0.0  # above 0, the first stage learns the score too, from this share
    own_negatives: float = 0.0  # the share of negatives that are cut as a lost tracker would
    centered_bottleneck: bool = False  # updates leave its response to a constant input alone
    lam: float = 0.0  # above 0, the frames are prompted with their auxiliary modalities
    precision: Literal["auto", "bfloat16", "float32"] = "auto"  # of products, never of updates

    def __post_init__(self) -> None:
        for names, low, high in (
            ("batch_size max_gap", 1, 10**6),
            ("box_steps score_steps warmup_steps", 0, 10**9),
            ("learning_rate", 1e-12, 1),
            ("backbone_rate weight_decay own_negatives lam", 0, 1),
            ("max_gradient_norm", 1e-12, float("inf")),
            ("dropout early_negatives", 0, 0.9),
            ("center_jitter", 0, 64),
            ("scale_jitter", 0, 2),
        ):
            for name in names.split():
                require_range(name, getattr(self, name), low, high)
        if not self.box_steps + self.score_steps:
            raise InputError("box_steps and score_steps are both 0; give one of them steps")


SETTINGS = {
    "stark_s50": Settings(score_steps=0),
    "stark_st50": Settings(),
    "stark_st101": Settings(),
    "stark_deit": Settings(),
    "stark_refiner": Settings(score_steps=0, center_jitter=0.25, scale_jitter=0.25),
    "stark_small": Settings(
        batch_size=16,
        box_steps=1200,
        score_steps=150,
        learning_rate=1e-3,
        backbone_rate=0.0,
        warmup_steps=50,
        dropout=0.0,
        early_negatives=0.4,  # without them, its score head stays at chance
        own_negatives=0.8,
        centered_bottleneck=True,
        center_jitter=2.0,
        scale_jitter=0.25,
    ),
}
