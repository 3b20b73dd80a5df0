"""A source with one column in view, which its analyses need not name."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.errors import DataError
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.items import Item
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.routes import OneTable, Route
from gapsmooth.estimands.source import Source


class Variable(Source):
    """The analyses of a source, in which y is this column unless another is named: `fit.mean(by="sex")`."""

    def __init__(self, source: Source, label: Hashable) -> None:
        self._source, self._label = source, label

    @property
    def _frame(self) -> pd.DataFrame:
        return self._source._frame

    def _route(self, call: Origin, joint: bool = False) -> Route:
        return self._source._route(call, joint)

    def _label_of(self, argument: Any) -> Any:
        return argument if self._source is self else self._source._label_of(argument)

    def total(self, *arguments: Any, **options: Any) -> Estimate:
        """Σ d y. For a categorical variable, the count of each level."""
        return super().total(*self._with_y(arguments, options), **options)

    def mean(self, *arguments: Any, **options: Any) -> Estimate:
        """Σ d y / Σ d. For a categorical variable, the proportion of each level."""
        return super().mean(*self._with_y(arguments, options), **options)

    def ratio(self, *arguments: Any, **options: Any) -> Estimate:
        """`ratio(denominator)`: Σ d y / Σ d x, where x is a column or another imputed fit."""
        return super().ratio(*self._with_y(arguments, options, "denominator", is_needed=True), **options)

    def proportion(self, *arguments: Any, **options: Any) -> Estimate:
        """`proportion(category=None)`: the share of every level, or of those named."""
        return super().proportion(*self._with_y(arguments, options, "category"), **options)

    def cdf(self, *arguments: Any, **options: Any) -> Estimate:
        """`cdf(t)`: the share with y ≤ t."""
        return super().cdf(*self._with_y(arguments, options, "t", is_needed=True), **options)

    def quantile(self, *arguments: Any, **options: Any) -> Estimate:
        """`quantile(q=0.5)`: the smallest value v with F(v) ≥ q."""
        return super().quantile(*self._with_y(arguments, options, "q"), **options)

    def gini(self, *arguments: Any, **options: Any) -> Estimate:
        """Gini's coefficient."""
        return super().gini(*self._with_y(arguments, options), **options)

    def poverty_rate(self, *arguments: Any, **options: Any) -> Estimate:
        """`poverty_rate(share=0.6)`: the proportion below that share of the median."""
        return super().poverty_rate(*self._with_y(arguments, options, "share"), **options)

    def _with_y(
        self,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        second: str | None = None,
        is_needed: bool = False,
    ) -> tuple[Any, ...]:
        """The arguments, led by a column. A lone one is the `second` parameter wherever it can be."""
        if "y" in options or len(arguments) > 1:
            return arguments
        if arguments and (
            second is None or second in options or (not is_needed and self._is_column(arguments[0]))
        ):
            return arguments
        return self._label, *arguments

    def _is_column(self, given: Any) -> bool:
        """Whether this names a column, and is neither a number nor a level of the one in view."""
        frame = self._frame
        if (
            isinstance(given, Real | np.bool_)
            or not pd.api.types.is_hashable(given)
            or given not in frame.columns
        ):
            return False
        return not frame[self._label].isin([given]).any()


class Estimands(Variable):
    """One variable, complete or imputed, under a design. `source` serves any other imputed columns."""

    def __init__(self, design: SampleDesign, item: Item, source: Source | None = None) -> None:
        super().__init__(self if source is None else source, item.label)
        self.design, self.item = design, item

    @property
    def _frame(self) -> pd.DataFrame:
        return self.design.frame

    def _route(self, call: Origin, joint: bool = False) -> Route:
        if self._source is not self:
            return super()._route(call, joint)
        return OneTable(self.design, {self._label: self.item} | given_items(call, self.design))


def given_items(call: Origin, design: SampleDesign) -> dict[Hashable, Item]:
    """The fits that a call has in place of column labels."""
    given = [argument for argument in call.arguments if isinstance(argument, Estimands)]
    for fit in given:
        other = fit.design
        if not (
            np.array_equal(other.weights, design.weights) and other.frame.index.equals(design.frame.index)
        ):
            raise DataError(f"{fit.item.label!r} was imputed under another design. Use one for both.")
    return {fit: fit.item for fit in given}
