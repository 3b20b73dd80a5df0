"""The rows and columns that a curve is fitted to."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from gapsmooth.data.columns import Column, numeric_values, read_column
from gapsmooth.data.features import Features
from gapsmooth.data.frames import get_column
from gapsmooth.data.missing_codes import refuse_codes_among
from gapsmooth.design.domains import Domains
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.smoothers.base import Smoother

Learner = TypeVar("Learner", bound=Smoother)

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Sample:
    """Covariates and outcome, NaN where missing, at positions `rows` of the user's frame."""

    features: Features
    outcome: Column
    y: np.ndarray
    rows: np.ndarray
    design: Design | None

    @classmethod
    def of(cls, frame: pd.DataFrame, design: Design | None, y: Hashable, x: list[Hashable]) -> Self:
        outcome, values = read_column(get_column(frame, y))
        if len(outcome.levels) > 2:
            if not isinstance(frame[y].dtype, pd.CategoricalDtype):
                numeric_values(frame[y])
            raise DataError(
                f"The outcome {y!r} has {len(outcome.levels)} levels. Use a number, or two levels."
            )
        features = Features.from_frame(frame, x)
        for label, column in zip([*x, y], [*features.values.T, values], strict=True):
            if np.isnan(column).all():
                raise DataError(f"Column {label!r} has no observed value. Leave it out.")
        return cls(features, outcome, values, np.arange(len(frame)), design)

    def refuse_undeclared_codes(self, frame: pd.DataFrame) -> None:
        columns = zip([*self.features.columns, self.outcome], [*self.features.values.T, self.y], strict=True)
        refuse_codes_among((frame[one.name], values) for one, values in columns if not one.is_categorical)

    @property
    def weight(self) -> np.ndarray:
        return np.ones(len(self.rows)) if self.design is None else self.design.weights[self.rows]

    @property
    def incomplete(self) -> np.ndarray:
        """The rows that lack a covariate."""
        return np.isnan(self.features.values).any(axis=1)

    def usable(self, wanted: np.ndarray | bool = True) -> "Sample":
        """The `wanted` rows that have an outcome and a positive weight."""
        kept = wanted & ~np.isnan(self.y) & (self.weight > 0)
        if kept.sum() < FEWEST_ROWS:
            raise DataError(
                f"Only {kept.sum()} row(s) can be used to fit {self.outcome.name!r}; a curve needs at least "
                f"{FEWEST_ROWS}. Use fewer covariates, or more data."
            )
        if kept.all():
            return self
        return replace(self, features=self.features.take(kept), y=self.y[kept], rows=self.rows[kept])

    def completed(self, imputations: Imputations, with_outcome: bool) -> "Completions":
        columns = [*self.features.columns, self.outcome][: len(self.features.columns) + with_outcome]
        cells = {
            j: (own.rows, column.encode(own.values).reshape(len(imputations), -1))
            for j, column in enumerate(columns)
            if (own := imputations.cells.get(column.name))
        }
        return Completions(self, cells, len(imputations) if cells else 1)

    @property
    def design_df(self) -> float:
        """The fitted rows are a domain: PSUs that hold none of them lend no degrees of freedom."""
        assert self.design is not None
        if (self.design.inclusion[self.rows] == 1).all():
            return np.inf  # A census has no sampling variance to estimate.
        codes = np.full(len(self.design.weights), -1)
        codes[self.rows] = 0
        return float(self.design.support(Domains(codes, 1)).df[0])

    def fitted(self, learner: Learner) -> Learner:
        return clone(learner).fit(self.features, self.y, self.weight)

    def covariance(self, contributions: np.ndarray) -> np.ndarray:
        """The covariance of the column sums of rows by k terms, each with mean 0."""
        if self.design is None:
            return contributions.T @ contributions
        return self.design.covariance(self.design_scores(contributions))

    def design_scores(self, contributions: np.ndarray) -> np.ndarray:
        """Rows by k terms of a sum, as scores whose design-weighted total is that sum."""
        assert self.design is not None
        scores = np.zeros((len(self.design.weights), contributions.shape[1]))
        scores[self.rows] = contributions / self.weight[:, None]
        return scores


@dataclass(frozen=True)
class Completions:
    """m completed samples, made on demand. `cells` has rows and values by column position, y being last."""

    sample: Sample
    cells: dict[int, tuple[np.ndarray, np.ndarray]]
    m: int

    def __getitem__(self, number: int) -> Sample:
        values, y = self.sample.features.values.copy(), self.sample.y.copy()
        for j, (rows, imputed) in self.cells.items():
            (y if j == values.shape[1] else values[:, j])[rows] = imputed[number]
        return replace(self.sample, features=replace(self.sample.features, values=values), y=y).usable()

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(self.m))
