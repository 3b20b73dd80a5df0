"""The questions that a problem asks, and how each is put to gapsmooth's results."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import special

import gapsmooth as gs
from gapsmooth.estimands.design import Design
from gapsmooth.studies.auditing.projection import least_deviance

LIMITS = ["estimate", "lower", "upper"]


class Question(Protocol):
    def ask(self, result: Any) -> pd.DataFrame:
        """The columns `estimate`, `lower` and `upper`, with one row or, for a curve, one for each point."""


@dataclass(frozen=True)
class Summary:
    """An estimand of one column: `source.<estimand>(item, *arguments, by=by, where=where)`, in `domain`."""

    estimand: str
    item: str
    arguments: tuple[Any, ...] = ()
    where: Hashable | None = None
    by: str | None = None
    domain: str | None = None

    def ask(self, result: Any) -> pd.DataFrame:
        def estimate(source: Any) -> Any:
            item = () if isinstance(source, gs.ImputedFit) else (self.item,)
            return getattr(source, self.estimand)(*item, *self.arguments, by=self.by, where=self.where)

        table = _pooled(estimate, result).to_frame()
        return table if self.by is None else table.loc[[self.domain]]


@dataclass(frozen=True)
class TableCell:
    """The share of the population that has both levels."""

    item: str
    level: Hashable
    by: str
    domain: str

    def ask(self, result: Any) -> pd.DataFrame:
        if isinstance(result, gs.ImputedFit):
            raise gs.DataError("An imputed item does not answer this question yet.")

        def estimate(design: Design) -> Any:
            frame = design.frame
            cell = (frame[self.item] == self.level) & (frame[self.by] == self.domain)
            return design.with_frame(frame.assign(cell=1.0 * cell)).proportion("cell", 1)

        return _pooled(estimate, result).to_frame()


@dataclass(frozen=True)
class Coefficient:
    """That of the first of `x`, in a generalised linear model fitted to the whole population."""

    y: str
    x: tuple[str, ...]
    family: str

    def ask(self, result: Any) -> pd.DataFrame:
        if isinstance(result, gs.ImputedFit):
            raise gs.DataError("An imputed item does not answer this question yet.")

        def estimate(design: Design) -> Any:
            value, influence = least_deviance(design.frame, self.y, self.x, self.family, design.weights)
            return gs.Estimate(value, design.covariance(influence[:, None]), design.df)

        return _pooled(estimate, result).to_frame()


def _pooled(estimate: Any, result: Any) -> Any:
    if isinstance(result, gs.Imputations):
        result = result.designs()
    if not isinstance(result, Sequence):
        return estimate(result)
    parts = [estimate(d) for d in result]
    if parts[0].interval == "Woodruff":
        parts = [gs.Estimate(p.estimate, p.se**2, p.df) for p in parts]
    return gs.pool(parts)


@dataclass(frozen=True)
class Points:
    """The curve at each row of `grid`, with pointwise intervals or one band."""

    grid: pd.DataFrame = field(repr=False)
    simultaneous: bool

    def ask(self, result: Any) -> pd.DataFrame:
        return result.predict(self.grid, simultaneous=self.simultaneous)


@dataclass(frozen=True)
class SubgroupDifference:
    """The curve's rise between the first two rows of `grid`, less that between the last two."""

    grid: pd.DataFrame = field(repr=False)

    def ask(self, result: Any) -> pd.DataFrame:
        signs, table = np.array([-1, 1, 1, -1]), result.predict(self.grid)
        estimate = signs @ table.estimate
        se = np.sqrt(max(signs @ result.covariance(self.grid).to_numpy() @ signs, 0))
        half = se * special.stdtrit(min(table.df.min(), 1e9), 0.975)
        return pd.DataFrame([[estimate, estimate - half, estimate + half]], columns=LIMITS)
