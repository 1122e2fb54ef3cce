"""The STARK models: everything about one that its weights fix. Importing this needs no JAX."""

import dataclasses
from typing import Literal

from protrack_jax.errors import InputError, require_range

STRIDE = 16  # crop pixels a token


@dataclasses.dataclass(frozen=True)
class Design:
    """A crop's side is `factor` times the box's, and is resized to `size` pixels."""

    backbone: Literal["resnet18", "resnet50", "resnet101", "deit"] = "resnet50"
    temporal: bool = True  # has the dynamic template, and the score head that gates it
    template_size: int = 128
    template_factor: float = 2.0
    search_size: int = 320
    search_factor: float = 5.0
    width: int = 256
    heads: int = 8
    feedforward: int = 2048
    encoder_layers: int = 6
    decoder_layers: int = 6

    def __post_init__(self) -> None:
        for name in (
            "template_factor",
            "search_factor",
            "heads",
            "encoder_layers",
            "decoder_layers",
        ):
            require_range(name, getattr(self, name), 1, 64)
        for name, unit in {
            "template_size": STRIDE,
            "search_size": STRIDE,
            "width": 8 * self.heads,
            "feedforward": 1,
        }.items():
            value = getattr(self, name)
            require_range(name, value, unit, 16384)
            if value % unit:
                raise InputError(f"{name} is {value}; give a multiple of {unit}")


DESIGNS = {
    "stark_s50": Design(temporal=False),
    "stark_st50": Design(),
    "stark_st101": Design(backbone="resnet101"),
    "stark_deit": Design(backbone="deit"),
    "stark_refiner": Design(template_size=256, search_size=256, search_factor=2.0),
    "stark_small": Design(
        backbone="resnet18",
        template_size=64,
        search_size=128,
        search_factor=4.0,
        width=64,
        heads=4,
        feedforward=256,
        encoder_layers=2,
        decoder_layers=1,
    ),
}
