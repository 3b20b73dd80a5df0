"""From linearised estimates to an `Estimate`: degrees of freedom, intervals, and the reasons for none."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.limits import check_limit
from gapsmooth.design.domains import Domains, read_domains
from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.estimands.estimate import NO_VARIANCE, UNKNOWN_VARIANCE, Estimate, root
from gapsmooth.estimands.intervals import Limits, check_level, proportion_limits, t_limits
from gapsmooth.estimands.items import Item, Totals
from gapsmooth.estimands.linearise import Linearised, Variances, variances

ONE_UNIT = "No interval: all its observed rows lie in one PSU, so its variance cannot be estimated."
NO_RESPONDENT = "No interval: every value in it is imputed."
NO_DENOMINATOR = "No estimate: the denominator is zero."
EXACT = "No sampling error: all of it was enumerated."
NO_CASE = "None or all of its rows are cases: the interval is binomial, on the effective sample size."
LOST_REPLICATES = "Replicates in which its denominator is zero are left out of the variance."


@dataclass
class Uncertainty:
    """Per estimate. `df` is NaN where there can be no interval, and `notes` says why."""

    variances: Variances
    se: np.ndarray
    df: np.ndarray
    exact: np.ndarray
    notes: np.ndarray


class Request:
    """One call of an estimand: its domains, and the `width` values that it estimates in each."""

    def __init__(
        self,
        design: SampleDesign,
        items: Sequence[Item],
        by: Any,
        where: Any,
        level: float,
        values: pd.Index | None = None,
    ) -> None:
        self.design, self.level, self.values = design, check_level(level), values
        self.width = 1 if values is None else len(values)
        rows, self.imputed = design.in_sample, None
        for item in items:
            rows = rows & item.eligible
            if item.imputed is not None:
                self.imputed = item.imputed if self.imputed is None else self.imputed | item.imputed
        self.domains, self.labels = read_domains(design.frame, rows, by, where)
        # Each row holds several sparse entries per value while the variance is made.
        check_limit(
            "dense cells", 4 * len(rows) * self.width, "The estimate", "Ask for fewer values at once."
        )

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Domain sums, repeated for each value."""
        return np.repeat(np.bincount(self.domains.codes + 1, values, self.domains.count + 1)[1:], self.width)

    def shares(self, totals: Totals) -> Linearised:
        """Totals over their domain's size."""
        weights = self.design.weights
        members = self.domains.spread(np.ones((len(weights), self.width)))
        return Linearised.ratio(totals, Totals(weights @ members, members))

    def effective_size(self) -> np.ndarray:
        """Kish's (Σ d)² / Σ d² (1 - f) over the observed rows; infinite where nothing is unknown."""
        weights, covered = self.design.weights, self.design.inclusion
        if self.imputed is not None:
            observed = weights * ~self.imputed
            response = (self.sums(observed) / np.maximum(self.sums(weights), 1e-300))[:: self.width]
            weights, covered = observed, covered * response[self.domains.codes]
        spread = self.sums(weights**2 * (1 - covered))
        return np.divide(self.sums(weights) ** 2, spread, out=np.full(len(spread), np.inf), where=spread > 0)

    def uncertainty(self, linear: Linearised) -> Uncertainty:
        design, imputed = self.design, self.imputed
        parts, lost = variances(design, linear, imputed is not None)
        se = root(parts.total.diagonal())
        se[se <= (1e-11 if design.calibrations else 1e-13) * np.abs(linear.estimate)] = 0
        support = design.support(self.domains, None if imputed is None else ~imputed)
        if imputed is not None and imputed.any():
            # Imputed rows add no evidence on the spread of y: only units that hold a respondent count.
            seen = design.support(Domains(np.where(imputed, -1, self.domains.codes), self.domains.count))
            gaps = self.sums(imputed)[:: self.width] > 0
            df = np.where(gaps & ~seen.enumerated, np.minimum(support.df, seen.df), support.df)
            lone = seen.one_unit | (self.sums(~imputed)[:: self.width] == 1)
            support = replace(support, df=df, one_unit=support.one_unit | (gaps & lone))
        one_unit, exact = (np.repeat(flags, self.width) for flags in (support.one_unit, support.enumerated))
        exact &= se == 0
        if imputed is not None:
            exact &= self.sums(imputed) == 0
        one_unit &= ~exact
        undefined = np.isnan(linear.estimate)
        se[undefined | (one_unit & (linear.denominator is not None))] = np.nan
        notes = np.full(len(se), "", dtype=object)
        notes[lost > 0] = LOST_REPLICATES
        notes[se == 0] = NO_VARIANCE
        notes[exact] = EXACT
        notes[np.isnan(se)] = UNKNOWN_VARIANCE
        notes[one_unit] = ONE_UNIT
        unusable = np.isnan(se) | one_unit
        if imputed is not None:
            unobserved = self.sums(~imputed) == 0
            notes[unobserved], se[unobserved] = NO_RESPONDENT, np.nan
            unusable |= unobserved
        notes[undefined] = NO_DENOMINATOR
        return Uncertainty(
            parts, se, np.where(unusable, np.nan, np.repeat(support.df, self.width)), exact, notes
        )

    def symmetric(self, linear: Linearised, title: str, label: Hashable) -> Estimate:
        found = self.uncertainty(linear)
        se = np.where((found.se > 0) | found.exact, found.se, np.nan)
        limits = t_limits(linear.estimate, se, found.df, self.level)
        return self.result(linear.estimate, found, limits, title, label, "t")

    def proportions(self, linear: Linearised, shares: np.ndarray, title: str, label: Hashable) -> Estimate:
        """`shares` are the estimates of `linear`, brought into [0, 1]."""
        shares = np.where(np.abs(shares - 1) < 1e-13, 1.0, shares)
        found = self.uncertainty(linear)
        edge = ((shares == 0) | (shares == 1)) & ~found.exact & ~np.isnan(found.df)
        found.notes[edge] = NO_CASE
        limits = proportion_limits(shares, found.se, found.df, self.level, self.effective_size())
        usable = ~np.isnan(found.df) & ((found.se > 0) | edge)
        lower, upper = (np.select([found.exact, usable], [shares, limit], np.nan) for limit in limits)
        return self.result(shares, found, (lower, upper), title, label, "logit")

    def result(
        self,
        estimate: np.ndarray,
        found: Uncertainty,
        limits: Limits,
        title: str,
        label: Hashable,
        interval: str,
    ) -> Estimate:
        return Estimate(
            estimate,
            found.variances,
            found.df,
            index=self._index(label),
            level=self.level,
            title=title,
            interval=interval,
            se=found.se,
            limits=limits,
            notes=found.notes,
            n_imputed=None if self.imputed is None else self.sums(self.imputed).astype(int),
        )

    def _index(self, label: Hashable) -> pd.Index:
        labels, values = self.labels, self.values
        if labels is None:
            return pd.Index([label], dtype=object, tupleize_cols=False) if values is None else values
        if values is None:
            return labels
        outer = labels.repeat(self.width)
        inner = values.take(np.tile(np.arange(self.width), len(labels)))
        return pd.MultiIndex.from_arrays([*(outer.get_level_values(name) for name in labels.names), inner])
