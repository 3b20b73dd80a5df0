"""What every reader returns."""

import importlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.errors import DataError


@dataclass
class Changes:
    """What completing a table did: filled cells by column, indexed by row position, and new columns."""

    filled: dict[Hashable, pd.Series]
    added: pd.DataFrame


@dataclass
class Variable:
    """A column as Stata, SPSS and SAS store it: codes, with labels and declared missing values."""

    stored: pd.Series
    label: str | None = None
    value_labels: dict[Any, str] = field(default_factory=dict)
    # SPSS declares ranges of values missing; Stata and SAS put letters among the numbers.
    missing_ranges: list[dict[str, Any]] = field(default_factory=list)
    missing_letters: list[str] = field(default_factory=list)
    display_format: str | None = None
    measure: str = "unknown"
    storage: str | None = None
    # Dates and durations are counts of a unit of time, from an origin.
    clock: tuple[pd.Timestamp | pd.Timedelta, str] | None = None
    code_of_level: dict[str, Any] = field(default_factory=dict)


@dataclass
class Source:
    """A file's table, and what is needed to write it again.

    `patch` writes a copy of the file itself with some changes; `variables` describes labelled data.
    """

    frame: pd.DataFrame
    patch: Callable[[Path, Changes], None] | None = None
    variables: dict[Hashable, Variable] = field(default_factory=dict)
    title: str = ""
    notes: list[str] = field(default_factory=list)


def with_filled(series: pd.Series, values: pd.Series) -> pd.Series:
    """The column with `values` at their row positions."""
    filled = series.astype(object)
    filled.iloc[values.index] = values.to_numpy(dtype=object)
    return filled.where(filled.notna(), np.nan).infer_objects()


def is_whole(series: pd.Series) -> bool:
    """Whether floats hold only whole numbers, as integers with gaps do."""
    values = series.dropna()
    return series.dtype.kind == "f" and bool(((values.abs() < 2**53) & (values == values.round())).all())


def library(name: str) -> ModuleType:
    """A library of the `files` extra."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise DataError(f"This file format needs {name}: pip install 'gapsmooth[files]'.") from error


@contextmanager
def readable_as(kind: str, remedy: str = "") -> Iterator[None]:
    """Report a library's failure on a damaged file, whatever exception it chose for that."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(
            f"It cannot be read as {kind} ({error}). Is it whole, and in that format? {remedy}".strip()
        ) from error
