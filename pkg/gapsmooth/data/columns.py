"""What kind of variable a column is, and its values as floats."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from gapsmooth.data.frames import listing, name_rows, refuse_rows, without_arrow
from gapsmooth.data.limits import check_limit
from gapsmooth.data.measurements import measurements
from gapsmooth.errors import DataError

Kind = Literal["numeric", "ordered", "unordered"]

# A question has at most this many coded answers. More distinct values make a measurement.
MOST_CODES = 10
# A pattern in a table is taken as real if chance gives it more rarely than this. Thousands are looked at.
COINCIDENCE = 1e-5
# Doubles hold every whole number of up to 15 digits.
_NAME_IN_DIGITS = re.compile(r"0[0-9]+|0[xX][0-9a-fA-F]+|[0-9]{16,}")
_OPEN_LEVEL = re.compile(r"[<>≤≥]|\d+[ +–-]")
_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_TYPES = {"date", "datetime", "datetime64"}


@dataclass(frozen=True)
class Column:
    """A variable. A category's value is its position in `levels`; a missing value is NaN."""

    name: Hashable
    kind: Kind = "numeric"
    levels: tuple[Any, ...] = ()

    @property
    def is_categorical(self) -> bool:
        return self.kind != "numeric"

    def encode(self, series: pd.Series) -> np.ndarray:
        """New values of this variable as floats. A level not in `levels` becomes missing."""
        if not self.is_categorical:
            return numeric_values(series, measured=True)
        codes, uniques = pd.factorize(series)
        return self.recode(codes, list(uniques))

    def recode(self, codes: np.ndarray, levels: Any) -> np.ndarray:
        """Positions in other `levels` (negative or NaN where missing) as positions in this column's."""
        position = {level: code for code, level in enumerate(self.levels)}
        table = np.array([position.get(level, np.nan) for level in levels] + [np.nan], dtype=float)
        return table[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def read_column(series: pd.Series) -> tuple[Column, np.ndarray]:
    """Describe a column and encode it.

    Numbers, booleans and dates (in days) are numeric, and so is text that spells them or amounts with a
    unit. Categoricals and other text are categories; unordered ones keep the levels that occur.
    """
    series = without_arrow(series)
    if (values := numbers_if_numeric(series)) is not None:
        return Column(series.name), values
    ordered = False
    if isinstance(series.dtype, pd.CategoricalDtype):
        ordered = bool(series.dtype.ordered)
        categories = series.array if ordered else series.array.remove_unused_categories()
        codes, levels = categories.codes, categories.categories
    else:
        codes, levels = _text_levels(series)
    check_limit("levels", len(levels), f"Column {series.name!r}", "Group its levels, or leave it out.")
    column = Column(series.name, "ordered" if ordered else "unordered", tuple(levels))
    return column, np.where(codes < 0, np.nan, codes.astype(float))


def numbers_if_numeric(series: pd.Series) -> np.ndarray | None:
    """The values of a numeric column, as `read_column` gives them; None for a category."""
    series = without_arrow(series)
    is_declared = isinstance(series.dtype, pd.CategoricalDtype)
    if not is_declared and (values := _typed_numbers(series)) is not None:
        return _finite(series, values)
    codes, levels = _text_levels(series)
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    mostly_distinct = is_mostly_distinct(len(levels), counts.sum())
    if is_declared and not mostly_distinct:
        return None
    texts, numbers = [str(level) for level in levels], _spelled_numbers(levels)
    if len(levels) > MOST_CODES and np.isnan(numbers).any():
        measured = measurements(series.name, pd.Series(texts, dtype=object), mostly_distinct)
        # With a stray text, a column that can serve as a category stays one.
        if measured is not None and (mostly_distinct or not np.isnan(measured).any()):
            return _by_level(series, codes, np.where(np.isnan(numbers), measured, numbers))
    if not is_declared and is_numeric_text(texts, counts, numbers):
        return _by_level(series, codes, numbers)
    return None


def is_mostly_distinct(n_levels: int, n_cells: int) -> bool:
    """Whether the average level has under two rows, so that nothing can be learnt about it."""
    return n_levels > max(n_cells / 2, MOST_CODES)


def is_numeric_text(levels: Sequence[str], counts: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether text is meant to hold numbers, though some of its cells may be stray words.

    `levels` are the distinct texts, `counts` their frequencies, and `numbers` their values, NaN for words.
    """
    if any(map(_NAME_IN_DIGITS.fullmatch, levels)) and not any("." in text or "," in text for text in levels):
        return False  # Postcodes such as 01234, and long serial numbers.
    is_word = np.isnan(numbers)
    if not is_word.any():
        return True
    values, words = numbers[~is_word], np.flatnonzero(is_word).tolist()
    if len(values) > MOST_CODES:
        return bool(len(values) > len(words) or counts[~is_word].sum() > counts[is_word].sum())
    # A few small codes beside "4 or more", or beside words that recur, are categories.
    are_answers = all(counts[word] > 1 or _OPEN_LEVEL.match(levels[word]) for word in words)
    return len(values) > len(words) and not (are_answers and np.isin(values, np.arange(100)).all())


def numeric_values(series: pd.Series, *, measured: bool = False) -> np.ndarray:
    """A column that must hold numbers, as finite floats with NaN where missing.

    With `measured`, they may be written as dates or with a unit.
    """
    values = _typed_numbers(series)
    if values is not None:
        return _finite(series, values)
    codes, levels = _text_levels(series)
    numbers = _spelled_numbers(levels)
    if measured and np.isnan(numbers).any():
        found = measurements(series.name, pd.Series([str(level) for level in levels], dtype=object), True)
        numbers = numbers if found is None else np.where(np.isnan(numbers), found, numbers)
    return _by_level(series, codes, numbers)


def _by_level(series: pd.Series, codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each cell's number, given those of the distinct texts."""
    values = np.append(numbers, np.nan)[codes]
    stray = np.isnan(values) & (codes >= 0)
    if stray.any():
        words = series[stray].unique()
        remedy = "Correct the cells, or declare the text a missing code."
        if all(re.match("[<>≤≥]", str(word)) for word in words):
            remedy = "These are limits of detection: impute them with gapsmooth.multiple_impute."
        raise DataError(
            f"Column {series.name!r} should hold numbers but has {listing(words, 3)} "
            f"in {name_rows(series, stray)}. {remedy}"
        )
    return _finite(series, values)


def since_1970(dates: pd.Series, unit: Literal["D", "s"]) -> np.ndarray:
    """Days or seconds. Nanoseconds would not reach 9999-12-31, which registers use for "no end"."""
    moments = pd.to_datetime(without_arrow(dates), utc=True).dt.as_unit("us").dt.tz_localize(None).to_numpy()
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, unit)


def _finite(series: pd.Series, values: np.ndarray) -> np.ndarray:
    refuse_rows(series, np.isinf(values), "is infinite", "Correct the values or make them missing.")
    return values


def _typed_numbers(series: pd.Series) -> np.ndarray | None:
    """The values of a column whose type is a number, a date or a duration; otherwise None."""
    if types.is_complex_dtype(series.dtype):
        raise DataError(f"Column {series.name!r} holds complex numbers. Use real ones.")
    if types.is_numeric_dtype(series.dtype) or types.is_bool_dtype(series.dtype):
        return series.to_numpy(dtype=float, na_value=np.nan)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    content = types.infer_dtype(series, skipna=True)
    if content in _NUMBER_TYPES:
        return series.astype(object).where(series.notna(), np.nan).to_numpy(dtype=float)
    if content in _DATE_TYPES:
        return since_1970(series, "D")
    if content in {"timedelta", "timedelta64"}:
        return (pd.to_timedelta(series.astype(object)) / pd.Timedelta(days=1)).to_numpy(dtype=float)
    return None


def _text_levels(series: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Codes and sorted levels. Blank text is missing."""
    try:
        codes, uniques = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise DataError(
            f"Column {series.name!r} holds lists or other objects. Use numbers or text, or leave it out."
        ) from None
    found = list(uniques)
    kept = sorted((i for i, level in enumerate(found) if str(level).strip()), key=lambda i: str(found[i]))
    table = np.full(len(found) + 1, -1)
    table[kept] = np.arange(len(kept))
    return table[codes], [found[i] for i in kept]


def _spelled_numbers(levels: list[Any]) -> np.ndarray:
    return pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").to_numpy(dtype=float)
