"""From influence to an `Estimate`: degrees of freedom, intervals, and the reasons for none."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gapsmooth.data.limits import check_limit
from gapsmooth.design.domains import Domains, read_domains
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.figures import NO_VARIANCE, UNKNOWN_VARIANCE, root
from gapsmooth.estimands.influence import Influence, Variances
from gapsmooth.estimands.intervals import LIMIT_RULES, Limits, check_level, proportion_limits
from gapsmooth.estimands.items import Item, Totals
from gapsmooth.estimands.scope import Scope
from gapsmooth.estimands.standardising import standard_cells

ONE_UNIT = "No interval: all its observed rows lie in one PSU, so its variance cannot be estimated."
NO_RESPONDENT = "No interval: every value in it is imputed."
NO_DENOMINATOR = "No estimate: the denominator is zero."
EXACT = "No sampling error: all of it was enumerated."
NO_CASE = "None or all of its rows are cases: the interval is binomial, on the effective sample size."
LOST_REPLICATES = "Replicates in which it is undefined are left out of the variance."
EMPTY_CELL = "No estimate: it has no row, or a denominator of zero, in a group of the standard. Merge groups."


class Answer(NamedTuple):
    """An analysis of one table. The influence is as large as the table, so an `Estimate` does not keep it."""

    estimate: Estimate
    influence: Influence


@dataclass
class Uncertainty:
    """Per estimate. `df` is NaN where there can be no interval, and `notes` says why."""

    influence: Influence
    variances: Variances
    se: np.ndarray
    df: np.ndarray
    exact: np.ndarray
    notes: np.ndarray


class Request:
    """One call of an estimand: its domains, and the `width` values that it estimates in each.

    Totals are taken over `cells`: the domains, each split by the groups of any standard population.
    """

    def __init__(self, scope: Scope, items: Sequence[Item], values: pd.Index | None = None) -> None:
        design = self.design = scope.design
        self.level, self.values, self._filled = check_level(scope.level), values, scope.filled_rows
        self.width = 1 if values is None else len(values)
        rows, self.imputed = scope.rows, None
        for item in items:
            rows = rows & item.eligible
            if item.imputed is not None:
                self.imputed = item.imputed if self.imputed is None else self.imputed | item.imputed
        self.domains, self.labels = read_domains(design.frame, rows, scope.by, scope.where)
        self.cells, self._standard = self.domains, None
        if scope.standardize is not None:
            self.cells, self._standard = standard_cells(
                design.frame, self.domains, scope.standardize, self.width
            )
        # Each row holds several sparse entries per value while the variance is made.
        check_limit(
            "dense cells", 4 * len(rows) * self.width, "The estimate", "Ask for fewer values at once."
        )

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Domain sums, repeated for each value."""
        return np.repeat(np.bincount(self.domains.codes + 1, values, self.domains.count + 1)[1:], self.width)

    def sizes(self) -> Influence:
        """The estimated size of each cell, repeated for each value."""
        members = self.cells.spread(np.ones((len(self.cells.codes), self.width)))
        return Influence(self.design, self.design.weights @ members, members)

    def shares(self, item: Item, totals: Totals) -> Influence:
        return self.ratios(Influence.of(self.design, item, totals), self.sizes())

    def ratios(self, top: Influence, bottom: Influence) -> Influence:
        ratios = top.over(bottom)
        return ratios if self._standard is None else ratios.mapped(self._standard)

    @cached_property
    def effective_size(self) -> np.ndarray:
        """Kish's (Σ d)² / Σ d² (1 - f) over the observed rows; infinite where nothing is unknown."""
        weights, covered = self.design.weights, self.design.inclusion
        if self.imputed is not None:
            observed = weights * ~self.imputed
            response = (self.sums(observed) / np.maximum(self.sums(weights), 1e-300))[:: self.width]
            weights, covered = observed, covered * response[self.domains.codes]
        spread = self.sums(weights**2 * (1 - covered))
        return np.divide(self.sums(weights) ** 2, spread, out=np.full(len(spread), np.inf), where=spread > 0)

    def uncertainty(self, linear: Influence, is_total: bool = False) -> Uncertainty:
        design, imputed = self.design, self.imputed
        parts = linear.variances()
        se = root(parts.total.diagonal())
        se[se <= (1e-11 if design.calibrations else 1e-13) * np.abs(linear.estimate)] = 0
        support = design.support(self.domains, None if imputed is None else ~imputed)
        if imputed is not None and imputed.any():
            # Imputed rows add no evidence on the spread of y: only units that hold a respondent count.
            respondents = Domains(np.where(imputed, -1, self.domains.codes), self.domains.count)
            seen = design.support(respondents, strict=True)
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
        se[undefined | (one_unit & (not is_total))] = np.nan
        notes = np.full(len(se), "", dtype=object)
        notes[linear.lost_replicates] = LOST_REPLICATES
        notes[se == 0] = NO_VARIANCE
        notes[exact] = EXACT
        notes[np.isnan(se)] = UNKNOWN_VARIANCE
        notes[one_unit] = ONE_UNIT
        unusable = np.isnan(se) | one_unit
        if imputed is not None:
            unobserved = self.sums(~imputed) == 0
            notes[unobserved], se[unobserved] = NO_RESPONDENT, np.nan
            unusable |= unobserved
        notes[undefined] = NO_DENOMINATOR if self._standard is None else EMPTY_CELL
        df = linear.df_with_draws(np.repeat(support.df, self.width), se**2)
        return Uncertainty(linear, parts, se, np.where(unusable, np.nan, df), exact, notes)

    def with_limits(self, found: Uncertainty, title: str, label: Hashable, interval: str = "t") -> Answer:
        estimate = found.influence.estimate
        se = np.where((found.se > 0) | found.exact, found.se, np.nan)
        if interval == "log":
            found.df = np.minimum(found.df, found.influence.df_of_residuals(found.se**2))
        limits = LIMIT_RULES[interval](estimate, se, found.df, self.level)
        return self.result(estimate, found, limits, title, label, interval)

    def proportions(self, linear: Influence, shares: np.ndarray, title: str, label: Hashable) -> Answer:
        """`shares` are the estimates of `linear`, brought into [0, 1]."""
        shares = np.where(np.abs(shares - 1) < 1e-13, 1.0, shares)
        found = self.uncertainty(linear)
        edge = ((shares == 0) | (shares == 1)) & ~found.exact & ~np.isnan(found.df)
        found.notes[edge] = NO_CASE
        limits = proportion_limits(shares, found.se, found.df, self.level, self.effective_size)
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
    ) -> Answer:
        imputed = self._filled if self.imputed is None else self.imputed
        result = Estimate(
            estimate,
            found.variances,
            found.df,
            index=self._index(label),
            level=self.level,
            title=title if self._standard is None else f"{title}, standardised",
            interval=interval,
            se=found.se,
            limits=limits,
            notes=found.notes,
            n_imputed=None if imputed is None else self.sums(imputed).astype(int),
        )
        result.n = self.sums(self.design.weights > 0).astype(int)
        result.srs_variance = self._srs_variance(found.influence, result.n)
        return Answer(result, found.influence)

    def _srs_variance(self, linear: Influence, n: np.ndarray) -> np.ndarray:
        """The variance from a simple random sample of each domain's n rows, with nothing missing."""
        size = self.sums(self.design.weights)
        unsampled = size - n if self.design.weights_expand else size
        return np.where((n > 1) & (unsampled > 0), unsampled, np.nan) * linear.squared_spread(size) / (n - 1)

    def _index(self, label: Hashable) -> pd.Index:
        labels, values = self.labels, self.values
        if labels is None:
            return pd.Index([label], dtype=object, tupleize_cols=False) if values is None else values
        if values is None:
            return labels
        outer = labels.repeat(self.width)
        inner = values.take(np.tile(np.arange(self.width), len(labels)))
        return pd.MultiIndex.from_arrays(
            [part.get_level_values(name) for part in (outer, inner) for name in part.names]
        )
