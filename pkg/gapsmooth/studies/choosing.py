"""Scenarios and methods chosen by name or pattern."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from gapsmooth.errors import DataError

Choice = TypeVar("Choice")


def chosen(what: str, offered: Mapping[str, Choice], patterns: str | Iterable[str]) -> dict[str, Choice]:
    found: dict[str, Choice] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = {name: value for name, value in offered.items() if fnmatchcase(name, str(pattern))}
        if not matches:
            raise DataError(f"This study has no {what} {pattern!r}. It has {', '.join(offered)}.")
        found |= matches
    return found
