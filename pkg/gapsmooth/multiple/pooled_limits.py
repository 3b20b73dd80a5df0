"""Limits for pooled figures whose own intervals are not an estimate plus or minus a margin."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gapsmooth.estimands.intervals import Limits, critical_value, logit_limits
from gapsmooth.multiple.rubin import Combined


class Margins(NamedTuple):
    """How far each imputation's limits lie below and above its estimate, over its own t quantile: m by k."""

    below: np.ndarray
    above: np.ndarray


def recovered_limits(combined: Combined, margins: Margins, df: np.ndarray, level: float) -> Limits:
    """Rubin's rules on each side apart, with the variance within recovered from that side's margins.

    The intervals keep their shape, and with nothing missing they are those of complete data.
    """
    between = (1 + 1 / combined.m) * np.diag(combined.between)
    below, above = (
        critical_value(df, level) * np.sqrt(np.mean(side**2, axis=0) + between) for side in margins
    )
    return combined.estimate - below, combined.estimate + above


def share_limits(combined: Combined, margins: Margins, df: np.ndarray, level: float) -> Limits:
    """Logit limits, but for a share so rare, or so common, that it is within its margin of 0 or 1.

    The logit scale then overshoots on the far side, or fails, where the imputations' own limits do not.
    """
    share, se = combined.estimate, combined.se
    lower, upper = logit_limits(share, np.where(se > 0, se, np.nan), df, level)
    # A table in which the level never occurs has no limits for it, and borrows the others'.
    margins = Margins(*(np.where(np.isnan(side), pd.DataFrame(side).mean(), side) for side in margins))
    own_lower, own_upper = np.clip(recovered_limits(combined, margins, df, level), 0, 1)
    margin = critical_value(df, level) * se
    rare, common = (share <= margin) & (share <= 0.5), (1 - share <= margin) & (share > 0.5)
    rare, common = rare & (own_upper < 1), common & (own_lower > 0)
    agreed = np.diag(combined.between) == 0
    return (
        np.where((common | agreed) & ~np.isnan(own_lower), own_lower, lower),
        np.where((rare | agreed) & ~np.isnan(own_upper), own_upper, upper),
    )


def variance_limits(estimate: np.ndarray, se: np.ndarray, df: np.ndarray, level: float) -> Limits:
    """On the log scale. Within one standard error of 0 that runs away, so the margin stays as it is."""
    t, anchor = critical_value(df, level), np.maximum(estimate, se)
    factor = np.exp(t * se / anchor)
    return np.where(estimate > se, estimate / factor, 0.0), estimate + anchor * (factor - 1)
