"""Detection limits: cells such as `<0.05` among the numbers of a column.

A limit stays in its cell, as text. It therefore follows its row through any sorting, merging or saving, and
arithmetic on the column fails until the limits have been imputed.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gapsmooth.data.columns import MOST_CODES

LIMIT_SIGN = r"^[<>≤≥]=?\s*"


class Limits(NamedTuple):
    """What is known of each row's value: it lies between `low` and `high`, which may be infinite."""

    low: np.ndarray
    high: np.ndarray

    @property
    def censored(self) -> np.ndarray:
        return np.isfinite(self.low) | np.isfinite(self.high)


def read_limits(series: pd.Series) -> tuple[pd.Series, Limits] | None:
    """The column's numbers, missing at each limit, and the limits; None unless it holds just these two."""
    if isinstance(series.dtype, pd.CategoricalDtype) or series.dtype.kind not in "OU":
        return None
    text = series.astype("string").str.strip().replace("", None)
    signed = text.str.match(LIMIT_SIGN, na=False).to_numpy(dtype=bool)
    if not signed.any():
        return None
    bare = series.astype(object).mask(signed, text.str.replace(LIMIT_SIGN, "", regex=True).astype(object))
    values = pd.to_numeric(bare, errors="coerce").to_numpy(dtype=float, na_value=np.nan, copy=True)
    if (np.isnan(values) & text.notna()).any():
        return None
    if pd.api.types.infer_dtype(series) == "string" and not are_measurements(values[~signed]):
        return None
    below = text.str.match("[<≤]", na=False).to_numpy(dtype=bool)
    limits = Limits(np.where(signed & ~below, values, -np.inf), np.where(below, values, np.inf))
    values[signed] = np.nan
    return pd.Series(values, series.index, name=series.name), limits


def are_measurements(numbers: np.ndarray) -> bool:
    """Beside a few small whole numbers, as in 1, 2, ">2", a sign names a band and not a limit."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return len(distinct) > MOST_CODES or not np.isin(distinct, np.arange(100)).all()


def split_limits(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[Hashable, Limits]]:
    """The table with its detection limits made gaps, and the limits of each column that has some."""
    frame, limits = frame.copy(deep=False), {}
    for position, (label, series) in enumerate(frame.items()):
        if found := read_limits(series):
            frame.isetitem(position, found[0])
            limits[label] = found[1]
    return frame, limits
