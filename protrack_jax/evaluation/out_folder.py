"""The folder that one run writes, and that a later run with the same settings resumes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from protrack_jax.errors import InputError
from protrack_jax.evaluation import reports
from protrack_jax.io.atomic import write_atomically

FORMAT_VERSION = 1
_MAX_NAME_BYTES = 200  # of a file system's 255, so that a tracker's name and suffixes fit too
PARTIAL_SCORES = "scores.partial.json"


class Record(NamedTuple):
    """Written after a sequence's result files: without it, they count for nothing."""

    stamp: str = ""  # of the settings and of the sequence's data
    files: Mapping[str, str] = {}  # each file's hash, by its path under the run's folder
    frames: int = 0
    seconds: float = 0


def digest(value: Any) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()


class OutFolder:
    def __init__(
        self,
        path: Path,
        results_name: str,
        settings: Mapping[str, Any],
        facts: Mapping[str, Any],
        overwrite: bool = False,
    ) -> None:
        """`settings` decide the results, and `facts` only describe them."""
        self.path, self.results = path, path / "results" / results_name
        self.settings = json.loads(json.dumps({"format_version": FORMAT_VERSION, **settings}))
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give a folder as --out")
        if conflict := self._conflict():
            if not overwrite:
                raise InputError(
                    f"{path} holds {conflict}; choose another --out, or add --overwrite"
                )
            self.clear_scores()
            for record in self._record_paths():
                self.forget(record.stem)
        reports.write_json(path / "settings.json", {**facts, **self.settings})

    def record(self, name: str) -> Record | None:
        try:
            return Record(**json.loads(self._record_path(name).read_bytes()))
        except (OSError, TypeError, ValueError):
            return None

    def has(self, name: str, data_stamp: str) -> bool:
        """Whether the sequence's result is whole, and came from these settings and this data."""
        record = self.record(name)
        if record is None or record.stamp != digest([self.settings, data_stamp]):
            return False
        paths = {self.path / file: hashed for file, hashed in record.files.items()}
        return all(p.is_file() and digest(p.read_bytes()) == hashed for p, hashed in paths.items())

    def save(
        self, name: str, data_stamp: str, files: dict[str, bytes], frames: int, seconds: float
    ) -> None:
        record_path, hashes = self._record_path(name), {}
        for file, data in files.items():
            write_atomically(self.results / file, data)
            hashes[(self.results / file).relative_to(self.path).as_posix()] = digest(data)
        record = Record(digest([self.settings, data_stamp]), hashes, frames, seconds)
        reports.write_json(record_path, record._asdict())

    def fail(self, name: str, error: str) -> None:
        """An earlier result stays, and counts again once the input is as it was."""
        write_atomically(
            self._record_path(name).with_suffix(".error"), error.encode(errors="replace")
        )

    def error(self, name: str) -> str | None:
        path = self._record_path(name).with_suffix(".error")
        return path.read_text(encoding="utf-8") if path.is_file() else None

    def clear_error(self, name: str) -> None:
        self._record_path(name).with_suffix(".error").unlink(missing_ok=True)

    def forget(self, name: str) -> None:
        record = self.record(name)
        for file in reversed(list(record.files)) if record else ():
            if (self.path / file).resolve().is_relative_to((self.path / "results").resolve()):
                (self.path / file).unlink(missing_ok=True)
        self._record_path(name).unlink(missing_ok=True)

    def clear_scores(self) -> None:
        for name in (*reports.FILES, PARTIAL_SCORES):
            (self.path / name).unlink(missing_ok=True)

    def _record_path(self, name: str) -> Path:
        """A name from a list or an index is text, and may be anything."""
        safe = name if is_plain(name) else digest(name)
        return self.path / "progress" / f"{safe}.json"

    def _record_paths(self) -> list[Path]:
        return sorted((self.path / "progress").glob("*.json"))

    def _conflict(self) -> str | None:
        # Another host may begin meanwhile; it writes its settings first, so look at them last.
        used = [p for p in (self.results, *(self.path / n for n in reports.FILES)) if p.exists()]
        try:
            earlier = dict(json.loads((self.path / "settings.json").read_bytes()))
            earlier["format_version"]
        except FileNotFoundError:
            return f"{used[0].relative_to(self.path)} from another program" if used else None
        except (KeyError, TypeError, ValueError):
            return "a settings.json from another program"
        changed = [key for key, value in self.settings.items() if earlier.get(key) != value]
        if changed and self._record_paths():
            return f"results made with other settings ({', '.join(changed)})"
        return None


def is_plain(name: str) -> bool:
    """Whether a name can only mean a file inside the folder that it is joined to."""
    fits = len(name.encode(errors="replace")) <= _MAX_NAME_BYTES
    return fits and Path(name).name == name and name not in ("", "..") and "\0" not in name
