"""A release's folder, which appears whole or not at all, and its record of what it holds."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gapsmooth.data.files.atomic import writing_to

RECORD = "release.json"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if not path.is_dir() and path != folder / RECORD)
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}


@contextmanager
def new_folder(path: Path, inputs: Sequence[Path], replace: bool) -> Iterator[Path]:
    """An empty folder, which takes the place of `path` if the block ends without an exception."""
    with writing_to(path) as target:
        _check_place(target, inputs, replace)
        beside = next(parent for parent in target.parents if parent.exists())
        with tempfile.TemporaryDirectory(prefix=".gapsmooth-", dir=beside) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            if target.exists():
                new.chmod(target.stat().st_mode)
            yield new
            _check_place(target, inputs, replace)  # Minutes may have passed.
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                if target.exists():
                    target.rename(old)
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)


def _check_place(target: Path, inputs: Sequence[Path], replace: bool) -> None:
    """Only a release's own files, as it wrote them, are ever replaced."""
    if not target.exists():
        return
    if not target.is_dir():
        raise OSError("it is a file. Name a new folder")
    for used in (Path.cwd(), *inputs):
        if used.expanduser().resolve().is_relative_to(target):
            raise OSError(f"it holds {used}, which is in use. Name a new folder")
    if not any(target.iterdir()):
        return
    recorded = None
    with suppress(OSError, ValueError, KeyError, TypeError):
        recorded = dict(json.loads((target / RECORD).read_text(encoding="utf-8"))["files"])
    if recorded is None:
        raise OSError("it is not empty, and not a release. Name a new folder")
    if not replace:
        raise OSError("it holds an earlier release. Name a new folder, or give --replace")
    if others := [name for name, found in checksums(target).items() if recorded.get(name) != found]:
        raise OSError(f"{others[0]} was added or changed since. Move it elsewhere")
