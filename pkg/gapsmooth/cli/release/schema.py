"""The tables of a TOML file as dataclasses, with every key and type checked."""

import dataclasses
import difflib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from gapsmooth.errors import DataError

Section = TypeVar("Section")

_WORDS = {str: "text in quotes", Path: "a file's name in quotes", int: "a whole number", float: "a number"}


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say which part of the plan an error is about."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place}: {error}") from error.__cause__


def build(kind: type[Section], table: dict[str, Any], folder: Path) -> Section:
    """Files are named from `folder`. One value will do for a list of one."""
    hints = get_type_hints(kind)
    for key in table:
        if key not in hints:
            close = difflib.get_close_matches(key, hints, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(hints)}."
            raise DataError(f"There is no key {key!r}. {hint}")
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise DataError(f"The key {field.name!r} is missing. Add it.")
    values = {}
    for key, value in table.items():
        with within(key):
            values[key] = _typed(hints[key], value, folder)
    return kind(**values)


def _typed(hint: Any, value: Any, folder: Path) -> Any:
    origin, arguments = get_origin(hint), [each for each in get_args(hint) if each is not NoneType]
    literals = arguments if origin is Literal else ()
    if origin in (Union, UnionType):
        if len(arguments) == 1:
            return _typed(arguments[0], value, folder)
        for argument in arguments:
            with suppress(DataError):
                return _typed(argument, value, folder)
    elif origin is list:
        typed = []
        for number, each in enumerate(value if isinstance(value, list) else [value], 1):
            with within(f"entry {number}"):
                typed.append(_typed(arguments[0], each, folder))
        return typed
    elif origin is dict and isinstance(value, dict):
        typed_values = {}
        for key, each in value.items():
            with within(key):
                typed_values[key] = _typed(arguments[1], each, folder)
        return typed_values
    elif isinstance(hint, type) and dataclasses.is_dataclass(hint) and isinstance(value, dict):
        return build(hint, value, folder)
    elif hint is Path and isinstance(value, str):
        return folder / Path(value).expanduser()
    elif type(value) is hint or (hint, type(value)) == (float, int) or value in literals:
        return value
    raise DataError(f"{value!r} should be {_in_words(hint)}.")


def _in_words(hint: Any) -> str:
    if get_origin(hint) in (Union, UnionType):
        return " or ".join(dict.fromkeys(_in_words(each) for each in get_args(hint) if each is not NoneType))
    if get_origin(hint) is Literal:
        return f"one of {', '.join(map(repr, get_args(hint)))}"
    if get_origin(hint) is list:
        return "a list"
    return "true or false" if hint is bool else _WORDS.get(hint, "a table of keys and values")
