"""The four operations on rows of estimates: which rows meet, the derivatives, and the degrees of freedom."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError


class Operation(NamedTuple):
    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    slopes: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / np.where(b != 0, b, np.nan)


OPERATIONS = {
    "+": Operation(np.add, lambda a, b: (np.ones_like(a), np.ones_like(b))),
    "-": Operation(np.subtract, lambda a, b: (np.ones_like(a), -np.ones_like(b))),
    "*": Operation(np.multiply, lambda a, b: (b, a)),
    "/": Operation(_divide, lambda a, b: (_divide(np.ones_like(a), b), _divide(-a, b**2))),
}


def matched_rows(left: pd.Index, right: pd.Index, sign: str) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """The result's labels, and each side's row for each. A single row meets every row of the other side."""
    if left.equals(right):
        return left, np.arange(len(left)), np.arange(len(left))
    if len(left) == len(right) == 1:
        return pd.Index([f"{left[0]} {sign} {right[0]}"]), np.zeros(1, np.intp), np.zeros(1, np.intp)
    if len(left) < len(right) or left.nlevels < right.nlevels:
        return right, _rows_for(right, left), np.arange(len(right))
    return left, np.arange(len(left)), _rows_for(left, right)


def _rows_for(index: pd.Index, other: pd.Index) -> np.ndarray:
    """Rows are matched by label, on the levels that `other` has: by region, say, to by region and sex."""
    if len(other) == 1 and not set(other.names) & set(index.names) - {None}:
        return np.zeros(len(index), np.intp)
    keys = index
    if None not in other.names and set(other.names) <= set(index.names):
        levels = [index.get_level_values(index.names.index(name)) for name in other.names]
        keys = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    rows = other.get_indexer(keys) if other.is_unique and keys.nlevels == other.nlevels else np.array([-1])
    if (rows < 0).any() or len(np.unique(rows)) < len(other):
        raise DataError(
            f"The rows {listing(index)} do not match {listing(other)}. Use the same by=, or pick rows with "
            "select()."
        )
    return rows


def read_constants(given: Any, index: pd.Index) -> np.ndarray:
    """One number, or one for each row. A Series is matched by label."""
    if isinstance(given, pd.Series) and not given.index.equals(index):
        given = given.take(_rows_for(index, given.index))
    constants = np.asarray(given)
    if (
        constants.dtype.kind not in "iuf"
        or constants.shape not in ((), (len(index),))
        or not np.isfinite(constants).all()
    ):
        raise DataError(
            f"Arithmetic on an estimate takes another estimate, a finite number, or one for each of its "
            f"{len(index)} rows."
        )
    return np.full(len(index), constants, dtype=float)


def welch_df(matrix: sparse.csr_array, se: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row's combination: Welch and Satterthwaite's degrees of freedom, at most the largest among
    those it uses, and the variance it would have if they were independent.
    """
    entries = matrix.tocoo()
    count, used_df = matrix.shape[0], np.where(df > 0, df, np.nan)[entries.col]
    parts = (entries.data * se[entries.col]) ** 2
    apart, spread = (np.bincount(entries.row, values, count) for values in (parts, parts**2 / used_df))
    largest = np.zeros(count)
    np.fmax.at(largest, entries.row, used_df)
    return np.minimum(
        np.divide(apart**2, spread, out=np.full(count, np.inf), where=spread != 0), largest
    ), apart


def recovered_margins(
    matrix: sparse.csr_array, below: np.ndarray, above: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each combination may lie below and above its estimate, from how far its rows may.

    This is Newcombe's rule for a difference of proportions, which holds where one of them has no case.
    """
    added, taken = matrix.maximum(0) ** 2, matrix.minimum(0) ** 2
    return np.sqrt(added @ below**2 + taken @ above**2), np.sqrt(added @ above**2 + taken @ below**2)
