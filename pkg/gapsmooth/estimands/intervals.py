"""Confidence limits."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from gapsmooth.errors import DataError

Limits = tuple[np.ndarray, np.ndarray]

# Limits a factor of 20 from the estimate.
WIDEST_LOG_REACH = 3.0


def check_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise DataError(f"level={level!r} must be a confidence level between 0 and 1, such as 0.95.")
    return float(level)


def critical_value(df: np.ndarray, level: float) -> np.ndarray:
    """Student's t quantile; the normal one for infinite df."""
    return special.stdtrit(np.minimum(df, 1e18), (1 + level) / 2)


def t_limits(estimate: np.ndarray, se: np.ndarray, df: np.ndarray, level: float) -> Limits:
    margin = critical_value(df, level) * se
    return estimate - margin, estimate + margin


def logit_limits(estimate: np.ndarray, se: np.ndarray, df: np.ndarray, level: float) -> Limits:
    """expit(logit p ± t se / (p (1 - p))), and NaN unless 0 < p < 1."""
    p = np.where((estimate > 0) & (estimate < 1), estimate, np.nan)
    lower, upper = t_limits(special.logit(p), se / (p * (1 - p)), df, level)
    return np.maximum(special.expit(lower), np.finfo(float).tiny), np.minimum(special.expit(upper), 1 - 1e-16)


def log_limits(estimate: np.ndarray, se: np.ndarray, df: np.ndarray, level: float) -> Limits:
    """estimate exp(± t se / estimate), and t limits where the estimate is not positive."""
    positive = estimate > 0
    reach = critical_value(df, level) * se / np.where(positive, estimate, np.nan)
    # Far out the delta method means nothing and the exponential overflows, so it goes on along its tangent.
    factor = np.exp(np.minimum(reach, WIDEST_LOG_REACH)) * np.maximum(reach - WIDEST_LOG_REACH + 1, 1)
    lower, upper = t_limits(estimate, se, df, level)
    return np.where(positive, estimate / factor, lower), np.where(positive, estimate * factor, upper)


def fisher_limits(estimate: np.ndarray, se: np.ndarray, df: np.ndarray, level: float) -> Limits:
    """tanh(artanh r ± t se / (1 - r²)), and NaN unless -1 < r < 1."""
    r = np.where(np.abs(estimate) < 1, estimate, np.nan)
    lower, upper = t_limits(np.arctanh(r), se / (1 - r**2), df, level)
    return np.tanh(lower), np.tanh(upper)


LIMIT_RULES = {"t": t_limits, "logit": logit_limits, "log": log_limits, "Fisher": fisher_limits}


def proportion_limits(p: np.ndarray, se: np.ndarray, df: np.ndarray, level: float, n: np.ndarray) -> Limits:
    """Logit limits, which reach at least as far as if none, or all, of n effective rows were cases.

    With no case the upper limit is the binomial one, 1 - (α/2)^(1/n), and n shrinks by (z/t)² as in
    Korn and Graubard's interval. The logit scale fails when se is much larger than p, which only
    imputation brings about; the far limit is then p + t se.
    """
    lower, upper = logit_limits(p, se, df, level)
    t, tail, nearest = critical_value(df, level), (1 - level) / 2, np.minimum(p, 1 - p)
    edge = (nearest == 0) | (se > 2 * nearest)
    low, high = edge & (p <= 0.5), edge & (p > 0.5)
    unseen = -np.expm1(np.log(tail) / np.where(edge, n * (special.ndtri(tail) / t) ** 2, n))
    lower = np.select([p == 0, high], [0.0, np.maximum(p - t * se, np.finfo(float).tiny)], lower)
    upper = np.select([p == 1, low], [1.0, np.minimum(p + t * se, 1 - 1e-16)], upper)
    return np.minimum(lower, 1 - unseen), np.maximum(upper, unseen)
