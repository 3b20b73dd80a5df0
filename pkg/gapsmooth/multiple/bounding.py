"""Declared bounds and detection limits, as bounds on each cell."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column
from gapsmooth.data.frames import refuse_rows
from gapsmooth.errors import DataError
from gapsmooth.multiple.preparing import Prepared
from gapsmooth.multiple.rules import names_a_column
from gapsmooth.multiple.table import Bounds


def cell_bounds(
    prepared: Prepared, columns: Sequence[Column], values: np.ndarray, holes: np.ndarray, asked: np.ndarray
) -> dict[int, Bounds]:
    """By position, for the variables that have any. The matrices are rows by variables.

    A row that may not have been `asked` is allowed to have no room between its bounds.
    """
    position = {column.name: j for j, column in enumerate(columns)}
    found: dict[int, _Ends] = {}

    def ends_of(j: int) -> _Ends:
        if columns[j].is_categorical:
            raise DataError(f"Column {columns[j].name!r} holds categories, but bounds need numbers or dates.")
        return found.setdefault(j, _Ends(len(values)))

    for label, limits in prepared.limits.items():
        if label in position:
            ends = ends_of(position[label])
            ends.low, ends.high, ends.censored = limits.low, limits.high, limits.censored
            if not (values[:, position[label]] < 0).any() and (limits.high > 0).all():
                ends.narrow(0.0, upper=False)
    for label, pair in prepared.rules.bounds.items():
        j, ends = position[label], ends_of(position[label])
        for bound, upper in zip(pair, (False, True), strict=True):
            if bound is None:
                continue
            other = position[bound] if names_a_column(bound) else None
            limit = _number(bound, label) if other is None else values[:, other]
            ends.narrow(limit, upper, other)
            beyond = values[:, j] > limit if upper else values[:, j] < limit
            if beyond.sum() > np.count_nonzero(~np.isnan(values[:, j] + limit)) / 2:
                ends.censored = ends.censored | (holes[:, j] & ~np.isnan(limit))
            elif other is not None:
                # An onset that is at most the age makes the age at least the onset.
                ends_of(other).narrow(values[:, j], not upper, j)
    for j, ends in found.items():
        series, remedy = prepared.working[columns[j].name], "Correct the cells, or widen the bounds."
        refuse_rows(
            series, (holes & asked)[:, j] & (ends.low > ends.high), "has no room between its bounds", remedy
        )
    return {
        j: Bounds(e.low, e.high, e.censored, tuple(e.floors), tuple(e.ceilings)) for j, e in found.items()
    }


class _Ends:
    def __init__(self, n_rows: int) -> None:
        self.low, self.high = np.full(n_rows, -np.inf), np.full(n_rows, np.inf)
        self.censored = np.zeros(n_rows, dtype=bool)
        self.floors: list[int] = []
        self.ceilings: list[int] = []

    def narrow(self, limit: np.ndarray | float, upper: bool, variable: int | None = None) -> None:
        if upper:
            self.high = np.fmin(self.high, limit)
        else:
            self.low = np.fmax(self.low, limit)
        if variable is not None:
            (self.ceilings if upper else self.floors).append(variable)


def _number(bound: Hashable, label: Hashable) -> float:
    if isinstance(bound, float) and not np.isfinite(bound):
        return bound
    return float(Column(label).encode(pd.Series([bound], name=f"bounds of {label}"))[0])
