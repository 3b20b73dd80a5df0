"""The questions that a problem asks, and how each is put to gapsmooth's results."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gapsmooth.curves.curve import Curve
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.survey.fit import ImputedFit

LIMITS = ["estimate", "lower", "upper"]


class Question(Protocol):
    def ask(self, result: Any) -> Estimate | pd.DataFrame:
        """An `estimate` with its `lower` and `upper` limits: one row or, for a curve, one for each point."""


@dataclass(frozen=True)
class Summary:
    """`source.<estimand>(item, *arguments, by=by, where=where)`, in the level `domain` of `by`."""

    estimand: str
    item: str
    arguments: tuple[Hashable, ...] = ()
    where: str | None = None
    by: str | None = None
    domain: str | None = None

    def ask(self, result: Any) -> Estimate | pd.DataFrame:
        item = () if isinstance(result, ImputedFit) else (self.item,)
        found = getattr(result, self.estimand)(*item, *self.arguments, by=self.by, where=self.where)
        return found if self.by is None else _row(found, self.domain)


@dataclass(frozen=True)
class TableCell:
    """The share of the population that has both this `level` of `item` and this `domain` of `by`."""

    item: str
    level: Hashable
    by: str
    domain: str

    def ask(self, result: Any) -> pd.DataFrame:
        return _row(result.table(self.item, self.by), (self.level, self.domain))


@dataclass(frozen=True)
class Coefficient:
    """That of the first of `x`, in a generalised linear model fitted to the whole population."""

    y: str
    x: tuple[str, ...]
    family: str

    def ask(self, result: Any) -> pd.DataFrame:
        table = result.glm(self.y, list(self.x), family=self.family).to_frame()
        return table[[label.partition("[")[0] == self.x[0] for label in table.index]]


def _row(found: Estimate, label: Hashable) -> pd.DataFrame:
    """Unknown if the sample has no such row."""
    table = found.to_frame()
    rows = table.loc[[label]] if label in table.index else None
    return pd.DataFrame(np.nan, [0], LIMITS) if rows is None else rows


@dataclass(frozen=True)
class Points:
    """The curve at each row of `grid`, with pointwise intervals or one band.

    For a time to event it is the log hazard ratio to the row `baseline`.
    """

    grid: pd.DataFrame = field(repr=False)
    simultaneous: bool
    baseline: pd.DataFrame | None = field(default=None, repr=False)

    def ask(self, result: Curve) -> pd.DataFrame:
        if self.baseline is None:
            return result.predict(self.grid, simultaneous=self.simultaneous)
        return result.contrast(self.grid, self.baseline, simultaneous=self.simultaneous, scale="link")


@dataclass(frozen=True)
class AveragedEffect:
    """The change in the mean as `column` goes from `low` to `high`, averaged over the population."""

    column: str
    low: Hashable
    high: Hashable

    def ask(self, result: Curve) -> pd.DataFrame:
        return result.effect(self.column, grid=[self.high], baseline=self.low, average=True)


@dataclass(frozen=True)
class SubgroupDifference:
    """How much more the curve changes from `low` to `high` in the other level of `by` than in `domain`."""

    column: str
    low: Hashable
    high: Hashable
    by: str
    domain: str
    scale: str
    at: Mapping[Hashable, object] = field(repr=False)

    def ask(self, result: Curve) -> pd.DataFrame:
        settings: dict[str, Any] = {"by": self.by, "versus": self.domain, "at": self.at, "scale": self.scale}
        return result.effect(self.column, grid=[self.high], baseline=self.low, **settings)
