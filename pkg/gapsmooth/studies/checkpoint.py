"""Finished replicates on disk: a header, then one JSON line for each method on each replicate."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import SEEK_END, PathLike
from pathlib import Path
from typing import IO, Any

from gapsmooth.errors import DataError
from gapsmooth.studies.trial import Record

FORMAT, VERSION = "gapsmooth study", 1
LONGEST_HEADER = 4096
FIELDS = {"scenario": str, "method": str, "replicate": int, "seconds": float, "rows": list}

Key = tuple[str, str, int]


def key_of(record: Record) -> Key:
    return record["scenario"], record["method"], record["replicate"]


class Checkpoint:
    """A file that is only ever appended to. A line cut short by a kill is not JSON, and is done again."""

    def __init__(self, path: str | PathLike[str], seed: int) -> None:
        self.path = Path(path).expanduser()
        header = _line({"format": FORMAT, "version": VERSION, "random_state": seed})
        with _opened(self.path, "a+b") as file:
            file.seek(0)
            if header.startswith(first := file.readline(LONGEST_HEADER)):
                file.write(header[len(first) :])
            file.seek(-1, SEEK_END)
            self._separator = b"" if file.read() == b"\n" else b"\n"
        saved_seed, self.records = read_checkpoint(self.path)
        if saved_seed != seed:
            raise DataError(
                f"{self.path} holds a study with the seed {saved_seed!r}, not {seed}. "
                "Use that seed, or another file."
            )

    def append(self, records: list[Record]) -> None:
        with _opened(self.path, "ab") as file:
            file.write(self._separator + b"".join(map(_line, records)))
        self._separator = b""


def read_checkpoint(path: str | PathLike[str]) -> tuple[int, dict[Key, Record]]:
    """The seed, and every whole record."""
    records: dict[Key, Record] = {}
    with _opened(Path(path).expanduser(), "rb") as file:
        header = _parsed(file.readline(LONGEST_HEADER))
        if header.get("format") != FORMAT:
            raise DataError(f"{path} is not a study checkpoint. Name another file.")
        if header.get("version") != VERSION:
            raise DataError(
                f"{path} has checkpoint format {header.get('version')!r}, and this version of gapsmooth "
                f"reads format {VERSION}. Use the version that wrote it, or another file."
            )
        if not isinstance(header.get("random_state"), int):
            raise DataError(f"{path} is damaged: its first line has no seed. Name another file.")
        for record in map(_parsed, file):
            if all(isinstance(record.get(name), kind) for name, kind in FIELDS.items()):
                records.setdefault(key_of(record), record)
    return header["random_state"], records


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[IO[bytes]]:
    try:
        with path.open(mode) as file:
            yield file
    except OSError as error:
        action = "read" if mode == "rb" else "keep"
        raise DataError(f"Cannot {action} the checkpoint {path}: {error.strerror}.") from error


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def _parsed(line: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(entry := json.loads(line), dict):
            return entry
    return {}
