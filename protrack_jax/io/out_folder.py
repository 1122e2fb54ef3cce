"""The one guard of an output folder.

It admits one command at a time, and replaces or deletes only files that we wrote, unchanged since,
and never a source. What we wrote stands in a ledger in `.protrack/`, entered before the file.
"""

import contextlib
import hashlib
import itertools
import json
import logging
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from protrack_jax.errors import InputError
from protrack_jax.io.atomic import write_atomically, writing

HIDDEN = ".protrack"
UNSEALED = ""  # in place of a digest: the file is ours, but whether it was edited is not known
Standing = Literal["absent", "unchanged", "unsealed", "edited", "foreign", "source"]


class OutFolder:
    """Use it in a `with` block, which holds the lock. Names are relative, with `/`."""

    def __init__(
        self, path: Path, overwrite: bool | None = None, sources: Iterable[Any] = (), host: int = 0
    ) -> None:
        """`overwrite` is None for a command without that flag. Each host has its own lock."""
        if re.match(r"[a-z][a-z0-9+.-]+:[/\\]", str(path), re.IGNORECASE):
            raise InputError(
                f"{str(path).partition(':')[0]}:// is not a local folder; give one, or the "
                "place where that storage is mounted"
            )
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give a folder to write to")
        self.path, self.overwrite, self._host = path, overwrite, host
        self._sources = [source for source in sources if source and os.path.exists(source)]  # noqa: PTH110
        self._ledger: dict[str, set[str]] = {}
        self._unwritten: list[tuple[str, str]] = []

    def __enter__(self) -> Self:
        import filelock

        self._lock = filelock.FileLock(self.path / HIDDEN / f"lock-{self._host}", timeout=0)
        self._created = [place for place in (self.path, *self.path.parents) if not place.exists()]
        with writing(self.path):
            (self.path / HIDDEN).mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise InputError(
                    f"another command is writing to {self.path}; wait, or choose another folder"
                ) from None
        for ledger in (self.path / HIDDEN).glob("written-*"):
            for line in ledger.read_bytes().splitlines():
                with contextlib.suppress(TypeError, ValueError):  # a kill may tear a line
                    self._note(*json.loads(line))
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            for draft in (self.path / HIDDEN).glob(self.draft("*").name):
                draft.unlink()
            if [path.name for path in (self.path / HIDDEN).iterdir()] == [f"lock-{self._host}"]:
                shutil.rmtree(self.path / HIDDEN)  # a refused command leaves no trace
                for folder in self._created:
                    folder.rmdir()
        self._lock.release()

    def draft(self, name: str) -> Path:
        """A place for a file that is still growing, until `move_in`."""
        return self.path / HIDDEN / f"draft-{self._host}-{name}"

    def inherit(self, summary: str, files: Iterable[str] | Mapping[str, str] = ()) -> None:
        """Take over a folder without a ledger, whose `summary` the caller knows for its own.

        `files` are those that may stand beside it, with their digests if it has them.
        """
        if summary not in self._ledger:
            known = files if isinstance(files, Mapping) else dict.fromkeys(files, UNSEALED)
            for name, digest in {**known, summary: _digest(self.path / summary)}.items():
                if name not in self._ledger and (self.path / name).exists():
                    self._note(name, digest)
                    self._unwritten.append((name, digest))

    def standing(self, name: str) -> Standing:
        path, known = self.path / name, self._ledger.get(name)
        if not os.path.lexists(path):
            return "absent"
        if path.exists() and any(map(path.samefile, self._sources)):
            return "source"
        if known is None or path.is_symlink():
            return "foreign"
        if UNSEALED in known:
            return "unsealed"
        return "unchanged" if _digest(path) in known else "edited"

    def check(self, *names: str, refuse_edits: bool = True) -> None:
        """Refuse now what should not be replaced later."""
        for name in names:
            standing, path = self.standing(name), self.path / name
            if standing == "source":
                raise InputError(f"{path} is an input of this command; choose another --out")
            if standing == "foreign":
                raise InputError(
                    f"{path} is from another program; move it, or choose another --out"
                )
            if standing == "edited" and refuse_edits and not self.overwrite:
                flag = "" if self.overwrite is None else ", or add --overwrite, which keeps a copy"
                raise InputError(f"{path} has been edited; move it, or choose another --out{flag}")

    def write(self, name: str, content: bytes | str) -> None:
        """A file in the way that may have been edited is kept under another name."""
        data = content.encode() if isinstance(content, str) else content
        self._make_room(name, hashlib.sha256(data).hexdigest())
        write_atomically(self.path / name, data)

    def write_all(self, files: Mapping[str, bytes | str]) -> None:
        """All of them, or none if one is refused."""
        self.check(*files)
        for name, content in files.items():
            self.write(name, content)

    def move_in(self, name: str) -> None:
        self._make_room(name, _digest(self.draft(name)))
        self.draft(name).replace(self.path / name)

    def remove(self, name: str) -> None:
        """Whatever is not ours stays."""
        if (standing := self.standing(name)) == "unchanged":
            (self.path / name).unlink()
        elif standing == "unsealed":
            self._set_aside(name)

    def unseal(self, name: str) -> None:
        """Before a file or folder of ours is changed in place."""
        self._enter(name, UNSEALED)

    def seal(self, name: str) -> None:
        """Vouch for a file as it is now."""
        self._enter(name, _digest(self.path / name))

    def _make_room(self, name: str, digest: str) -> None:
        is_free = self.standing(name) in ("absent", "unchanged")
        if not is_free and _digest(self.path / name) != digest:
            self.check(name, refuse_edits=False)
            self._set_aside(name)
        if digest not in self._ledger.get(name, ()):
            self._enter(name, digest)

    def _set_aside(self, name: str) -> None:
        places = (self.path / f"{name}.bak{number or ''}" for number in itertools.count())
        kept = (self.path / name).rename(next(p for p in places if not os.path.lexists(p)))
        logging.getLogger(__name__).warning("The earlier %s is kept as %s.", name, kept)

    def _note(self, name: str, digest: str) -> None:
        # Earlier digests stay, as a kill may come between an entry and its file.
        earlier = self._ledger.get(name, set()) - {UNSEALED} if digest else set()
        self._ledger[name] = earlier | {digest}

    def _enter(self, name: str, digest: str) -> None:
        lines = "".join(f"\n{json.dumps(entry)}" for entry in [*self._unwritten, (name, digest)])
        ledger = self.path / HIDDEN / f"written-{self._host}"
        with writing(self.path / name), ledger.open("a", encoding="ascii") as file:
            file.write(lines)
        self._note(name, digest)
        self._unwritten = []


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2) + "\n"


def read_json(path: Path) -> dict[str, Any]:
    """Empty unless the file holds an object."""
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError, TypeError, ValueError:
        return {}


def _digest(path: Path) -> str:
    if not path.is_file():
        return "no file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
