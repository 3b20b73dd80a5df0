"""Estimates with each row's influence on them, from which every variance is made."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations as pairs_of

import numpy as np
from scipy import sparse

from gapsmooth.design.covariance import Covariance, Term, squares
from gapsmooth.design.matrices import Matrix, dense, scale_columns
from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.estimands.items import Item, Totals


@dataclass(frozen=True)
class Variances:
    """An estimate's covariance and, after imputation, its part due to nonresponse and the naive one."""

    total: Covariance
    nonresponse: Covariance | None = None
    naive: Covariance | None = None

    def mapped(self, combinations: sparse.csr_array) -> "Variances":
        parts = (
            None if part is None else part.mapped(combinations) for part in (self.nonresponse, self.naive)
        )
        return Variances(self.total.mapped(combinations), *parts)


@dataclass(frozen=True)
class Nonresponse:
    """What one imputed item adds to the error: `scores` are the u of `Totals`, and `between` is as there."""

    item: Item
    scores: Matrix
    between: np.ndarray


@dataclass(frozen=True)
class Influence:
    """k estimates whose sampling error is about that of Σ d scores.

    `shifts` holds each replicate's estimates less the full sample's, NaN where a replicate has none. Without
    it they follow from the scores. `naive` is the influence if imputed values had been observed.
    """

    design: SampleDesign
    estimate: np.ndarray
    scores: Matrix
    shifts: np.ndarray | None = None
    nonresponse: tuple[Nonresponse, ...] = ()
    naive: "Influence | None" = None

    @classmethod
    def of(cls, design: SampleDesign, item: Item, totals: Totals) -> "Influence":
        parts: tuple[Nonresponse, ...] = ()
        if totals.nonresponse is not None:
            between = np.zeros((0, len(totals.estimate))) if totals.between is None else totals.between
            parts = (Nonresponse(item, totals.nonresponse.tocsr(), between),)
        naive = None if totals.naive is None else cls(design, totals.estimate, totals.naive.tocsr())
        return cls(design, totals.estimate, totals.scores.tocsr(), None, parts, naive)

    def scaled(self, factors: np.ndarray) -> "Influence":
        """Each estimate times its factor."""
        return self._changed(lambda matrix: scale_columns(matrix, factors))

    def mapped(self, combinations: sparse.csr_array) -> "Influence":
        """The linear combinations in the columns of a k by m matrix."""
        return self._changed(lambda matrix: matrix @ combinations)

    def _changed(self, change: Callable[[Matrix], Matrix]) -> "Influence":
        return Influence(
            self.design,
            dense(change(self.estimate[None]))[0],
            change(self.scores),
            None if self.shifts is None else dense(change(self.shifts)),
            tuple(Nonresponse(p.item, change(p.scores), dense(change(p.between))) for p in self.nonresponse),
            None if self.naive is None else self.naive._changed(change),
        )

    def __add__(self, other: "Influence") -> "Influence":
        parts = {id(part.item): part for part in self.nonresponse}
        for part in other.nonresponse:
            if (own := parts.get(id(part.item))) is not None:
                part = Nonresponse(part.item, own.scores + part.scores, _sum(own.between, part.between))
            parts[id(part.item)] = part
        is_linear = self.shifts is None and other.shifts is None
        is_complete = self.naive is None and other.naive is None
        return Influence(
            self.design,
            self.estimate + other.estimate,
            self.scores + other.scores,
            None if is_linear else self._replicate_shifts() + other._replicate_shifts(),
            tuple(parts.values()),
            None if is_complete else (self.naive or self) + (other.naive or other),
        )

    def over(self, bottom: "Influence") -> "Influence":
        """R = Y / X, with scores (y - R x) / X. It is NaN where X is zero."""
        defined = bottom.estimate != 0
        divisor = np.where(defined, bottom.estimate, np.inf)
        ratio = self.estimate / divisor
        linear = (self + bottom.scaled(-ratio)).scaled(1 / divisor)
        return replace(linear._stretched(bottom), estimate=np.where(defined, ratio, np.nan))

    def _stretched(self, bottom: "Influence") -> "Influence":
        """A replicate's ratio differs from the full sample's by exactly Σ (w_r - d) scores X / X_r."""
        if self.design.replicates is None:
            return self
        totals = bottom.estimate + bottom._replicate_shifts()
        totals[np.abs(totals) <= 1e-10 * np.abs(bottom.estimate)] = np.nan
        naive = None if self.naive is None else self.naive._stretched(bottom.naive or bottom)
        return replace(self, shifts=self._replicate_shifts() * bottom.estimate / totals, naive=naive)

    def _replicate_shifts(self) -> np.ndarray:
        if self.shifts is not None:
            return self.shifts
        assert self.design.replicates is not None
        return self.design.replicates.shifts(self.scores, self.design.weights)

    @property
    def lost_replicates(self) -> np.ndarray:
        """For each estimate, whether some replicate has none."""
        return (
            np.zeros(len(self.estimate), bool) if self.shifts is None else np.isnan(self.shifts).any(axis=0)
        )

    def variances(self) -> Variances:
        total = self._sampling_variance()
        if self.naive is None and not self.nonresponse:
            return Variances(total)
        design, size = self.design, len(self.estimate)
        drawn = Covariance(size, tuple(squares(p.between, np.ones(len(p.between))) for p in self.nonresponse))
        total += drawn
        if design.inclusion.any():
            # A finite-population correction must not shrink the variance due to nonresponse.
            total += self._nonresponse_variance(design.inclusion * design.weights**2)
        nonresponse = self._nonresponse_variance(design.weights**2) + drawn
        return Variances(total, nonresponse, (self.naive or self)._sampling_variance())

    def _sampling_variance(self) -> Covariance:
        replicates = self.design.replicates
        if replicates is None or self.shifts is None:
            return self.design.factored_covariance(self.scores)
        term = replicates.term(np.nan_to_num(self.shifts), ~np.isnan(self.shifts))
        return Covariance(len(self.estimate), (term,))

    def _nonresponse_variance(self, factors: np.ndarray) -> Covariance:
        terms = [squares(part.scores, factors) for part in self.nonresponse]
        for a, b in pairs_of(self.nonresponse, 2):
            shared = a.item.nonresponse_overlap(b.item) * factors
            terms += [Term(a.scores, shared, b.scores), Term(b.scores, shared, a.scores)]
        return Covariance(len(self.estimate), tuple(terms))

    def df_with_draws(self, df: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Satterthwaite's degrees of freedom, at most `df`: the variance between m draws has m - 1."""
        draws = [part.between for part in self.nonresponse if len(part.between) > 1]
        if not draws:
            return df
        shares = [
            np.square(between).sum(axis=0) / np.where(variance > 0, variance, np.inf) for between in draws
        ]
        inverse = (1 - sum(shares)) ** 2 / df
        inverse += sum(share**2 / (len(between) - 1) for share, between in zip(shares, draws, strict=True))
        return np.minimum(df, 1 / np.maximum(inverse, 1e-300))

    def df_of_residuals(self, variance: np.ndarray) -> np.ndarray:
        """Satterthwaite's 2 V² / Σ (d u)⁴, small when a few respondents carry the nonresponse variance."""
        fourth, weights = np.zeros(len(variance)), self.design.weights / self.design.weights.max()
        for part in self.nonresponse:
            # Two items' parts may cancel in V, so neither is set against less than its own variance.
            own = np.fmax(variance / self.design.weights.max() ** 2, weights**2 @ part.scores**2)
            fourth += weights**4 @ scale_columns(part.scores, np.where(own > 0, own, np.inf) ** -0.5) ** 4
        return np.maximum(np.round(2 / np.maximum(fourth, 1e-300)), 2)

    def squared_spread(self, size: np.ndarray) -> np.ndarray:
        """Σ d (z - mean z)² over domains of this estimated size, for scores z with nothing missing."""
        weights = self.design.weights
        squared = weights @ self.scores**2
        spread = squared - (weights @ self.scores) ** 2 / np.where(size > 0, size, np.inf)
        for part in self.nonresponse:
            spread -= weights @ part.scores**2
        return np.where(spread > 1e-12 * squared, spread, np.nan)


def _sum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of two sets of draws, either of which may be empty."""
    return a + b if len(a) and len(b) else a if len(a) else b
