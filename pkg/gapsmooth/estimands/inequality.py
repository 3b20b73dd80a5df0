"""Gini's coefficient, and the share below a poverty line that is itself estimated."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from scipy import sparse

from gapsmooth.data.arguments import positive_number
from gapsmooth.design.domains import Domains
from gapsmooth.errors import DataError
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.influence import Influence
from gapsmooth.estimands.items import Item
from gapsmooth.estimands.results import Answer, Request
from gapsmooth.estimands.rowwise import Fitted, fit_domains
from gapsmooth.estimands.scope import Scope, Where
from gapsmooth.estimands.summaries import require_numbers


def gini(scope: Scope, y: Hashable) -> Answer:
    item = scope.item(y)
    require_numbers(item, "A Gini coefficient")
    request = Request(scope, [item])
    if isinstance(item, CompleteItem):
        item.check(request.domains.codes >= 0)
        linear = fit_domains(request, lambda rows, _: _fit_gini(item, rows, scope.design.weights[rows]))
    else:
        laws = [item.distribution(rows) for rows in request.domains.members()]
        totals = item.function_totals(
            request.domains, lambda values, number: _gini_scores(values, *laws[number])
        )
        estimates = np.concatenate([_gini(*law) for law in laws])
        linear = replace(Influence.of(scope.design, item, totals), estimate=estimates)
    found = request.uncertainty(linear)
    found.notes[np.isnan(linear.estimate)] = "No estimate: the total is not positive."
    # A sample that lacks the richest has a small coefficient and a small variance, so t limits fall short.
    found.df = np.minimum(found.df, scope.design.df_of_tails(linear.scores))
    return request.with_limits(found, f"Gini coefficient of {item.label}", item.label, "log")


def _fit_gini(item: Item, rows: np.ndarray, weights: np.ndarray) -> Fitted:
    values, counts = item.distribution(rows)
    order = np.argsort(item.observed[rows])
    scores = _gini_scores(item.observed[rows], values, counts)
    return Fitted(
        _gini(values, counts),
        scores[:, None],
        lambda others: np.array([_gini(values, other[order]) for other in others]),
    )


def _gini(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Σ Σ d d' |y - y'| / (2 N Y), for sorted values."""
    size, total = counts.sum(), counts @ values
    balance = 2 * np.cumsum(counts) - counts - size
    return np.array(
        [(counts * balance) @ (values - values[:1]) / (size * total) if size * total > 0 else np.nan]
    )


def _gini_scores(points: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The derivative of the coefficient in the weight of a row at each point."""
    size, total, (coefficient,) = counts.sum(), counts @ values, _gini(values, counts)
    if np.isnan(coefficient):
        return np.zeros(points.shape)
    place = np.searchsorted(values, points)
    count_below, total_below = (np.append(0, np.cumsum(part))[place] for part in (counts, counts * values))
    distance = points * (2 * count_below - size) + total - 2 * total_below
    return distance / (size * total) - coefficient * (1 / size + points / total)


def poverty_rate(scope: Scope, y: Hashable, share: float, among: Where) -> Answer:
    """F(share × median), whose influence is that of F at a fixed line, plus its density times the line's.

    A median moves in steps, so replicates apply to the influence and do not find the line again.
    """
    item, share = scope.item(y), positive_number("share", share)
    require_numbers(item, "A poverty rate")
    if share > 2:
        raise DataError(
            f"share={share:g} is a share of the median, such as 0.6. For a fixed line, use cdf()."
        )
    request = Request(scope, [item])
    everyone = _line_setters(scope, item, among, request.domains)
    values, counts = item.distribution(everyone.domains.members()[0])
    # Where the weights reach a half exactly, this is the upper of the two middle values, as in R laeken.
    median = values[np.searchsorted(np.cumsum(counts), (0.5 + 1e-12) * counts.sum())]
    line = share * median
    if line <= 0:
        raise DataError(
            f"The median of {item.label!r} is {median:g}, which sets no line. Use among=, or cdf()."
        )

    under_line = np.full((request.domains.count, 1), np.nextafter(line, -np.inf))
    poor = request.shares(item, item.cumulative_totals(request.domains, under_line))
    lower_half = everyone.shares(item, item.cumulative_totals(everyone.domains, np.array([[median]])))
    width = _bandwidth(values, counts, int(np.sum(everyone.domains.codes >= 0)))
    at_line = [_density(line, *item.distribution(rows), width) for rows in request.domains.members()]
    slopes = -share * np.array([at_line]) / _density(median, values, counts, width)
    linear = replace(poor + lower_half.mapped(sparse.csr_array(slopes)), estimate=poor.estimate)
    title = f"Share with {item.label} below {100 * share:g}% of the median"
    answer = request.proportions(linear, np.clip(poor.estimate, 0, 1), title, item.label)
    answer.estimate.extra["line"] = line
    return answer


def _line_setters(scope: Scope, item: Item, among: Where, counted: Domains) -> Request:
    """The rows whose median sets the line: all who were asked, unless `among` picks some."""
    whole = replace(scope, named=[item.label], by=None, where=among)
    rows = Request(whole, [item]).domains.codes >= 0
    gaps = rows & np.isnan(item.observed) & (item.imputed is None) & (counted.codes < 0)
    if gaps.any() and (rows & ~gaps & (counted.codes < 0)).any():
        raise DataError(
            f"The poverty line is set by the median of the whole sample, and {item.label!r} has gaps outside "
            "where=. Impute them, or pick the rows that set the line with among=."
        )
    return Request(replace(whole, where=rows & ~gaps), [item])


def _bandwidth(values: np.ndarray, counts: np.ndarray, n: int) -> float:
    """Silverman's rule. The quartiles keep a few large incomes from deciding it."""
    shares = counts / counts.sum()
    low, high = values[np.searchsorted(np.cumsum(shares), [0.25, 0.75])]
    spread = np.sqrt(shares @ (values - shares @ values) ** 2)
    return 0.9 * (min(spread, (high - low) / 1.34) or spread or 1.0) * n**-0.2


def _density(point: float, values: np.ndarray, counts: np.ndarray, width: float) -> float:
    """A Gaussian kernel estimate, less the constant factor that cancels in a ratio of two."""
    return counts @ np.exp(-0.5 * ((values - point) / width) ** 2) / (counts.sum() or 1.0)
