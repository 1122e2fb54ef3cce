"""The folder that one run writes, and that a later run with the same settings resumes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from protrack_jax.errors import InputError
from protrack_jax.evaluation import reports
from protrack_jax.io.out_folder import OutFolder, as_json, read_json

FORMAT_VERSION = 1
_MAX_NAME_BYTES = 200  # of a file system's 255, so that a tracker's name and suffixes fit too
SETTINGS, PARTIAL_SCORES = "settings.json", "scores.partial.json"
_SCORES = (*reports.FILES, PARTIAL_SCORES)


class Record(NamedTuple):
    """Written after a sequence's result files: without it, they count for nothing."""

    stamp: str  # of the settings and of the sequence's data
    files: Mapping[str, str]  # each file's hash, by its path under the run's folder
    frames: int
    seconds: float


def digest(value: Any) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()


class ResultsFolder:
    def __init__(
        self, out: OutFolder, results_name: str, settings: Mapping, facts: Mapping, leads: bool
    ) -> None:
        """`settings` decide the results, and `facts` only describe them. One host `leads`."""
        self.out, self.results = out, out.path / "results" / results_name
        self.settings = json.loads(json.dumps({"format_version": FORMAT_VERSION, **settings}))
        earlier = read_json(out.path / SETTINGS)
        if {"format_version", "benchmark", "split"} <= earlier.keys():
            out.inherit(SETTINGS, _SCORES)
        records = [path.stem for path in sorted(out.path.glob("progress/*.json"))]
        for name in records:
            if record := self.record(name):
                out.inherit(self._entry(name), record.files)
        changed = [key for key, value in self.settings.items() if earlier.get(key) != value]
        if leads:
            out.check(SETTINGS, refuse_edits=False)
            out.check(*_SCORES)
        if changed and earlier and records:
            if not out.overwrite:
                raise InputError(
                    f"{out.path} holds results made with other settings ({', '.join(changed)}); "
                    "choose another --out, or add --overwrite"
                )
            self.clear_scores()
            for name in records:
                self._forget(name)
        if leads:
            out.write(SETTINGS, as_json({**facts, **self.settings}))

    def record(self, name: str) -> Record | None:
        stored = read_json(self.out.path / self._entry(name))
        return Record(**stored) if stored.keys() == set(Record._fields) else None

    def has(self, name: str, data_stamp: str) -> bool:
        """Whether the sequence's result is whole, and came from these settings and this data."""
        record = self.record(name)
        if record is None or record.stamp != digest([self.settings, data_stamp]):
            return False
        return all(self._holds(file, hashed) for file, hashed in record.files.items())

    def save(
        self, name: str, data_stamp: str, files: dict[str, bytes], frames: int, seconds: float
    ) -> None:
        under = self.results.relative_to(self.out.path).as_posix()
        files = {f"{under}/{file}": data for file, data in files.items()}
        hashes = {file: digest(data) for file, data in files.items()}
        self.out.check(*files, refuse_edits=False)
        if not all(self._holds(file, hashed) for file, hashed in hashes.items()):
            self.clear_scores()
        for file, data in files.items():
            self.out.write(file, data)
        record = Record(digest([self.settings, data_stamp]), hashes, frames, seconds)
        self.out.write(self._entry(name), as_json(record._asdict()))

    def set_error(self, name: str, error: str | None) -> None:
        """An earlier result stays, and counts again once the input is as it was."""
        if (self.out.path / (entry := self._entry(name, ".error"))).is_file():
            self.out.inherit(entry)
            self.out.remove(entry)
        if error:
            self.out.write(entry, error.encode(errors="replace"))

    def error(self, name: str) -> str | None:
        path = self.out.path / self._entry(name, ".error")
        return path.read_text(encoding="utf-8") if path.is_file() else None

    def clear_scores(self) -> None:
        for name in _SCORES:
            self.out.remove(name)

    def _holds(self, file: str, hashed: str) -> bool:
        return (path := self.out.path / file).is_file() and digest(path.read_bytes()) == hashed

    def _forget(self, name: str) -> None:
        record, results = self.record(name), (self.out.path / "results").resolve()
        for file in reversed(list(record.files)) if record else ():
            if (self.out.path / file).resolve().is_relative_to(results):
                self.out.remove(file)
        self.out.remove(self._entry(name))

    def _entry(self, name: str, suffix: str = ".json") -> str:
        """A name from a list or an index is text, and may be anything."""
        return f"progress/{name if is_plain(name) else digest(name)}{suffix}"


def is_plain(name: str) -> bool:
    """Whether a name can only mean a file inside the folder that it is joined to."""
    fits = len(name.encode(errors="replace")) <= _MAX_NAME_BYTES
    return fits and Path(name).name == name and name not in ("", "..") and "\0" not in name
