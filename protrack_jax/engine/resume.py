"""The saved carry, from which a killed run continues to the same boxes."""

import functools
import logging
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from protrack_jax.core import Frame
from protrack_jax.core.tracker import BOXES_VERSION, State
from protrack_jax.engine.run import Tracked
from protrack_jax.io.atomic import uninterrupted, writing
from protrack_jax.io.frames import Moment, content_digest

FORMAT_VERSION = 1


class Saved(NamedTuple):
    state: State
    frames: int  # that the state has seen, the first included
    last_frame: int  # the fingerprint of the last of them
    history: str | None = None  # of all after the first, where it was recorded


class Carries:
    """One run's saved states; the newest whole one is kept. Short runs never import orbax."""

    def __init__(self, folder: Path, first: Frame, every_s: float) -> None:
        self._folder, self._first, self._every_s = folder.resolve(), first, every_s
        self._digests: dict[int, str] = {}  # of the frames that are read but not yet counted
        self._frames, self._history = 1, ""

    def watching(self, moments: Iterable[Moment]) -> Iterator[Moment]:
        """The moments after the first, each of which leaves its digest when it is read."""

        def fetch(index: int, moment: Moment) -> Mapping[str, Any]:
            stored = moment.fetch()
            self._digests[index] = content_digest(stored.values())
            return stored

        for index, moment in enumerate(moments, 1):
            yield moment._replace(fetch=functools.partial(fetch, index, moment))

    def count(self, frames: int) -> None:
        """Add the next frames that were read to the history."""
        for index in range(self._frames, self._frames + frames):
            self._history = content_digest([(self._history + self._digests.pop(index)).encode()])
        self._frames += frames

    def fits(self, saved: Saved, last: Frame) -> bool:
        """Whether the frames that were counted are those that the state has seen."""
        same = self._frames == saved.frames and saved.history in (None, self._history)
        return same and fingerprint(last) == saved.last_frame

    def restore(self, like: State) -> Saved | None:
        if not any(path.name.isdigit() for path in self._folder.glob("*")):
            return None
        import orbax.checkpoint as ocp

        leaves, structure = jax.tree.flatten(like)
        try:
            wanted = ocp.args.Composite(facts=ocp.args.JsonRestore())
            facts = self._manager.restore(None, args=wanted)["facts"]
            if facts.pop("identity") == self._identity(like):
                wanted = ocp.args.Composite(state=ocp.args.StandardRestore(_by_number(leaves)))
                stored = self._manager.restore(None, args=wanted)["state"]
                restored = [stored.get(str(i), x) for i, x in enumerate(leaves)]
                return Saved(jax.tree.unflatten(structure, restored), **facts)
            fault = "comes from another first frame or another version of protrack"
        except Exception:  # orbax passes on its storage libraries' own exceptions
            fault = "is damaged"
        logging.getLogger(__name__).warning(
            "The state in %s %s; starting again.", self._folder, fault
        )
        vars(self).pop("_manager", None)  # it remembers the steps that are about to be deleted
        return None

    def saving(self, chunks: Iterable[Tracked], expected: int | None) -> Iterator[Tracked]:
        """Pass on the chunks, and save after one now and then.

        A save comes once the caller asks for more, when it has written the rows up to there.
        """
        last_time, last_frames = time.monotonic(), self._frames
        for chunk in chunks:
            yield chunk
            self.count(len(chunk.frames))
            frames, elapsed = self._frames, time.monotonic() - last_time
            left = expected - frames if expected and frames <= expected else np.inf
            # A run about to end has little to lose.
            due = min(elapsed, elapsed * left / (frames - last_frames)) > self._every_s
            if due and chunk.state is not None:
                with uninterrupted():
                    self._save(chunk.state, chunk.frames[-1])
                last_time, last_frames = time.monotonic(), frames

    def _save(self, state: State, last: Frame) -> None:
        import orbax.checkpoint as ocp

        facts = Saved(None, self._frames, fingerprint(last), self._history)._asdict()
        del facts["state"]
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(_by_number(jax.tree.leaves(state))),
            facts=ocp.args.JsonSave(facts | {"identity": self._identity(state)}),
        )
        with writing(self._folder, ValueError):
            self._manager.save(self._frames, args=items)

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
            "version": BOXES_VERSION,
            "first_frame": fingerprint(self._first),
            "arrays": [f"{leaf.dtype}{leaf.shape}" for leaf in jax.tree.leaves(state)],
        }


def fingerprint(frame: Frame) -> int:
    return zlib.crc32(b"".join(pixels.tobytes() for pixels in jax.tree.leaves(frame.pixels)))


def _by_number(leaves: list[jax.Array]) -> dict[str, np.ndarray]:
    """Orbax refuses empty arrays, and host arrays restore on any device."""
    return {str(index): np.asarray(leaf) for index, leaf in enumerate(leaves) if leaf.size}
