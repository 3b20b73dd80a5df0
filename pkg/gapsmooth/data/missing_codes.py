"""Codes such as 99999 that stand for a missing answer. They are never guessed: a call stops and asks.

What the user declares rides on the table's `attrs`, and so reaches every entry point.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.code_signs import suspected_codes
from gapsmooth.data.frames import as_frame, as_labels, get_column
from gapsmooth.errors import DataError

# The key in `attrs`. It holds lists rather than a mapping, so that a table with any labels can be saved.
REAL = "gapsmooth.real_codes"
ALL = "all"

Codes = Mapping[Hashable, Any] | Iterable[Any] | float | None


def declare_codes(table: Any, missing: Codes = None, real: Codes = None) -> pd.DataFrame:
    """Say which values of a table stand for a missing answer, and which only look as if they did.

    Parameters
    ----------
    table
        A data frame. It is not changed.
    missing, real
        A mapping from columns to their values, or a list of values for every column. "all" in place of a
        list vouches for every value.

    Returns
    -------
    A pandas frame with gaps for the missing codes. It remembers the real ones in its `attrs`.

    Examples
    --------
    >>> frame = gs.declare_codes(frame, missing={"trust": [8, 9]}, real={"age": [99]})
    """
    frame = as_frame(table).copy()
    for label, codes in _by_column(frame, missing):
        for position in np.flatnonzero([label is None or name == label for name in frame.columns]):
            frame.isetitem(position, without_codes(frame.iloc[:, position], codes))
    if vouched := [[label, [str(code) for code in codes]] for label, codes in _by_column(frame, real)]:
        frame.attrs[REAL] = [*frame.attrs.get(REAL, ()), *vouched]
    return frame


def _by_column(frame: pd.DataFrame, codes: Codes) -> list[tuple[Hashable, list[Any]]]:
    """The label None stands for every column."""
    given = codes if isinstance(codes, Mapping) else {} if codes is None else {None: codes}
    for label in given:
        if label is not None and label not in frame.columns:
            get_column(frame, label)
    return [(label, list(own) if isinstance(own, tuple) else as_labels(own)) for label, own in given.items()]


def refuse_undeclared_codes(series: pd.Series, values: np.ndarray) -> None:
    """Stop if a numeric column seems to hold missing codes. `values` are those of the rows that count."""
    refuse_codes_among([(series, values)])


def refuse_codes_among(columns: Iterable[tuple[pd.Series, np.ndarray]]) -> None:
    """The same for several columns, so that one message names them all."""
    found, places = {}, []
    for series, values in columns:
        if codes := _undeclared(series, values):
            found[series.name] = [f"{code:.7g}" if abs(code) < 1e4 else f"{code:.15g}" for code in codes]
            places.append(
                f"{series.name!r} has {', '.join(found[series.name])} in {np.isin(values, codes).sum():,} "
                f"of {np.count_nonzero(~np.isnan(values)):,} rows"
            )
    if found:
        mapping = "{" + ", ".join(f"{label!r}: [{', '.join(codes)}]" for label, codes in found.items()) + "}"
        label, spelled = next(iter(found.items()))
        raise DataError(
            f"Column {'; '.join(places)}. Such values are often codes for a missing answer. If they are, use "
            f"gapsmooth.declare_codes(frame, missing={mapping}), or read the file with missing_codes= "
            f"(--missing-code {label}={spelled[0]}). If they are real, use real= or real_codes= "
            "(--real-code) in the same way."
        )


def _undeclared(series: pd.Series, values: np.ndarray) -> list[float]:
    real = [
        code for label, codes in series.attrs.get(REAL, ()) if label in (None, series.name) for code in codes
    ]
    if ALL in real or series.dtype.kind in "bmM":
        return []
    suspects = suspected_codes(values)
    if not suspects or not real:
        return suspects
    vouched = pd.to_numeric(pd.Series(real), errors="coerce").to_numpy(dtype=float)
    return [code for code in suspects if not ((vouched == code) | (np.float32(vouched) == code)).any()]


def is_code(series: pd.Series, codes: Sequence[Any]) -> np.ndarray:
    """Which cells hold one of the codes. A number matches however it is spelled: 9, "9", "09", 9.0."""
    positions, levels = pd.factorize(
        series.map(str, na_action="ignore") if series.dtype == object else series
    )
    given = pd.Series(list(codes), dtype=object).astype(str)
    numbers = pd.to_numeric(given, errors="coerce").dropna()
    found = pd.Series(np.asarray(levels))
    if found.dtype.kind == "f":
        # A code such as 99.9 is stored inexactly in single precision.
        matches = found.isin(numbers.astype(found.dtype))
    elif found.dtype.kind in "iu":
        matches = found.isin(numbers)
    else:
        text = found.astype(str).str.strip()
        matches = text.isin(given) | pd.to_numeric(text, errors="coerce").isin(numbers)
    return np.append(matches.to_numpy(), False)[positions]


def without_codes(series: pd.Series, codes: Sequence[Any]) -> pd.Series:
    """The column with these codes made missing."""
    if not len(codes):
        return series
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.cat.categories
        return series.cat.remove_categories(levels[is_code(pd.Series(levels), codes)])
    coded = is_code(series, codes)
    if series.dtype.kind in "iu" and coded.any() and series.abs().max() > 2**53:
        series = series.convert_dtypes()
    return series.mask(coded)
