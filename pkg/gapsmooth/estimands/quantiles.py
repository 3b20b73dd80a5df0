"""Quantiles, with Woodruff's intervals."""

import numpy as np
from scipy import sparse

from gapsmooth.design.domains import Domains
from gapsmooth.estimands.intervals import critical_value
from gapsmooth.estimands.items import Item
from gapsmooth.estimands.results import Answer, Request

INTERVALS = ("woodruff", "survey")
UNBOUNDED = "A limit is missing: the sample has too few values beyond this quantile to bound it."
TIED = "The interval is one value, which many rows share."
NO_SE = "No standard error: the share of rows up to this value does not vary between samples."


def made_monotone(cumulative: np.ndarray) -> np.ndarray:
    """An imputed distribution function can dip: take the middle of its monotone envelopes, row by row."""
    above = np.maximum.accumulate(cumulative, axis=-1)
    below = np.minimum.accumulate(cumulative[..., ::-1], axis=-1)[..., ::-1]
    return (above + below) / 2


class Distributions:
    """The estimated distribution function of each domain."""

    def __init__(self, domains: Domains, item: Item) -> None:
        self.steps = []
        for rows in domains.members():
            values, counts = item.distribution(rows)
            held = counts > 0
            cumulative = np.cumsum(counts[held])
            self.steps.append((values[held], cumulative / cumulative[-1:]))

    def invert(self, shares: np.ndarray) -> np.ndarray:
        """The smallest value v with F(v) ≥ share, for each domain's shares. NaN outside [0, 1]."""
        shares = shares.reshape(len(self.steps), -1)
        found = np.full(shares.shape, np.nan)
        for domain, (values, cumulative) in enumerate(self.steps):
            if len(values):
                # A share that a sum of weights meets exactly must not depend on how that sum rounds.
                found[domain] = values.take(np.searchsorted(cumulative, shares[domain] - 1e-12), mode="clip")
        return np.where((shares >= 0) & (shares <= 1), found, np.nan).ravel()


def quantiles(request: Request, item: Item, probabilities: np.ndarray, interval: str) -> Answer:
    distributions = Distributions(request.domains, item)
    p = np.tile(probabilities, request.domains.count)
    estimate = distributions.invert(p)
    linear = request.shares(
        item, item.cumulative_totals(request.domains, estimate.reshape(-1, request.width))
    )
    found = request.uncertainty(linear)
    reached, share_se = np.clip(linear.estimate, 0, 1), found.se
    t = critical_value(found.df, request.level)
    lower, upper = (distributions.invert(reached + sign * t * share_se) for sign in (-1, 1))
    varies = share_se > 0
    se = np.where(varies, upper - lower, np.nan) / (2 * t)
    if interval == "woodruff":
        # The design effect is measured at the estimate, and carried to p.
        binomial = reached * (1 - reached)
        measured = varies & (binomial > 0)
        per_unit = np.where(
            measured, share_se**2 / np.where(measured, binomial, 1), 1 / request.effective_size
        )
        margin = t * np.sqrt(p * (1 - p) * per_unit)
        lower, upper = distributions.invert(p - margin), distributions.invert(p + margin)
        lower[p == 0], upper[p == 1] = np.nan, np.nan
        lower[p == 1], upper[p == 0] = estimate[p == 1], estimate[p == 0]
        se = np.where(se > 0, se, (upper - lower) / (2 * t))
        found.notes[(share_se == 0) & ~found.exact & ~np.isnan(t)] = ""
    else:
        lower[~varies] = upper[~varies] = np.nan
    open_ended = (found.notes == "") & np.isnan(lower + upper)
    found.notes[open_ended] = UNBOUNDED
    found.notes[(found.notes == "") & (lower == upper)] = TIED
    lower[found.exact] = upper[found.exact] = estimate[found.exact]
    found.se = np.where(found.exact, 0.0, np.where(varies, se, np.nan))
    found.notes[np.isin(found.notes, ["", TIED]) & np.isnan(found.se)] = NO_SE
    # Quantiles are correlated as the shares below them are.
    slopes = np.nan_to_num(found.se / np.where(varies, share_se, np.inf))
    found.variances = found.variances.mapped(sparse.diags_array(slopes, format="csr"))
    found.influence = linear.scaled(-slopes)
    title = f"Quantiles of {item.label}, by rule 'math': the smallest value with F >= q"
    return request.result(estimate, found, (lower, upper), title, item.label, "Woodruff")
