"""Smoothing for intervals: each term's variance is taken from its posterior, not at its mode.

REML often takes a weak effect for none. The fit then has no room for that effect, and its interval misses.
"""

import numpy as np

from gapsmooth.models.penalised import PenalisedFit
from gapsmooth.models.reml import least_smoothing

# Below this ratio of signal to noise, about z = 3, data cannot tell a term from none.
FAINT = 10.0
# A term with room takes between one and two degrees of freedom, and most should be left for the noise.
ROWS_FOR_ROOM = 5
# The variance of this many coefficients is known well enough as it is.
WELL_DETERMINED = 300
# Multiples of the larger of REML's variance and the sampling variance of the term's best-known coefficient.
_GRID = np.geomspace(1e-4, 1e4, 81)


def cautious_smoothing(fit: PenalisedFit, doubts: list[float], n_rows: float) -> np.ndarray:
    """The smoothing at which each prior variance is the median of its posterior, given the others.

    Where there are too few rows to fit every term a little, a variance goes only as far as the chance that
    its term is there at all. Its share in `doubts` is the part that has not already been averaged over.
    """
    penalties = fit.penalties
    if len(penalties) == 0 or fit.scale == 0:
        return fit.smoothing
    room = min(n_rows / (ROWS_FOR_ROOM * len(penalties)), 1)
    growth = np.array([_growth(fit, np.flatnonzero(diagonal), room**2) for diagonal in penalties])
    smoothing = fit.smoothing / (1 + (growth - 1) * doubts)
    return np.maximum(smoothing, least_smoothing(fit.equations, penalties))


def median_variance(variances: np.ndarray, criteria: np.ndarray, noise: float) -> float:
    """The posterior median, from -2 log likelihood on a geometric grid of variances.

    `noise` is the sampling variance of the term's best-known coefficient.
    """
    density = np.exp((criteria.min() - criteria) / 2) * _prior(variances, noise)
    mass = np.cumsum(density)
    return float(np.exp(np.interp(mass[-1] / 2, mass - density / 2, np.log(variances))))


def _growth(fit: PenalisedFit, own: np.ndarray, prior_chance: float) -> float:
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
    criteria = (np.log1p(ratios) + squares / (1 + ratios)).sum(axis=1)
    median = max(median_variance(factors, criteria, 1 / signal.max()), 1.0)
    if prior_chance == 1:
        return median
    prior = _prior(factors, 1 / signal.max())
    least = min(criteria.min(), squares.sum())
    present = prior_chance * np.average(np.exp((least - criteria) / 2), weights=prior)
    absent = (1 - prior_chance) * np.exp((least - squares.sum()) / 2)
    return 1 + (median - 1) * max(present / (present + absent), prior_chance)


def _prior(variances: np.ndarray, noise: float) -> np.ndarray:
    """Flat among faint variances, which leaves room for them, and flat in the logarithm above."""
    return variances / (variances + FAINT * noise)
