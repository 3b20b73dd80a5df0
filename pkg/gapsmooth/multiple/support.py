"""The values that a column takes, and how a draw becomes one of its cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pandas.api import types

MOST_DECIMALS = 6


@dataclass(frozen=True)
class Support:
    """The sorted distinct observed `values`, their `counts`, and a cell of the frame that holds each."""

    values: np.ndarray
    counts: np.ndarray
    cells: pd.Series

    @classmethod
    def of(cls, values: np.ndarray, series: pd.Series | None = None) -> Self:
        rows = np.flatnonzero(~np.isnan(values))
        distinct, first, counts = np.unique(values[rows], return_index=True, return_counts=True)
        cells = pd.Series(distinct) if series is None else series.iloc[rows[first]].reset_index(drop=True)
        return cls(distinct, counts, cells)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def decimals(self) -> int | None:
        """To how many decimals the values were rounded, if they were."""
        for decimals in range(MOST_DECIMALS + 1):
            error = np.abs(self.values - self.values.round(decimals))
            if (error <= 1e-14 * np.abs(self.values)).all():
                return decimals
        return None

    @property
    def step(self) -> float:
        return 0.0 if self.decimals is None else 10.0**-self.decimals

    @cached_property
    def ends(self) -> tuple[float, float]:
        """Where draws stop: at an end on which values pile up, and short of a change of sign."""
        low, high = self.values[0], self.values[-1]
        if len(self) == 1:
            return low, high
        floor = low if self.counts[0] > 2 * self.counts[1] else low / 2 if low >= 0 else -np.inf
        ceiling = high if self.counts[-1] > 2 * self.counts[-2] else high / 2 if high <= 0 else np.inf
        return floor, ceiling

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The position of the observed value nearest to each."""
        return np.searchsorted(self.values[1:] / 2 + self.values[:-1] / 2, values)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        return values if self.decimals is None else values.round(self.decimals)

    def decode(self, values: np.ndarray) -> pd.Series:
        """Cells in the column's own dtype, where that can hold them. NaN is a gap."""
        nearest = self.nearest(values)
        cells = self.cells.iloc[nearest].reset_index(drop=True)
        excess = np.nan_to_num(values - self.values[nearest])
        if excess.any():
            cells = _moved(cells, values, excess)
        return cells.mask(np.isnan(values)) if np.isnan(values).any() else cells


def _moved(cells: pd.Series, values: np.ndarray, excess: np.ndarray) -> pd.Series:
    """The cells of `values`, which lie `excess` above the observed `cells`."""
    if types.is_numeric_dtype(cells.dtype) and not types.is_bool_dtype(cells.dtype):
        if types.is_integer_dtype(cells.dtype):
            fits = np.abs(values) <= np.iinfo(getattr(cells.dtype, "numpy_dtype", cells.dtype)).max
            return pd.Series(values).astype(cells.dtype if (fits & (values % 1 == 0)).all() else "Float64")
        return pd.Series(values).astype(cells.dtype)
    if types.infer_dtype(cells) in ("date", "datetime", "datetime64", "timedelta", "timedelta64"):
        days = pd.to_timedelta(excess, "D").round("s").to_pytimedelta()
        return pd.Series([cell + shift for cell, shift in zip(cells, days, strict=True)], dtype=cells.dtype)
    return cells.astype(object).mask(excess != 0, pd.Series(values, dtype=object))
