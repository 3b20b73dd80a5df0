"""Totals, means, ratios, proportions, distribution functions and quantiles of one variable."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import as_labels, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.errors import DataError
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.items import Item
from gapsmooth.estimands.linearise import Linearised
from gapsmooth.estimands.origin import remembered
from gapsmooth.estimands.quantiles import INTERVALS, made_monotone, quantiles
from gapsmooth.estimands.results import Request

MOST_NUMERIC_LEVELS = 100


class Estimands:
    """What can be estimated from one variable y, complete or imputed, under a design with weights d.

    Every method takes `by`, one or more columns that define domains; `where`, a boolean column or mask
    that picks a subpopulation; and the confidence `level`. A domain keeps the whole design.
    """

    def __init__(self, design: SampleDesign, item: Item) -> None:
        self.design = design
        self.item = item

    @remembered
    def total(self, *, by: Any = None, where: Any = None, level: float = 0.95) -> Estimate:
        """Σ d y. For a categorical variable, the count of each level."""
        item = self.item
        codes, labels = self._levels(None) if item.column.is_categorical else (None, None)
        request = Request(self.design, [item], by, where, level, labels)
        totals = item.totals(request.domains) if codes is None else item.level_totals(request.domains, codes)
        return request.symmetric(Linearised.total(totals), f"Total of {item.label}", item.label)

    @remembered
    def mean(self, *, by: Any = None, where: Any = None, level: float = 0.95) -> Estimate:
        """Σ d y / Σ d. For a categorical variable, the proportion of each level."""
        item = self.item
        if item.column.is_categorical:
            return self.proportion(by=by, where=where, level=level)
        request = Request(self.design, [item], by, where, level)
        linear, title = request.shares(item.totals(request.domains)), f"Mean of {item.label}"
        if (
            item.imputed is not None
            and item.imputed.any()
            and np.isin(item.observed[~np.isnan(item.observed)], (0, 1)).all()
        ):
            return request.proportions(linear, np.clip(linear.estimate, 0, 1), title, item.label)
        return request.symmetric(linear, title, item.label)

    @remembered
    def ratio(
        self, denominator: "Hashable | Estimands", *, by: Any = None, where: Any = None, level: float = 0.95
    ) -> Estimate:
        """Σ d y / Σ d x over the rows eligible for both. x is a column label or an imputed item."""
        design, top = self.design, self.item
        bottom: Item
        if isinstance(denominator, Estimands):
            other, bottom = denominator.design, denominator.item
            if not (
                np.array_equal(other.weights, design.weights) and other.frame.index.equals(design.frame.index)
            ):
                raise DataError(
                    f"{top.label!r} and {bottom.label!r} have different designs. Use one for both."
                )
        else:
            bottom = CompleteItem(design.frame, denominator, design.weights)
        for item in (top, bottom):
            _require_numbers(item, "A ratio")
        request = Request(design, [top, bottom], by, where, level)
        both = top.imputed is not None and bottom.imputed is not None
        overlap = top.nonresponse_overlap(bottom) if both else 0.0
        linear = Linearised.ratio(top.totals(request.domains), bottom.totals(request.domains), overlap)
        return request.symmetric(
            linear, f"Ratio of {top.label} to {bottom.label}", f"{top.label}/{bottom.label}"
        )

    @remembered
    def proportion(
        self, category: Any = None, *, by: Any = None, where: Any = None, level: float = 0.95
    ) -> Estimate:
        """Σ d 1(y = c) / Σ d for every level c, or for those in `category`, with logit intervals."""
        item = self.item
        codes, labels = self._levels(category)
        request = Request(self.design, [item], by, where, level, labels)
        linear = request.shares(item.level_totals(request.domains, codes))
        shares = linear.estimate.reshape(-1, len(codes))
        if category is None and (shares < 0).any():
            shares = np.maximum(shares, 0)
            shares /= shares.sum(axis=1, keepdims=True)
        return request.proportions(
            linear, np.clip(shares, 0, 1).ravel(), f"Proportions of {item.label}", item.label
        )

    @remembered
    def cdf(self, t: Any, *, by: Any = None, where: Any = None, level: float = 0.95) -> Estimate:
        """F(t) = Σ d 1(y ≤ t) / Σ d at one or more t, with logit intervals. Ordered categories will do."""
        item = self.item
        if item.column.kind == "ordered":
            thresholds, labels = self._levels(t)
        else:
            _require_numbers(item, "A distribution function")
            thresholds = _numbers("t", t)
            labels = pd.Index(thresholds)
        request = Request(self.design, [item], by, where, level, labels.set_names(["t"]))
        grid = np.tile(thresholds, (request.domains.count, 1))
        linear = request.shares(item.cumulative_totals(request.domains, grid))
        order, shares = np.argsort(thresholds), np.clip(linear.estimate, 0, 1).reshape(grid.shape)
        shares[:, order] = made_monotone(shares[:, order])
        return request.proportions(linear, shares.ravel(), f"Share with {item.label} <= t", item.label)

    @remembered
    def quantile(
        self,
        q: Any = 0.5,
        *,
        by: Any = None,
        where: Any = None,
        level: float = 0.95,
        interval: str = "woodruff",
    ) -> Estimate:
        """The smallest value v with F(v) ≥ q: the rule "math", R survey's default.

        Woodruff's interval holds the quantiles at q ± t se(F). `interval="survey"` centres it on F(v)
        instead, as R survey does, which misses more often where values are tied. The standard error is the
        length of that interval over 2t.
        """
        _require_numbers(self.item, "A quantile")
        probabilities = _numbers("q", q)
        if ((probabilities < 0) | (probabilities > 1)).any():
            raise DataError(f"q={q!r} must lie between 0 and 1: the 90th percentile is 0.9.")
        request = Request(
            self.design, [self.item], by, where, level, pd.Index(probabilities, name="quantile")
        )
        return quantiles(
            request, self.item, probabilities, one_of("interval", interval, INTERVALS, any_case=True)
        )

    def _levels(self, wanted: Any) -> tuple[np.ndarray, pd.Index]:
        """The codes and labels of the variable's levels, or of those wanted."""
        item, frame = self.item, self.design.frame
        labels: list[Any] = list(item.column.levels)
        codes = np.arange(len(labels), dtype=float)
        if not item.column.is_categorical:
            codes = np.unique(item.observed[~np.isnan(item.observed) & self.design.in_sample])
            if np.isin(codes, (0, 1)).all():
                codes = np.array([0.0, 1.0])
            if wanted is not None:
                codes = _numbers("category", wanted)
            elif len(codes) > MOST_NUMERIC_LEVELS:
                raise DataError(
                    f"Column {item.label!r} has {len(codes):,} different numbers. Use cdf(), name the "
                    "category, or make the column categorical."
                )
            flags = item.label in frame.columns and pd.api.types.infer_dtype(frame[item.label]) == "boolean"
            labels = [
                (bool if flags else int)(code) if code.is_integer() else code for code in codes.tolist()
            ]
        elif wanted is not None:
            chosen = as_labels(wanted)
            if not chosen or any(label not in labels for label in chosen):
                raise DataError(
                    f"Column {item.label!r} has the levels {listing(labels, 12)}, not {wanted!r}."
                )
            codes, labels = np.array([labels.index(label) for label in chosen], dtype=float), chosen
        return codes, pd.Index(labels, name=item.label, tupleize_cols=False)


def _require_numbers(item: Item, subject: str) -> None:
    if item.column.is_categorical:
        raise DataError(
            f"{subject} needs numbers, and column {item.label!r} holds categories. Use proportion(), "
            "or convert the column."
        )


def _numbers(argument: str, given: Any) -> np.ndarray:
    try:
        values = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim != 1 or len(values) == 0 or np.isnan(values).any():
        raise DataError(f"{argument}= must be a number or a list of numbers, none missing.")
    check_limit("grid points", len(values), f"{argument}=", "Ask for fewer.")
    return values
