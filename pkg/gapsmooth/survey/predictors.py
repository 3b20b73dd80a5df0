"""Which columns predict an item, and why the others are left out."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column, read_column
from gapsmooth.data.features import Features
from gapsmooth.data.frames import get_column
from gapsmooth.data.identifiers import is_identifier
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import GapsmoothWarning
from gapsmooth.estimands.design import Design

WEIGHT_NAME = "(design weight)"
STRATUM_NAME = "(stratum)"
MOST_STRATA = 1_000
FEWEST_ROWS_PER_STRATUM = 5
# A column is useless once this share of the nonrespondents lack it.
MOSTLY = 0.9
MOST_FLAGS = 5


def choose_predictors(
    design: Design,
    candidates: Sequence[Hashable],
    rows: np.ndarray,
    y: np.ndarray,
    *,
    named: Sequence[Hashable],
    with_design: bool,
) -> tuple[Features, dict[Hashable, str]]:
    """The usable candidates, encoded on `rows`, and why each other is left out.

    Those the user `named` are never taken for identifiers.
    """
    check_limit("predictors", len(candidates), "The table", "Name the predictors to use.")
    sampled = design.weights[rows] != 0
    kept, left_out = [], {}
    for label in candidates:
        series = get_column(design.frame, label).iloc[rows]
        if label not in named and is_identifier(series):
            left_out[label] = "an identifier"
            continue
        column, values = read_column(series)
        if not _varies(values[sampled]):
            left_out[label] = "constant or empty"
        elif reason := _tie_to_response(values[sampled], y[sampled]):
            left_out[label] = reason
            if label in named:
                warnings.warn(f"Predictor {label!r} is left out: {reason}.", GapsmoothWarning, stacklevel=4)
        else:
            kept.append((column, values))
    if with_design:
        # So that an informative design is not ignored. Weights that differ in their last digits are equal.
        relative = np.round(design.weights[rows] / design.weights.max(), 9)
        if _varies(relative[sampled]):
            kept.append((Column(WEIGHT_NAME), np.searchsorted(np.sort(relative[sampled]), relative)))
        if (codes := design.strata_codes) is not None and _varies(codes[rows][sampled]):
            strata, codes = np.unique(codes[rows], return_inverse=True)
            if len(strata) <= min(MOST_STRATA, sampled.sum() / FEWEST_ROWS_PER_STRATUM):
                kept.append((Column(STRATUM_NAME, "unordered", tuple(strata)), codes))
            else:
                left_out[STRATUM_NAME] = f"too fine, with {len(strata):,} strata: offer groups of them"
    return Features.from_columns(kept, len(rows)), left_out


def _varies(values: np.ndarray) -> bool:
    gaps = np.isnan(values)
    return bool(not gaps.all() and (gaps.any() or values.min() < values.max()))


def _tie_to_response(values: np.ndarray, y: np.ndarray) -> str | None:
    """Why a column cannot carry what respondents teach over to nonrespondents."""
    gaps, missing = np.isnan(values), np.isnan(y)
    if not missing.any():
        return None
    if gaps[~missing].all():
        return "missing for every respondent"
    if gaps[missing].mean() >= MOSTLY and (~missing[gaps]).mean() < (1 - MOSTLY) * (~missing).mean():
        return f"missing along with the item, for {gaps[missing].mean():.0%} of nonrespondents"
    # A status flag, or the item recoded with "refused" or 0 for its gaps: the nonrespondents share a few
    # values that no respondent has, or only those who all gave one answer.
    flags = pd.unique(values[missing & ~gaps])
    if 0 < len(flags) <= MOST_FLAGS and missing.sum() >= 10 * len(flags):
        answers = y[~missing & np.isin(values, flags)]
        if len(answers) == 0 or (len(flags) == 1 and np.ptp(answers) == 0 < np.ptp(y[~missing])):
            return "made from the item, or from who responded"
    return None
