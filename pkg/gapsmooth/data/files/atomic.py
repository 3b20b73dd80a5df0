"""Writing a file in a safe place, and whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gapsmooth.errors import DataError

FilePath = str | os.PathLike[str]


def check_destination(path: FilePath, *inputs: FilePath | None) -> None:
    """Refuse a path that cannot be written, or that is an input file under any name."""
    with writing_to(path) as target:
        if target.exists() and not target.is_file():
            raise OSError("it is not an ordinary file. Give the name of a file")
        if not target.parent.is_dir():
            raise OSError(f"the folder {target.parent} does not exist. Create it first")
        for original in (Path(each).expanduser() for each in inputs if each):
            if target.exists() and original.exists() and target.samefile(original):
                raise OSError("it is an input file. Choose another name")
        if not all(os.access(each, os.W_OK) for each in (target, target.parent) if each.exists()):
            raise OSError("it or its folder is read-only. Choose another place")


@contextmanager
def atomic_path(path: FilePath) -> Iterator[Path]:
    """A scratch path of the same name, which replaces `path` if the block ends without an exception."""
    with writing_to(path) as target, TemporaryDirectory(prefix=".gapsmooth-", dir=target.parent) as folder:
        scratch = Path(folder) / Path(path).name
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


@contextmanager
def writing_to(path: FilePath) -> Iterator[Path]:
    """Where `path` leads. An OSError in the block is reported as a failure to write it."""
    try:
        yield Path(os.path.realpath(Path(path).expanduser()))
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error
