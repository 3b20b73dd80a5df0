"""Sets of functions of one column. Every function is 0 where the column is missing, unless it marks that."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from gapsmooth.data.levels import commonest_levels
from gapsmooth.runtime.compiling import compiled


class Margin(Protocol):
    @property
    def column(self) -> int: ...

    @property
    def size(self) -> int: ...

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """One row for each value, one column for each function."""


@dataclass(frozen=True)
class Slope:
    """The line (x - centre) / spread."""

    column: int
    centre: float = 0.0
    spread: float = 1.0
    size = 1

    @classmethod
    def standardised(cls, column: int, observed: np.ndarray) -> Self:
        low, width = observed.min(), np.ptp(observed) or 1.0
        unit = (observed - low) / width
        return cls(column, low + width * unit.mean(), width * (unit.std() or 1.0))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), 0, (x - self.centre) / self.spread)[:, None]


@dataclass(frozen=True)
class Gap:
    """The indicator of a missing value."""

    column: int
    size = 1

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.isnan(x)[:, None].astype(float)


@dataclass(frozen=True)
class Levels:
    """An indicator of each of the sorted `levels`, less its share. Any other value gives zeros."""

    column: int
    levels: np.ndarray
    shares: np.ndarray

    @classmethod
    def centred(cls, column: int, observed: np.ndarray, most: int | None = None) -> Self:
        """The `most` frequent levels, centred so that a level not among them gets the average effect."""
        levels, codes, counts = np.unique(observed, return_inverse=True, return_counts=True)
        kept = np.sort(commonest_levels(codes, most or len(levels)))
        return cls(column, levels[kept], counts[kept] / counts[kept].sum())

    @property
    def size(self) -> int:
        return len(self.levels)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        indicators = np.zeros((len(x), self.size))
        _indicate(self.levels, self.shares, np.ascontiguousarray(x, float), indicators)
        return indicators


@dataclass(frozen=True)
class Warp:
    """asinh((x - centre) / scale): linear near the centre, logarithmic far from it."""

    centre: float
    scale: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.arcsinh((x - self.centre) / self.scale)


@dataclass(frozen=True)
class Splines:
    """Piecewise polynomials on equal intervals from `low` to `high` of the warped column.

    `table[piece, power, function]` is in the distance from the start of the piece, in intervals. Its first
    and last pieces hold the lines that continue each function below `low` and above `high`.
    """

    column: int
    table: np.ndarray
    low: float
    high: float
    warp: Warp | None = None
    periodic: bool = False

    @property
    def size(self) -> int:
        return self.table.shape[2]

    def combined(self, matrix: np.ndarray) -> Self:
        """The functions `self(x) @ matrix`."""
        return replace(self, table=self.table @ matrix)

    def first(self, count: int) -> Self:
        return replace(self, table=np.ascontiguousarray(self.table[:, :, :count]))

    def unit(self, x: np.ndarray) -> np.ndarray:
        """Where each value lies, from 0 at `low` to 1 at `high`."""
        unit = ((x if self.warp is None else self.warp(x)) - self.low) / (self.high - self.low)
        return unit % 1 if self.periodic else unit

    def at(self, unit: np.ndarray) -> np.ndarray:
        values = np.zeros((len(unit), self.size))
        _evaluate(self.table, unit, values)
        return values

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.at(self.unit(x))


@compiled
def _indicate(levels: np.ndarray, shares: np.ndarray, x: np.ndarray, indicators: np.ndarray) -> None:
    for row in range(len(x)):
        found = 0
        for level in range(len(levels)):
            found += levels[level] == x[row]
        for level in range(len(levels)):
            indicators[row, level] = (levels[level] == x[row]) - found * shares[level]


@compiled
def _evaluate(table: np.ndarray, unit: np.ndarray, values: np.ndarray) -> None:
    intervals = table.shape[0] - 2
    for row in range(len(unit)):
        position = unit[row] * intervals
        if position < 0:
            piece, offset = 0, position
        elif position <= intervals:
            piece = min(int(position), intervals - 1) + 1
            offset = position - (piece - 1)
        elif position > intervals:
            piece, offset = intervals + 1, position - intervals
        else:
            continue
        # Cubics, the usual case, take one pass.
        if table.shape[1] == 4:
            for function in range(table.shape[2]):
                upper = table[piece, 3, function] * offset + table[piece, 2, function]
                lower = table[piece, 1, function] * offset + table[piece, 0, function]
                values[row, function] = upper * offset * offset + lower
            continue
        for power in range(table.shape[1] - 1, -1, -1):
            for function in range(table.shape[2]):
                values[row, function] = values[row, function] * offset + table[piece, power, function]


def observed_values(x: np.ndarray) -> np.ndarray:
    return x[~np.isnan(x)]
