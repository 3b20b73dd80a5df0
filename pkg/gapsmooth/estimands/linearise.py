"""Totals and their ratios as weighted sums of scores, from which every variance is made."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gapsmooth.design.covariance import Covariance, squares
from gapsmooth.design.matrices import scale_columns
from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.estimands.items import Totals


@dataclass(frozen=True)
class Linearised:
    """k estimates whose error is about that of Σ d scores.

    `nonresponse` holds independent parts u, each as in `Totals`. A ratio keeps its `denominator`,
    so that replicates can recompute it; it is NaN where that is zero.
    """

    estimate: np.ndarray
    scores: sparse.csr_array
    nonresponse: tuple[sparse.csr_array, ...] = ()
    naive: sparse.csr_array | None = None
    denominator: Totals | None = None

    @classmethod
    def total(cls, totals: Totals) -> "Linearised":
        parts = () if totals.nonresponse is None else (totals.nonresponse.tocsr(),)
        return cls(totals.estimate, totals.scores.tocsr(), parts, totals.naive)

    @classmethod
    def ratio(cls, top: Totals, bottom: Totals, overlap: float = 0.0) -> "Linearised":
        """R = Y / X, with scores (y - R x) / X."""
        defined = bottom.estimate != 0
        divisor = np.where(defined, bottom.estimate, np.inf)
        ratio = top.estimate / divisor

        def combined(y: sparse.csr_array | None, x: sparse.csr_array | None) -> sparse.csr_array:
            shifted = sparse.csr_array(top.scores.shape) if x is None else scale_columns(x.tocsr(), -ratio)
            return scale_columns(shifted if y is None else y.tocsr() + shifted, 1 / divisor)

        u, v = top.nonresponse, bottom.nonresponse
        parts: tuple[sparse.csr_array, ...] = ()
        if u is not None and v is not None:
            # u u' + v v' + overlap (u v' + v u'), as two sums of squares.
            parts = (combined(u, overlap * v), combined(None, np.sqrt(max(1 - overlap**2, 0)) * v))
        elif u is not None or v is not None:
            parts = (combined(u, v),)
        naive = None
        if top.naive is not None or bottom.naive is not None:
            y, x = (side.scores if side.naive is None else side.naive for side in (top, bottom))
            naive = combined(y, x)
        return cls(
            np.where(defined, ratio, np.nan), combined(top.scores, bottom.scores), parts, naive, bottom
        )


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


def variances(design: SampleDesign, linear: Linearised, imputed: bool) -> tuple[Variances, np.ndarray]:
    """The variances, and for each estimate the number of replicates in which it is undefined."""
    bottom = linear.denominator
    total, lost = _sampling_variance(design, linear.scores, bottom)
    if not imputed:
        return Variances(total), lost
    size, squared = len(linear.estimate), design.weights**2
    if design.inclusion.any():
        total += Covariance(size, tuple(squares(u, design.inclusion * squared) for u in linear.nonresponse))
    nonresponse = Covariance(size, tuple(squares(u, squared) for u in linear.nonresponse))
    if bottom is not None and bottom.naive is not None:
        bottom = Totals(bottom.estimate, bottom.naive)
    naive, _ = _sampling_variance(
        design, linear.scores if linear.naive is None else linear.naive.tocsr(), bottom
    )
    return Variances(total, nonresponse, naive), lost


def _sampling_variance(
    design: SampleDesign, scores: sparse.csr_array, denominator: Totals | None
) -> tuple[Covariance, np.ndarray]:
    replicates, size = design.replicates, scores.shape[1]
    if replicates is None or denominator is None:
        return design.factored_covariance(scores), np.zeros(size, dtype=int)
    # A replicate's ratio differs from the full sample's by exactly Σ (w_r - d) scores X / X_r.
    totals = denominator.estimate + replicates.shifts(denominator.scores, design.weights)
    defined = np.abs(totals) > 1e-10 * np.abs(denominator.estimate)
    stretch = denominator.estimate / np.where(defined, totals, np.inf)
    term = replicates.term(stretch * replicates.shifts(scores, design.weights), defined)
    return Covariance(size, (term,)), (~defined).sum(axis=0)
