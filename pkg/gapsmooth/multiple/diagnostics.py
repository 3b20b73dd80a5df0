"""What a user should know before trusting imputations: whether chains mixed, and which cells extrapolate."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gapsmooth.multiple.table import Table

# The usual threshold of R-hat, and a looser one that is worth a warning.
MIXED, UNMIXED = 1.1, 1.2
# A run of gaps beyond every respondent is no accident if its chance is below this.
BY_CHANCE = 1e-4


@dataclass(frozen=True)
class Diagnostics:
    """By column: the split R-hat of its chains, and which of its imputed rows extrapolate.

    `notes` says what the imputer found and did, and `cautions` what it warned of.
    """

    r_hat: Mapping[Hashable, float] = field(default_factory=dict)
    extrapolated: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    notes: Sequence[str] = ()
    cautions: Sequence[str] = ()


def split_r_hat(traces: np.ndarray) -> np.ndarray:
    """R-hat of chains by sweeps by statistics, each chain cut in two so that a common drift counts too.

    It is NaN with fewer than four sweeps, and 1 for a statistic that never varies.
    """
    length = traces.shape[1] // 2
    if length < 2:
        return np.full(traces.shape[2], np.nan)
    halves = np.concatenate([traces[:, -2 * length : -length], traces[:, -length:]])
    halves = halves - halves[0, 0]
    within, between = halves.var(axis=1, ddof=1).mean(axis=0), halves.mean(axis=1).var(axis=0, ddof=1)
    ratio = np.divide(between, within, out=np.where(between > 0, np.inf, 0.0), where=within > 0)
    return np.sqrt(np.maximum(1 - 1 / length + ratio, 1))


def unlike_respondents(table: Table, target: int, predictors: Iterable[int]) -> np.ndarray:
    """The holes of a variable that lie, in one of its predictors, where it was never observed."""
    own = table.variables[target]
    least = np.log(BY_CHANCE) / np.log(len(own.holes) / (len(own.holes) + len(own.observed)))
    unlike = np.zeros(len(own.holes), dtype=bool)
    for j in predictors:
        other = table.variables[j]
        seen, wanted = other.values[own.observed], other.values[own.holes]
        if other.column.kind == "unordered":
            levels, counts = np.unique(wanted[~np.isin(wanted, seen) & ~np.isnan(wanted)], return_counts=True)
            unlike |= np.isin(wanted, levels[counts >= least])
            continue
        low, high = np.fmin.reduce(seen, initial=np.inf), np.fmax.reduce(seen, initial=-np.inf)
        for beyond in (wanted < low, wanted > high):
            unlike |= beyond & (beyond.sum() >= least)
    return own.holes[unlike]
