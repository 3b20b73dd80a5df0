"""Weights adjusted to known totals, and what that does to a variance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gapsmooth.data.frames import listing
from gapsmooth.data.limits import check_limit
from gapsmooth.design.covariance import Term
from gapsmooth.design.margins import Margins
from gapsmooth.design.matrices import Matrix, dense, scale_rows, worth_dense
from gapsmooth.design.replicates import Replicates, stacked
from gapsmooth.errors import DataError
from gapsmooth.runtime.progress import track

METHODS = ("raking", "linear", "poststratify")
MOST_STEPS = 100
EXACT, CLOSE_ENOUGH = 1e-14, 1e-9


@dataclass(frozen=True)
class Calibration:
    """One adjustment of the weights: after = before g(x'λ), with λ such that Σ after x = totals.

    g(u) is exp(u) for raking and 1 + u otherwise, cut off at `bounds`.
    """

    margins: Margins
    method: str
    bounds: tuple[float, float]
    before: np.ndarray
    after: np.ndarray

    @property
    def factors(self) -> np.ndarray:
        return np.divide(self.after, self.before, out=np.ones(len(self.after)), where=self.before > 0)


def read_bounds(bounds: Any) -> tuple[float, float]:
    try:
        lower, upper = (-np.inf, np.inf) if bounds is None else map(float, bounds)
    except (TypeError, ValueError):
        lower = upper = np.nan
    if not lower < 1 < upper:
        raise DataError(f"bounds={bounds!r} must be a factor below 1 and one above it, such as (0.5, 2).")
    return lower, upper


def calibrated_weights(
    weights: np.ndarray,
    margins: Margins,
    method: str,
    bounds: tuple[float, float],
    subject: str = "The weights",
) -> np.ndarray:
    """Newton's method on λ, halving any step that takes the totals further off."""
    if method == "poststratify" and not margins.are_disjoint:
        raise DataError("Post-stratification takes one set of counts. Cross the columns, or use 'raking'.")
    x, totals = margins.matrix, margins.totals
    size = np.maximum(np.abs(weights) @ abs(x) + np.abs(totals), np.finfo(float).tiny)

    def evaluate(u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        g = np.exp(np.minimum(u, 50)) if method == "raking" else 1 + u
        bounded = np.clip(g, *bounds)
        # A trace of slope past the bounds lets a cell come back from them.
        slope = np.where(g == bounded, 1, 1e-6) * (bounded if method == "raking" else 1)
        gap = totals - (weights * bounded) @ x
        return weights * bounded, weights * slope, gap, float(np.linalg.norm(gap / size))

    u = np.zeros(len(weights))
    adjusted, slope, gap, distance = evaluate(u)
    for _ in range(MOST_STEPS):
        if distance < EXACT:
            break
        step = x @ _solve(margins, slope, gap[:, None])[:, 0]
        for _ in range(1 if distance < CLOSE_ENOUGH else 40):
            if (trial := evaluate(u + step))[3] < distance:
                break
            step /= 2
        else:
            break
        u += step
        adjusted, slope, gap, distance = trial
    if distance > CLOSE_ENOUGH:
        raise DataError(
            f"{subject} cannot be calibrated to the totals of {listing(margins.columns) or 'all rows'}. "
            "Check that the totals agree with each other and with the sample's units, merge small cells, "
            "or widen the bounds."
        )
    return adjusted


def calibrated_replicates(
    replicates: Replicates, margins: Margins, method: str, bounds: tuple[float, float]
) -> Replicates:
    count = len(replicates.rscales)
    adjusted = (
        calibrated_weights(weights, margins, method, bounds, f"Replicate {number}")
        for number, weights in track(enumerate(replicates.each(), 1), count, "Calibrating replicates")
    )
    return replace(replicates, source=stacked(adjusted, margins.matrix.shape[0], count))


def _solve(margins: Margins, weights: np.ndarray, right: Matrix) -> Matrix:
    """(Σ w x x')⁻ right. Margins overlap, so the matrix is singular as a rule."""
    x = margins.matrix
    diagonal = weights @ (x * x)
    inverse = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal != 0)
    if margins.are_disjoint:
        return scale_rows(right, inverse)
    check_limit("dense cells", right.shape[0] * right.shape[1], "The calibration", "Use fewer domains.")
    unit = np.sqrt(np.abs(inverse))[:, None]
    gram = dense(x.T @ scale_rows(x, weights)) * unit * unit.T
    return unit * (np.linalg.pinv(gram, rtol=1e-11, hermitian=True) @ (unit * dense(right)))


def calibrated_terms(
    steps: tuple[Calibration, ...], scores: Matrix, terms_of: Callable[[Matrix], list[Term]]
) -> list[Term]:
    """The covariance of Σ w z is that of Σ w (z - x'β), with β the regression of z on x.

    The regression uses the weights before the step. Steps are undone from the last to the first.
    Residuals are dense, so for many domains they stay in the form z - X B and the square is expanded.
    """
    if worth_dense(scores.shape[0] * scores.shape[1], scores.size):
        residuals = dense(scores)
        for step in reversed(steps):
            x = step.margins.matrix
            slopes = _solve(step.margins, step.before, x.T @ scale_rows(residuals, step.before))
            residuals = scale_rows(residuals - x @ slopes, step.factors)
        return terms_of(scale_rows(residuals, steps[0].before))

    basis, slopes = sparse.csr_array((scores.shape[0], 0)), sparse.csr_array((0, scores.shape[1]))
    for step in reversed(steps):
        weighted = sparse.csr_array(scale_rows(step.margins.matrix, step.before).T)
        new = _solve(step.margins, step.before, weighted @ scores - (weighted @ basis) @ slopes)
        slopes = sparse.vstack([slopes, sparse.csr_array(new)], format="csr")
        basis = scale_rows(sparse.hstack([basis, step.margins.matrix], format="csr"), step.factors)
        scores = scale_rows(scores, step.factors)
    remedy = "Use fewer cells or domains."
    check_limit("dense cells", slopes.shape[0] * max(slopes.shape), "The calibration", remedy)
    own, fitted = (terms_of(scale_rows(part, steps[0].before)) for part in (scores, basis))
    if not own:
        return own
    slopes, ones = slopes.toarray(), np.ones(slopes.shape[0])
    mixed = sum(Term(x.left, x.coefficients, z.right).matrix() for x, z in zip(fitted, own, strict=True))
    explained = sum(term.matrix() for term in fitted) @ slopes
    return [*own, Term(slopes, -ones, mixed), Term(mixed, -ones, slopes), Term(slopes, ones, explained)]
