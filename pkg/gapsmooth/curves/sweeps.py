"""One covariate running over some values, in each of some subgroups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gapsmooth.curves import grids
from gapsmooth.curves.averaging import Averages
from gapsmooth.data.features import Features
from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError
from gapsmooth.models.building import MOST_PAIRED_LEVELS

QUARTILES = 0.25, 0.5, 0.75


@dataclass(frozen=True)
class Sweep:
    """The covariate at `position`, in the subgroups `levels` of the column `by`, with others set by `at`.

    With no `by` there is one subgroup. `versus` is the place of the one that the others are compared with.
    """

    observed: Features
    position: int
    at: Mapping[int, float]
    by: int | None
    levels: np.ndarray
    versus: int | None

    @classmethod
    def of(
        cls, observed: Features, column: Hashable, at: Mapping[Hashable, Any] | None, by: Any, versus: Any
    ) -> Self:
        position, fixed = observed.position(column), grids.settings(observed, at or {})
        fixed.pop(position, None)
        if by is None:
            if versus is not None:
                raise DataError("versus= names one of the subgroups, so it needs by=.")
            return cls(observed, position, fixed, None, np.zeros(1), None)
        other, levels = _subgroups(observed, by)
        if not isinstance(by, Mapping) and grids.has_few_values(observed, other):
            # A subgroup that was never asked the question has no effect of it.
            asked = np.isin(levels, observed.values[~np.isnan(observed.values[:, position]), other])
            levels = levels[asked] if asked.any() else levels
        if other == position or other in fixed:
            raise DataError(
                f"by={observed.names[other]!r} is also the covariate, or set by at=. Choose another."
            )
        for own in (observed.columns[position], observed.columns[other]):
            if own.kind == "unordered" and len(own.levels) > MOST_PAIRED_LEVELS:
                raise DataError(
                    f"Column {own.name!r} has {len(own.levels)} levels; effects by subgroup take at most "
                    f"{MOST_PAIRED_LEVELS}. Group its levels."
                )
        sweep = cls(observed, position, fixed, other, levels, None)
        if versus is None:
            return sweep
        places = np.flatnonzero(levels == grids.encoded(observed.columns[other], [versus])[0])
        if len(places) == 0 or len(levels) < 2:
            names = listing(grids.labels(observed.columns[other], levels), MOST_PAIRED_LEVELS)
            raise DataError(f"versus is {versus!r}. Give one of two or more subgroups; they are {names}.")
        return replace(sweep, versus=int(places[0]))

    @classmethod
    def of_all(cls, observed: Features, by: Any) -> list[Self]:
        """A sweep of each covariate but `by`."""
        skipped = None if by is None else _subgroups(observed, by)[0]
        sweeps = [
            cls.of(observed, name, None, by, None) for j, name in enumerate(observed.names) if j != skipped
        ]
        if not sweeps:
            raise DataError(
                "by= is the only covariate, so there is no effect to compare between its subgroups."
            )
        return sweeps

    @property
    def pair(self) -> tuple[int, int] | None:
        return None if self.by is None else (min(self.position, self.by), max(self.position, self.by))

    @property
    def columns(self) -> list[int]:
        """The positions of the columns that it sets."""
        return [self.position, *self.at, *([] if self.by is None else [self.by])]

    def typical_row(self) -> np.ndarray:
        row = grids.typical_row(self.observed)
        row[list(self.at)] = list(self.at.values())
        return row

    def queries(self, values: np.ndarray, background: np.ndarray | None = None) -> Features:
        """For each subgroup in turn, a row for each value. The other columns are those of `background`."""
        row = self.typical_row() if background is None else background
        rows = np.tile(row, (len(self.levels) * len(values), 1))
        rows[:, self.position] = np.tile(values, len(self.levels))
        if self.by is not None:
            rows[:, self.by] = np.repeat(self.levels, len(values))
        return replace(self.observed, values=rows)

    def averages(self, values: np.ndarray, shifts: bool = False) -> Averages:
        splits = self.by is not None and grids.has_few_values(self.observed, self.by)
        return Averages(self.position, values, shifts, self.at, self.by, self.levels, splits)

    def contrasts(self, within: np.ndarray) -> np.ndarray:
        """These contrasts of the values in each subgroup, less the same in the subgroup `versus`."""
        between = np.eye(len(self.levels))
        if self.versus is not None:
            between = np.delete(between, self.versus, axis=0) - between[self.versus]
        return np.kron(between, within)

    def index(self, values: np.ndarray | None) -> pd.Index:
        """Labels for the rows of `contrasts`. Without `values` there is one row for each subgroup."""
        column = self.observed.columns[self.position]
        own = pd.Index(["average"] if values is None else grids.labels(column, values), name=column.name)
        if self.by is None:
            return own
        by, levels = self.observed.columns[self.by], self.levels
        groups = pd.Index(grids.labels(by, levels if self.versus is None else np.delete(levels, self.versus)))
        groups = groups.rename(by.name)
        return groups if values is None else pd.MultiIndex.from_product([groups, own])


def _subgroups(observed: Features, by: Any) -> tuple[int, np.ndarray]:
    """The column's position, and the values given, or all of a few, or its quartiles."""
    if isinstance(by, Mapping):
        if len(by) != 1:
            raise DataError("by takes one covariate, or one with its values, as in by={'age': [30, 60]}.")
        ((label, values),) = by.items()
        position = observed.position(label)
        return position, pd.unique(grids.encoded(observed.columns[position], values))
    position = observed.position(by)
    seen = grids.observed_values(observed, position)
    few = grids.has_few_values(observed, position)
    return position, np.unique(seen if few else np.quantile(seen, QUARTILES, method="lower"))
