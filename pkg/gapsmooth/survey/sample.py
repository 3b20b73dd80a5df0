"""One item and its predictors, on the rows that were asked the question."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features

# The streams of random numbers.
FOLD_STREAM, DRAW_STREAM, GAP_STREAM, SKETCH_STREAM = 1, 2, 3, 4
# A fit without one fold keeps nine tenths of the sample, and a scikit-learn learner is fitted ten times.
FOLDS = 10
# A pattern is taken as real if chance would show it in under this share of samples.
BY_CHANCE = 0.001


@dataclass(frozen=True)
class Sample:
    """Arrays run over the eligible rows, which `eligible` marks among the design's.

    Attributes
    ----------
    y
        NaN where missing.
    features, minor
        The predictors. The `minor` ones enter the response model alone.
    left_out
        Why a column is no predictor.
    planned
        The codes of each planned domain column.
    drawn, redraws
        The predictors whose gaps were drawn. `features` holds the first draw, and each of the `redraws`
        another: the columns that differ, by position.
    """

    column: Column
    eligible: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    features: Features
    left_out: dict[Hashable, str]
    planned: tuple[np.ndarray, ...]
    psu: np.ndarray | None
    bounds: tuple[float, float]
    random_state: int
    n_jobs: int | None
    minor: Features | None = None
    drawn: tuple[Hashable, ...] = ()
    redraws: tuple[dict[int, np.ndarray], ...] = ()

    @property
    def predictors(self) -> list[Hashable]:
        return self.features.names + ([] if self.minor is None else self.minor.names)

    @cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.y)

    @cached_property
    def sampled(self) -> np.ndarray:
        return self.weight != 0

    @cached_property
    def donors(self) -> np.ndarray:
        """The respondents that models learn from. A row of zero weight is outside the sample."""
        return self.sampled & ~self.missing

    @cached_property
    def answers(self) -> np.ndarray:
        return self.y[self.donors]

    @cached_property
    def has_gaps(self) -> bool:
        return bool((self.missing & self.sampled).any())

    @cached_property
    def levels(self) -> np.ndarray | None:
        """The only values that a categorical or two-valued item may take; None for a measurement."""
        values = np.unique(self.answers)
        return values if self.column.is_categorical or len(values) <= 2 else None

    @property
    def has_many_levels(self) -> bool:
        return self.levels is not None and len(self.levels) > 2

    @cached_property
    def is_amount(self) -> bool:
        """Whether the item is never negative and is skewed to the right, by the usual mark of 1."""
        deviations = (self.answers - self.answers.mean()) / (np.ptp(self.answers) or 1.0)
        skewed = np.mean(deviations**3) > np.mean(deviations**2) ** 1.5
        return bool(self.levels is None and self.answers.min() >= 0 and skewed)

    def outcomes_of(self, y: np.ndarray) -> np.ndarray:
        """What is predicted: y as one column or, with over two levels, an indicator of each."""
        return (y[:, None] == self.levels).astype(float) if self.has_many_levels else y[:, None]

    @cached_property
    def units(self) -> np.ndarray:
        """What is held out whole: PSUs or, where respondents lie in under three of them, rows."""
        if self.psu is None or len(np.unique(self.psu[self.donors])) < 3:
            return np.arange(len(self.y))
        return pd.factorize(self.psu)[0]

    @cached_property
    def folds(self) -> np.ndarray:
        """Every model predicts a row, respondent or not, from the other folds alone."""
        shuffle = self.generator(FOLD_STREAM).random(self.units.max() + 1)
        # Units with respondents are dealt out first, so that no fold holds them all.
        shuffle[self.units[self.sampled]] -= 1
        shuffle[self.units[self.donors]] -= 1
        return (np.argsort(np.argsort(shuffle)) % FOLDS)[self.units]

    def design_effect(self, values: np.ndarray, rows: np.ndarray) -> float:
        """How many of these rows tell as much about the mean of their `values` as one independent row."""
        deviations = values - values.mean()
        by_unit = np.bincount(self.units[rows], deviations)
        return max(float(by_unit @ by_unit / (deviations @ deviations or 1.0)), 1.0)

    def versions(self, rows: np.ndarray | slice = slice(None)) -> Iterator[Features]:
        """The predictors of these rows under each draw of their gaps."""
        first = self.features.take(rows)
        yield first
        for redraw in self.redraws:
            values = first.values.copy()
            for position, column in redraw.items():
                values[:, position] = column[rows]
            yield replace(first, values=values)

    def over_draws(self, predict: Callable[[Features, np.ndarray, int], np.ndarray]) -> list[np.ndarray]:
        """predict(features, their rows, draw) under each draw. Only the rows that differ are redone."""
        results = [predict(self.features, np.arange(len(self.y)), 0)]
        differs = np.zeros(len(self.y), dtype=bool)
        for redraw in self.redraws:
            for position, column in redraw.items():
                differs |= np.abs(column - self.features.values[:, position]) > 0
        rows = np.flatnonzero(differs)
        for draw, features in enumerate(islice(self.versions(rows), 1, None), 1):
            results.append(results[0].copy())
            if len(rows):
                results[draw][rows] = predict(features, rows, draw)
        return results

    def generator(self, *stream: int) -> np.random.Generator:
        """A separate stream for each use, so that results do not depend on the order of calls."""
        return np.random.default_rng([self.random_state, *stream])

    def on_all_rows(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Values of the eligible rows, laid over all rows of the design."""
        if self.eligible.all():
            return values
        spread = np.full((len(self.eligible), *values.shape[1:]), fill, dtype=values.dtype)
        spread[self.eligible] = values
        return spread
