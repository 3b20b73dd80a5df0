"""Totals, means, ratios, proportions, distribution functions and quantiles of one variable."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import as_labels, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.estimands.influence import Influence
from gapsmooth.estimands.items import Item
from gapsmooth.estimands.quantiles import INTERVALS, made_monotone, quantiles
from gapsmooth.estimands.results import Answer, Request
from gapsmooth.estimands.scope import Scope

MOST_NUMERIC_LEVELS = 100


def total(scope: Scope, y: Hashable) -> Answer:
    item = scope.item(y)
    codes, labels = read_levels(scope, item, None) if item.column.is_categorical else (None, None)
    request = Request(scope, [item], labels)
    totals = item.totals(request.cells) if codes is None else item.level_totals(request.cells, codes)
    found = request.uncertainty(Influence.of(scope.design, item, totals), is_total=True)
    return request.with_limits(found, f"Total of {item.label}", item.label, _interval(item))


def mean(scope: Scope, y: Hashable) -> Answer:
    item = scope.item(y)
    if item.column.is_categorical:
        return proportion(scope, y, None)
    request = Request(scope, [item])
    linear, title = request.shares(item, item.totals(request.cells)), f"Mean of {item.label}"
    imputed = scope.filled.get(y) if item.imputed is None else item.imputed
    if (
        imputed is not None
        and imputed.any()
        and np.isin(item.observed[~np.isnan(item.observed)], (0, 1)).all()
    ):
        return request.proportions(linear, np.clip(linear.estimate, 0, 1), title, item.label)
    return request.with_limits(request.uncertainty(linear), title, item.label, _interval(item))


def ratio(scope: Scope, y: Hashable, denominator: Hashable) -> Answer:
    top, bottom = scope.item(y), scope.item(denominator)
    for item in (top, bottom):
        require_numbers(item, "A ratio")
    request = Request(scope, [top, bottom])
    above, below = (Influence.of(scope.design, item, item.totals(request.cells)) for item in (top, bottom))
    found = request.uncertainty(request.ratios(above, below))
    interval = _interval(top) if (below.estimate >= 0).all() else "t"
    title = f"Ratio of {top.label} to {bottom.label}"
    return request.with_limits(found, title, f"{top.label}/{bottom.label}", interval)


def proportion(scope: Scope, y: Hashable, category: Any) -> Answer:
    item = scope.item(y)
    codes, labels = read_levels(scope, item, category)
    request = Request(scope, [item], labels)
    linear = request.shares(item, item.level_totals(request.cells, codes))
    shares = valid_shares(linear.estimate, len(codes)) if category is None else np.clip(linear.estimate, 0, 1)
    return request.proportions(linear, shares, f"Proportions of {item.label}", item.label)


def cdf(scope: Scope, y: Hashable, t: Any) -> Answer:
    item = scope.item(y)
    if item.column.kind == "ordered":
        thresholds, labels = read_levels(scope, item, t)
    else:
        require_numbers(item, "A distribution function")
        thresholds = read_numbers("t", t)
        labels = pd.Index(thresholds)
    request = Request(scope, [item], labels.set_names(["t"]))
    grid = np.tile(thresholds, (request.cells.count, 1))
    linear = request.shares(item, item.cumulative_totals(request.cells, grid))
    order, shares = np.argsort(thresholds), np.clip(linear.estimate, 0, 1).reshape(-1, len(thresholds))
    shares[:, order] = made_monotone(shares[:, order])
    return request.proportions(linear, shares.ravel(), f"Share with {item.label} <= t", item.label)


def quantile(scope: Scope, y: Hashable, q: Any, interval: str) -> Answer:
    item = scope.item(y)
    require_numbers(item, "A quantile")
    probabilities = read_numbers("q", q)
    if ((probabilities < 0) | (probabilities > 1)).any():
        raise DataError(f"q={q!r} must lie between 0 and 1: the 90th percentile is 0.9.")
    request = Request(scope, [item], pd.Index(probabilities, name="quantile"))
    return quantiles(request, item, probabilities, one_of("interval", interval, INTERVALS, any_case=True))


def valid_shares(estimates: np.ndarray, width: int) -> np.ndarray:
    """Runs of `width` shares that add up to one. After imputation, a rare level's can come out below zero."""
    shares = estimates.reshape(-1, width)
    if (shares < 0).any():
        shares = np.maximum(shares, 0)
        shares /= shares.sum(axis=1, keepdims=True)
    return np.minimum(shares, 1).ravel()


def _interval(item: Item) -> str:
    return "log" if item.amount else "t"


def read_levels(scope: Scope, item: Item, wanted: Any) -> tuple[np.ndarray, pd.Index]:
    """The codes and labels of the variable's levels, or of those wanted."""
    frame = scope.design.frame
    labels: list[Any] = list(item.column.levels)
    codes = np.arange(len(labels), dtype=float)
    if not item.column.is_categorical:
        codes = np.unique(item.observed[~np.isnan(item.observed) & scope.design.in_sample])
        if np.isin(codes, (0, 1)).all():
            codes = np.array([0.0, 1.0])
        if wanted is not None:
            codes = read_numbers("category", wanted)
        elif len(codes) > MOST_NUMERIC_LEVELS:
            raise DataError(
                f"Column {item.label!r} has {len(codes):,} different numbers. Use cdf(), name the "
                "category, or make the column categorical."
            )
        flags = item.label in frame.columns and pd.api.types.infer_dtype(frame[item.label]) == "boolean"
        labels = [(bool if flags else int)(code) if code.is_integer() else code for code in codes.tolist()]
    elif wanted is not None:
        chosen = as_labels(wanted)
        if not chosen or any(label not in labels for label in chosen):
            raise DataError(f"Column {item.label!r} has the levels {listing(labels, 12)}, not {wanted!r}.")
        codes, labels = np.array([labels.index(label) for label in chosen], dtype=float), chosen
    return codes, pd.Index(labels, name=item.label, tupleize_cols=False)


def require_numbers(item: Item, subject: str) -> None:
    if item.column.is_categorical:
        raise DataError(
            f"{subject} needs numbers, and column {item.label!r} holds categories. Use proportion(), "
            "or convert the column."
        )


def read_numbers(argument: str, given: Any) -> np.ndarray:
    try:
        values = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim != 1 or len(values) == 0 or np.isnan(values).any():
        raise DataError(f"{argument}= must be a number or a list of numbers, none missing.")
    check_limit("grid points", len(values), f"{argument}=", "Ask for fewer.")
    return values
