"""The official checkpoints: where each is published, finding it in a folder, and reading it."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from protrack_jax.errors import InputError
from protrack_jax.weights.state_dict import StateDict, check_finite, check_keys, read_state_dict

_DRIVE = "https://drive.google.com/"
_FILE = _DRIVE + "uc?id="
_STARK_ZOO = "https://github.com/researchmm/Stark/blob/main/MODEL_ZOO.md, under "
PUBLISHED = {  # each one's file name, and where to get it
    "stark_s50": ("STARKS_ep0500.pth.tar", _STARK_ZOO + "stark_s/baseline"),
    "stark_st50": ("STARKST_ep0050.pth.tar", _STARK_ZOO + "stark_st2/baseline"),
    "stark_st101": ("STARKST_ep0050.pth.tar", _STARK_ZOO + "stark_st2/baseline_R101"),
    "stark_deit": ("STARKST_ep0050.pth.tar", _FILE + "1VGQCaWnjh5sILKmH_H7Lyr4I-sel5lFx"),
    "stark_refiner": ("STARKST_ep0500.pth.tar", _FILE + "1cfSAQYJMi7gn_ZCQZMhVp3pfqsSVTBEK"),
    "transt": ("transt.pth", _DRIVE + "drive/folders/1GVQV1GoW-ttDJRRqaVAtLUtubtgLhWCE"),
    "atom": ("atom_default.pth", _FILE + "1VNyr-Ds0khjM0zaq6lU-xfY74-iWxBvU"),
    "dimp50": ("dimp50.pth", _FILE + "1qgachgqks2UGjKx-GdO1qylBDdB1f9KN"),
    "prdimp50": ("prdimp50.pth.tar", _FILE + "1zbQUVXKsGvBEOc-I1NuGU6yTMPth_aI5"),
    "super_dimp": ("super_dimp.pth.tar", _FILE + "1qDptswis2FxihLRYLVRGDvx6aUoAVVLv"),
    "super_dimp_simple": ("super_dimp_simple.pth.tar", _FILE + "1lzwdeX9HBefQwznMaX5AKAGda7tqeQtg"),
    "keep_track": ("keep_track.pth.tar", _FILE + "1JIhzF1yd1EFbVCKJMakqEjWngthySIS5"),
}
_SUFFIXES = (".safetensors", ".pth", ".pth.tar", "")  # the last is a folder from `protrack train`


class MissingCheckpoint(InputError):
    """Some weights were not given, as opposed to given and unfit."""

    def __init__(self, message: str, networks: list[str]) -> None:
        super().__init__(message)
        self.networks = networks


def where_to_get(network: str) -> str:
    if network not in PUBLISHED:
        return f"the --out of protrack train --model {network}"
    return "{}, from {}".format(*PUBLISHED[network])


def find_checkpoints(tracker: str, checkpoint: Path | None, *networks: str) -> list[Path]:
    """The file of each of a tracker's networks. A lone network's may be given without a folder."""
    if checkpoint is None:
        wanted = "; ".join(map(where_to_get, networks))
        kind = "a folder with " if len(networks) > 1 else ""
        raise MissingCheckpoint(f"{tracker} needs --checkpoint: {kind}{wanted}", list(networks))
    if not checkpoint.is_dir():
        if len(networks) > 1:
            raise InputError(
                f"{checkpoint} is not a folder; {tracker} has {len(networks)} networks, so give a "
                f"folder with {'; '.join(map(where_to_get, networks))}"
            )
        return [checkpoint]
    found = {network: find_in(checkpoint, network) for network in networks}
    if missing := [network for network, path in found.items() if path is None]:
        raise MissingCheckpoint(
            f"{checkpoint} has no weights for {', '.join(missing)}; put there "
            f"{'; '.join(map(where_to_get, missing))}. A file may also be named after its network, "
            f"as in {missing[0]}.safetensors",
            missing,
        )
    return [path for path in found.values() if path]


def find_in(folder: Path, network: str) -> Path | None:
    return next((folder / name for name in _names(network) if (folder / name).exists()), None)


def read_checkpoint(
    network: str, path: Path, expected: Mapping[str, Any], unused: str = "$"
) -> StateDict:
    """The tensors that the network uses, once they are known to fit it and to be finite.

    Args:
        expected: the shapes of its parameters, as `jax.eval_shape` of its `init` gives them.
        unused: a pattern that starts each key which the file may hold and the network ignores.
    """
    state_dict = read_state_dict(path)
    used = {key: value for key, value in state_dict.items() if not re.match(unused, key)}
    check_keys(state_dict, expected, path, network, state_dict.keys() - used.keys())
    check_finite(used, path)
    # Some models have the same keys, so that only the file's name can betray a mix-up.
    namesakes = [other for other in PUBLISHED if path.name in _names(other)]
    if namesakes and network not in namesakes:
        logging.getLogger(__name__).warning(
            "%s fits %s, but by its name it looks like the weights of %s; it runs as given",
            *(path, network, " or ".join(namesakes)),
        )
    return used


def _names(network: str) -> list[str]:
    """Its own name comes first, since three STARKs are published under one."""
    official = PUBLISHED.get(network, ())[:1]
    return [*(network + suffix for suffix in _SUFFIXES), *official]
