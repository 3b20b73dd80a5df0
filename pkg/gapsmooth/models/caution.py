"""Smoothing for intervals: each term's variance is taken from its posterior, not at its mode.

REML often takes a weak effect for none. The fit then has no room for that effect, and its interval misses.
"""

import numpy as np

from gapsmooth.models.penalised import PenalisedFit
from gapsmooth.models.reml import ROWS_PER_TERM, least_smoothing

# The posterior's upper quartile. Too much smoothing costs coverage, and too little only some width.
QUANTILE = 0.75
# The variance of this many coefficients is known well enough as it is.
WELL_DETERMINED = 300
# Multiples of the larger of REML's variance and the sampling variance of the term's best-known coefficient.
_GRID = np.geomspace(1e-4, 1e3, 141)


def cautious_smoothing(fit: PenalisedFit, doubts: list[float], n_rows: float) -> np.ndarray:
    """The smoothing at which each prior variance is the QUANTILE of its posterior, given the others.

    A variance goes only part of the way where there are too few rows to fit every term a little, and by
    its share in `doubts` where its shape has already been averaged over.
    """
    penalties = fit.penalties
    if len(penalties) == 0 or fit.scale == 0:
        return fit.smoothing
    room = min(n_rows / (ROWS_PER_TERM * len(penalties)), 1)
    growth = np.array([_growth(fit, np.flatnonzero(diagonal)) for diagonal in penalties])
    smoothing = fit.smoothing / (1 + room**2 * (growth - 1) * doubts)
    return np.maximum(smoothing, least_smoothing(fit.equations, penalties))


def upper_variance(variances: np.ndarray, criteria: np.ndarray) -> float:
    """The posterior's QUANTILE, from -2 log likelihood on a geometric grid of variances.

    The prior is flat in the standard deviation, as Gelman (2006) advises.
    """
    density = np.exp((criteria.min() - criteria) / 2) * np.sqrt(variances)
    mass = np.cumsum(density)
    return float(np.exp(np.interp(QUANTILE * mass[-1], mass - density / 2, np.log(variances))))


def _growth(fit: PenalisedFit, own: np.ndarray) -> float:
    """The factor, at least 1, for the prior variance of the coefficients `own`."""
    if len(own) > WELL_DETERMINED:
        return 1.0
    # Along these axes the coefficients are independent, each with a ratio of signal to noise and a z².
    roots = np.sqrt(fit.precision[own])
    whitened = fit.root[own] * roots[:, None]
    shrunk, axes = np.linalg.eigh(whitened @ whitened.T)
    shrunk = np.clip(shrunk, 1e-13, 1 - 1e-13)
    signal = 1 / shrunk - 1
    squares = (axes.T @ (roots * fit.coefficients[own])) ** 2 / (fit.scale * shrunk * (1 - shrunk))
    if signal.max() < 1e-11:
        return 1.0
    factors = _GRID / min(signal.max(), 1)
    ratios = np.outer(factors, signal)
    return max(upper_variance(factors, (np.log1p(ratios) + squares / (1 + ratios)).sum(axis=1)), 1.0)
