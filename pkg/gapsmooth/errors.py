"""The package's exception, and the one way in which it warns."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

# The key in `DataFrame.attrs` under which a table carries the cautions from reading its file.
CAUTIONS = "gapsmooth.cautions"

_collecting: ContextVar[tuple[list[str], ...]] = ContextVar("collecting", default=())


class DataError(ValueError):
    """Input the user can mend. The message names the column, the cause and the remedy."""


class GapsmoothWarning(UserWarning):
    """Base class of every warning that gapsmooth issues."""


def caution(message: str) -> None:
    """Warn at the user's own line, and record the message for every result that is being made."""
    _record(message)
    frame, depth = inspect.currentframe(), 1
    while frame and Path(__file__).parent in Path(frame.f_code.co_filename).parents:
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, GapsmoothWarning, stacklevel=depth)


@contextmanager
def collect_cautions(table: object = None) -> Iterator[list[str]]:
    """A list that gains each distinct caution given in this thread until the block ends.

    It starts with those that `table` carries from its file. Blocks may be nested.
    """
    found: list[str] = []
    token = _collecting.set((*_collecting.get(), found))
    try:
        for message in getattr(table, "attrs", {}).get(CAUTIONS, ()):
            _record(message)
        yield found
    finally:
        _collecting.reset(token)


def cautions_so_far() -> list[str]:
    """What the outermost `collect_cautions` holds, such as all the cautions of a command."""
    return list(next(iter(_collecting.get()), ()))


def _record(message: str) -> None:
    for found in _collecting.get():
        if message not in found:
            found.append(message)
