"""Pretrained weights from the Hugging Face Hub."""

from pathlib import Path

import huggingface_hub

from protrack_jax.errors import InputError


def download(repo: str, revision: str, filename: str = "model.safetensors") -> Path:
    """The cached file. `revision` is a commit, so a cached file needs no network at all."""
    try:
        return Path(huggingface_hub.hf_hub_download(repo, filename, revision=revision))
    except Exception as error:  # the hub client passes on its HTTP library's own exceptions
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(
            f"cannot download the weights {repo} ({cause}); connect to the network once, or get "
            f"https://huggingface.co/{repo}/resolve/{revision}/{filename} on another machine "
            "and pass it with --checkpoint"
        ) from error
