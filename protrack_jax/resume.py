"""The saved carry, from which a killed run continues to the same boxes."""

import functools
import importlib.metadata
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.frame import Frame
from protrack_jax.io.atomic import writing
from protrack_jax.runner import Tracked
from protrack_jax.tracker import State

FORMAT_VERSION = 1


class Saved(NamedTuple):
    state: State
    frames: int  # that the state has seen, the first included
    last_frame: int  # the fingerprint of the last of them


class Carries:
    """One run's saved states; the newest whole one is kept. Short runs never import orbax."""

    def __init__(self, folder: Path, first: Frame, every_s: float) -> None:
        self._folder, self._first, self._every_s = folder.resolve(), first, every_s

    def restore(self, like: State) -> Saved:
        import orbax.checkpoint as ocp

        leaves, structure = jax.tree.flatten(like)
        try:
            facts = self._manager.restore(
                None, args=ocp.args.Composite(facts=ocp.args.JsonRestore())
            )
            facts = facts["facts"]
            if facts["identity"] == self._identity(like):
                args = ocp.args.Composite(state=ocp.args.StandardRestore(_by_number(leaves)))
                stored = self._manager.restore(None, args=args)["state"]
                restored = [stored.get(str(i), x) for i, x in enumerate(leaves)]
                state = jax.tree.unflatten(structure, restored)
                return Saved(state, facts["frames"], facts["last_frame"])
        except Exception as error:  # orbax passes on its storage libraries' own exceptions
            raise self.refusal("is damaged") from error
        raise self.refusal("comes from another first frame or another version of protrack")

    def refusal(self, fault: str) -> InputError:
        return InputError(
            f"cannot resume: the state in {self._folder} {fault}; add --overwrite to start again"
        )

    def saving(
        self, scanned: Iterable[tuple[State, Tracked]], frames: int, expected: int | None
    ) -> Iterator[Tracked]:
        """Pass on the chunks that follow the first `frames`, and save after one now and then.

        A save comes once the caller asks for more, when it has written the rows up to there.
        """
        last_time, last_frames = time.monotonic(), frames
        for state, chunk in scanned:
            yield chunk
            frames += len(chunk.frames)
            elapsed = time.monotonic() - last_time
            left = expected - frames if expected and frames <= expected else np.inf
            # A run about to end has little to lose.
            if min(elapsed, elapsed * left / (frames - last_frames)) > self._every_s:
                self._save(state, frames, chunk.frames[-1])
                last_time, last_frames = time.monotonic(), frames

    def _save(self, state: State, frames: int, last: Frame) -> None:
        import orbax.checkpoint as ocp

        facts = {
            "identity": self._identity(state),
            "frames": frames,
            "last_frame": fingerprint(last),
        }
        leaves = ocp.args.StandardSave(_by_number(jax.tree.leaves(state)))
        items = ocp.args.Composite(state=leaves, facts=ocp.args.JsonSave(facts))
        with writing(self._folder, ValueError):
            self._manager.save(frames, args=items)

    @functools.cached_property
    def _manager(self) -> Any:
        import orbax.checkpoint as ocp

        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        return ocp.CheckpointManager(self._folder, options=options)

    def _identity(self, state: State) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "version": importlib.metadata.version("protrack-jax"),
            "first_frame": fingerprint(self._first),
            "arrays": [f"{leaf.dtype}{leaf.shape}" for leaf in jax.tree.leaves(state)],
        }


def fingerprint(frame: Frame) -> int:
    return zlib.crc32(b"".join(pixels.tobytes() for pixels in jax.tree.leaves(frame.pixels)))


def _by_number(leaves: list[jax.Array]) -> dict[str, np.ndarray]:
    """Orbax refuses empty arrays, and host arrays restore on any device."""
    return {str(index): np.asarray(leaf) for index, leaf in enumerate(leaves) if leaf.size}
