"""The package's exception, and the one way in which it warns."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("gapsmooth", "contextlib"):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, GapsmoothWarning, stacklevel=depth)


@contextmanager
def collect_cautions(table: object = None) -> Iterator[list[str]]:
    """A list that gains each distinct caution given in this thread until the block ends.

    It starts with those that `table` carries from its file. Blocks may be nested, and this may
    decorate a function, which then asks for `cautions_so_far`.
    """
    found: list[str] = []
    token = _collecting.set((*_collecting.get(), found))
    try:
        for message in getattr(table, "attrs", {}).get(CAUTIONS, ()):
            _record(message)
        yield found
    finally:
        _collecting.reset(token)


def cautions_so_far(table: object = None) -> list[str]:
    """Those that `table` carries, then those of the innermost `collect_cautions`."""
    recorded = next(reversed(_collecting.get()), [])
    return list(dict.fromkeys([*getattr(table, "attrs", {}).get(CAUTIONS, ()), *recorded]))


def _record(message: str) -> None:
    for found in _collecting.get():
        if message not in found:
            found.append(message)
