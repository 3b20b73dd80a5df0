"""The rows and columns that a curve is fitted to."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from gapsmooth.curves.response import Response
from gapsmooth.data.features import Features
from gapsmooth.data.frames import get_column
from gapsmooth.design.domains import Domains, read_mask
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.models.outcome import Outcome
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.smoothers.base import Learner

FEWEST_ROWS = 10


@dataclass(frozen=True)
class CurveRows:
    """Covariates and `outcomes` (rows by the response's labels), NaN where missing, at `rows` of a frame."""

    features: Features
    response: Response
    outcomes: np.ndarray
    rows: np.ndarray
    design: Design | None

    @classmethod
    def of(cls, frame: pd.DataFrame, design: Design | None, response: Response, x: list[Hashable]) -> Self:
        features = Features.from_frame(frame, x)
        outcomes = [response.encode(k, get_column(frame, label)) for k, label in enumerate(response.labels)]
        for label, column in zip([*x, *response.labels], [*features.values.T, *outcomes], strict=True):
            if np.isnan(column).all():
                raise DataError(f"Column {label!r} has no observed value. Leave it out.")
        return cls(features, response, np.column_stack(outcomes), np.arange(len(frame)), design)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def y(self) -> np.ndarray:
        return np.ascontiguousarray(self.outcomes[:, 0])

    @property
    def weight(self) -> np.ndarray:
        return np.ones(len(self)) if self.design is None else self.design.weights[self.rows]

    @property
    def incomplete(self) -> np.ndarray:
        """The rows that lack a covariate."""
        return np.isnan(self.features.values).any(axis=1)

    @property
    def has_outcome(self) -> np.ndarray:
        return ~np.isnan(self.outcomes).any(axis=1)

    @property
    def at_risk(self) -> np.ndarray:
        """False where the exposure is 0: such a row says nothing about a rate."""
        return np.ones(len(self), dtype=bool) if self.response.exposure is None else self.outcomes[:, 1] != 0

    @property
    def clusters(self) -> np.ndarray | None:
        """Each row's PSU, numbered from 0; or None if no two rows share one."""
        if self.design is None or (psus := self.design.psus_shown) is None:
            return None
        known, codes = np.unique(psus[self.rows], return_inverse=True)
        return codes if 1 < len(known) < len(np.unique(self.rows)) else None

    def outcome(self, design_effect: float = 1.0) -> Outcome:
        weight = self.weight / self.weight.max()
        return self.response.outcome(self.outcomes, weight / weight.mean(), design_effect)

    def take(self, kept: np.ndarray) -> Self:
        """The rows at these positions, or where this mask is true."""
        if kept.dtype == bool and kept.all():
            return self
        return replace(
            self, features=self.features.take(kept), outcomes=self.outcomes[kept], rows=self.rows[kept]
        )

    def usable(self, wanted: np.ndarray | bool = True) -> Self:
        """The `wanted` rows that have an outcome and a positive weight."""
        kept = wanted & self.has_outcome & self.at_risk & (self.weight > 0)
        if kept.sum() < FEWEST_ROWS:
            raise DataError(
                f"Only {kept.sum()} row(s) can be used to fit {self.response.name!r}; a curve needs at least "
                f"{FEWEST_ROWS}. Use fewer covariates, or more data."
            )
        return self.take(kept)

    def completed(self, imputations: Imputations, with_outcome: bool) -> "Completions":
        width, cells = len(self.features.columns), {}
        for j, label in enumerate([*self.features.names, *(self.response.labels if with_outcome else ())]):
            if own := imputations.cells.get(label):
                column = self.features.columns[j] if j < width else None
                values = column.encode(own.values) if column else self.response.encode(j - width, own.values)
                cells[j] = own.rows, values.reshape(len(imputations), -1)
        asked = _asked(imputations, self.response.labels)
        varies = bool(cells) or (asked is not None and (asked != asked[0]).any())
        return Completions(self, cells, len(imputations) if varies else 1, asked)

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
    """m completed samples, made on demand. `cells` has rows and values by position, the outcomes last.

    If the outcome has a filter, `asked` marks its rows in each sample. The curve concerns them alone.
    """

    sample: CurveRows
    cells: dict[int, tuple[np.ndarray, np.ndarray]]
    m: int
    asked: np.ndarray | None = None

    def __getitem__(self, number: int) -> CurveRows:
        """The rows to fit."""
        return self._filled(number).usable(self._asked(number))

    def __iter__(self) -> Iterator[CurveRows]:
        return map(self.__getitem__, range(self.m))

    def population(self, number: int) -> CurveRows:
        """The rows to average over. One that lacks its outcome still stands for part of the population."""
        return self._filled(number).take(self._asked(number) & (self.sample.weight > 0))

    def stacked(self, count: int) -> CurveRows:
        """The first few completed samples, one below the other."""
        samples = [self[number] for number in range(count)]
        features = replace(self.sample.features, values=np.vstack([own.features.values for own in samples]))
        outcomes, rows = (
            np.vstack([own.outcomes for own in samples]),
            np.hstack([own.rows for own in samples]),
        )
        return replace(self.sample, features=features, outcomes=outcomes, rows=rows)

    def _asked(self, number: int) -> np.ndarray | bool:
        return True if self.asked is None else self.asked[number]

    def _filled(self, number: int) -> CurveRows:
        values, outcomes = self.sample.features.values.copy(), self.sample.outcomes.copy()
        for j, (rows, imputed) in self.cells.items():
            (values[:, j] if j < values.shape[1] else outcomes[:, j - values.shape[1]])[rows] = imputed[
                number
            ]
        return replace(self.sample, features=replace(self.sample.features, values=values), outcomes=outcomes)


def _asked(imputations: Imputations, labels: list[Hashable]) -> np.ndarray | None:
    """Imputations by rows: who passes these columns' filters, and the filters of those; None if none."""
    filters, waiting = [], list(labels)
    while waiting:
        label = waiting.pop()
        if pd.api.types.is_hashable(label) and label in imputations.eligible:
            filters.append(imputations.eligible[label])
            waiting.append(filters[-1])
    if not filters:
        return None
    nobody = np.zeros(len(imputations.data), dtype=bool)
    return np.array(
        [np.all([read_mask(own, f, nobody, "eligible") for f in filters], axis=0) for own in imputations]
    )
