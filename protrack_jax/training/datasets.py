"""The datasets that `--data` names."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.built import Built
from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.generated import SYNTHETIC, Recipe
from protrack_jax.errors import InputError

GENERATED = {"sequences": 80, "frames": 60}  # of each modality, where synthetic is not built


def open_dataset(
    text: str, data_dir: Path | None, seed: int = 0, excluded: Collection[str] = ()
) -> Split:
    """`text` is NAME[:SPLIT][=FOLDER]: a dataset built in `data_dir`, or its download."""
    match = re.fullmatch(r"(\w+)(?::(\w+))?(?:=(.+))?", text)
    if match is None or match[1].lower() not in BENCHMARKS:
        raise InputError(
            f"--data {text} is not NAME[:SPLIT][=FOLDER] with one of {', '.join(BENCHMARKS)}"
        )
    name, part, folder = match[1].lower(), match[2], match[3]
    dataset = BENCHMARKS[name]
    if part is None and "train" not in dataset.splits and name != "clips":
        raise InputError(
            f"{dataset.title} has only a test split; to train on it all the same, write {name}:test"
        )
    part = part or ("train" if "train" in dataset.splits else "test")
    if folder:
        split = dataset.open(Path(folder).expanduser(), part)
    elif data_dir:
        split = Built.load(data_dir, dataset).open(part)
    elif dataset is SYNTHETIC:
        split = Recipe(seed, **GENERATED).open(part)
    else:
        raise InputError(f"say where {dataset.title} is, with --data_dir or --data {name}=FOLDER")
    kept = split.only(set(split.sequences) - set(excluded))
    if not kept.sequences:
        raise InputError(f"no sequence of {dataset.title} is left to train on; exclude fewer")
    return kept


def describe(split: Split) -> dict[str, Any]:
    """What a resumed run must find unchanged. The data may have moved."""
    return {
        "name": split.benchmark.name,
        "split": split.name,
        "sequences": len(split.sequences),
        "names_sha256": hashlib.sha256("\n".join(split.sequences).encode()).hexdigest(),
        **({"generated": dict(split.settings)} if split.settings else {}),
    }
