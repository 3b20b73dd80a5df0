"""Columns among supplied replicate weights that cannot be one, as a pattern such as `REP*` sweeps in."""

from collections.abc import Hashable, Sequence

import numpy as np

from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError

# A jackknife at most doubles a weight that the other replicates leave alone. This allows for calibration too.
MOST_STRETCH = 3
# Replicates are compared with all but this share of them at either end, which may be strays themselves.
ENDS = 0.1


def refuse_strays(
    matrix: np.ndarray, weights: np.ndarray, labels: Sequence[Hashable], all_move: bool
) -> None:
    """A replicate rescales the weights much as its fellows do. With `all_move`, none equals them."""
    rows = np.flatnonzero(weights > 0)
    rows = rows[:: len(rows) // 10_000 + 1]
    matrix, weights = matrix[rows], weights[rows]
    low, typical, high, follows = np.transpose([_describe(column, weights) for column in matrix.T])
    lowest, highest = np.nanquantile(low, ENDS), np.nanquantile(high, 1 - ENDS)
    is_off_scale = (typical < lowest / MOST_STRETCH) | (typical > highest * MOST_STRETCH)
    # Chance keeps a correlation within 4 / √n of 0.
    noise = 4 / np.sqrt(len(rows))
    ignores_weights = (np.abs(follows) < noise) & (np.quantile(follows, ENDS) > max(2 * noise, 0.5))
    is_unmoved = np.isclose(low, 1, 1e-6, 0) & np.isclose(high, 1, 1e-6, 0) & matrix.all(axis=0)
    causes = {
        "is on another scale than the others": is_off_scale,
        "does not follow the weights, as the others do": ignores_weights,
        "equals the full-sample weight": is_unmoved & all_move & (is_unmoved.mean() <= ENDS),
    }
    for cause, strays in causes.items():
        if strays.any():
            names = listing(label for label, stray in zip(labels, strays, strict=True) if stray)
            raise DataError(
                f"Column {names} cannot be a replicate weight: it {cause}. Take it out of replicate_weights."
            )


def _describe(replicate: np.ndarray, weights: np.ndarray) -> tuple[float, float, float, float]:
    """Where kept: its least, median and greatest factor, and its correlation with the weights."""
    kept = replicate > 0
    if not kept.any():
        return np.nan, np.nan, np.nan, 1.0
    own, full = np.log(replicate[kept]), np.log(weights[kept])
    low, typical, high = np.exp(np.quantile(own - full, [0, 0.5, 1]))
    if np.ptp(full) < 1e-9:
        return low, typical, high, 1.0  # Equal weights give nothing to follow.
    return low, typical, high, np.corrcoef(own, full)[0, 1] if np.ptp(own) > 0 else 0.0
