"""The law from which a column's candidates come."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.data.levels import commonest_levels
from gapsmooth.multiple.sampler.amounts import HEAVY_TIES, Amounts
from gapsmooth.multiple.sampler.choices import Choices, Hurdle
from gapsmooth.multiple.sampler.donors import DonorWeights
from gapsmooth.multiple.sampler.links import LEADING_LEVELS
from gapsmooth.multiple.sampler.setting import Setting
from gapsmooth.multiple.sampler.target import Target

# An amount has at least this many distinct values. With fewer, its commonest is just one step of a scale.
FEWEST_AMOUNTS = 12


class Law(Protocol):
    """Methods take the whole state of the table, and rows of it."""

    def prepare(
        self, values: np.ndarray, weights: DonorWeights | None, rng: np.random.Generator, final: bool
    ) -> None:
        """Take the donors' weights. A `final` law allows for uncertain smoothing, and may use trees."""

    def update(self, values: np.ndarray, rng: np.random.Generator, kept: bool = True) -> None:
        """Draw the law itself from its posterior. A sweep that is not `kept` may be rougher."""

    def refresh(self, values: np.ndarray, rows: np.ndarray) -> None:
        """Take note that these rows have changed."""

    def propose(
        self, values: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Rows by `count` independent draws."""

    def between(self, rows: np.ndarray, low: np.ndarray, high: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """One draw within the bounds, for each of `rows`, which may repeat."""


def law_of(setting: Setting, target: Target) -> Amounts | Choices | Hurdle:
    column, x = setting.features.columns[target.position], target.seen(setting.values)[1]
    if target.limits is not None:
        return Amounts(setting, target)
    if column.kind == "unordered" or len(np.unique(x)) <= 2:
        return Choices(setting, target)
    if not column.is_categorical and (spike := spike_of(x)) is not None:
        return Hurdle(setting, target, spike)
    return Amounts(setting, target)


def spike_of(x: np.ndarray) -> float | None:
    """The one value at which an amount piles up, if there is one."""
    values, counts = np.unique(x, return_counts=True)
    if len(values) < FEWEST_AMOUNTS:
        return None
    second, first = np.sort(counts)[-2:]
    return values[counts.argmax()] if first > max(HEAVY_TIES * len(x), 3 * second) else None


class SharedLaw:
    """The law of a value that a group of rows shares, fitted to one row for each group.

    Its predictors are the groups' means, and their shares of the commonest levels. `asked_of` holds the
    groups of the table that it draws for, which may be a new one.
    """

    def __init__(self, setting: Setting, target: Target, units: np.ndarray) -> None:
        self._units = self.asked_of = units
        self._position, self._parts = target.position, []
        columns = [setting.features.columns[target.position]]
        for j in setting.shapes.shapes:
            column = setting.features.columns[j]
            levels = (
                commonest_levels(setting.values[:, j], LEADING_LEVELS)
                if column.kind == "unordered"
                else [None]
            )
            self._parts += [(j, level) for level in levels]
            columns += [Column((column.name, level)) for level in levels]
        leaders = np.unique(units, return_index=True)[1]
        clusters = None if setting.clusters is None else setting.clusters[leaders]
        if clusters is not None and len(np.unique(clusters)) > len(leaders) / 2:
            clusters = None

        def in_any_row(marks: np.ndarray) -> np.ndarray:
            return np.bincount(units, marks) > 0

        limits = None if target.limits is None else target.limits[leaders]
        rows = in_any_row(target.observed), in_any_row(target.learns), in_any_row(target.needed)
        own = Target(0, target.support, *rows, limits, target.is_weighed)
        effort = replace(setting.effort, pairs=())
        grouped = Setting.of(Features(self._means(setting.values, units), tuple(columns)), effort, clusters)
        self._law = law_of(grouped.only(range(1, len(columns))), own)

    def prepare(
        self, values: np.ndarray, weights: DonorWeights | None, rng: np.random.Generator, final: bool
    ) -> None:
        self._law.prepare(self._means(values, self._units), None, rng, final)

    def update(self, values: np.ndarray, rng: np.random.Generator, kept: bool = True) -> None:
        self._values = self._means(values, self._units)
        self._law.update(self._values, rng, kept)

    def refresh(self, values: np.ndarray, rows: np.ndarray) -> None:
        self._values = self._means(values, self.asked_of)
        self._law.refresh(self._values, np.unique(self.asked_of[rows]))

    def propose(
        self, values: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        return self._law.propose(self._values, self.asked_of[rows], count, rng)

    def between(self, rows: np.ndarray, low: np.ndarray, high: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return self._law.between(self.asked_of[rows], low, high, uniform)

    def _means(self, values: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Groups by the shared value and then the predictors."""
        means = np.full((units.max() + 1, len(self._parts) + 1), np.nan, order="F")
        known = ~np.isnan(values[:, self._position])
        means[units[known], 0] = values[known, self._position]
        for place, (j, level) in enumerate(self._parts, 1):
            known = ~np.isnan(values[:, j])
            own = np.where(known, values[:, j] if level is None else values[:, j] == level, 0.0)
            counts = np.bincount(units, known)
            np.divide(np.bincount(units, own), counts, out=means[:, place], where=counts > 0)
        return means
