"""Which columns predict an item, and why the others are left out."""

from collections.abc import Hashable, Sequence

import numpy as np

from gapsmooth.data.columns import Column, read_column
from gapsmooth.data.features import Features
from gapsmooth.data.missing_codes import refuse_codes_among
from gapsmooth.data.roles import assign_roles
from gapsmooth.errors import caution
from gapsmooth.estimands.design import Design

WEIGHT_NAME = "(design weight)"
STRATUM_NAME = "(stratum)"
MOST_STRATA = 1_000
FEWEST_ROWS_PER_STRATUM = 5
# A column is useless once this share of the nonrespondents lack it.
MOSTLY = 0.9


def choose_predictors(
    design: Design,
    candidates: Sequence[Hashable],
    rows: np.ndarray,
    y: np.ndarray,
    *,
    item: Hashable,
    named: Sequence[Hashable],
    with_design: bool,
) -> tuple[Features, dict[Hashable, str]]:
    """The candidates that may predict `item`, encoded on `rows`, and why each other is left out.

    `y` holds the item on those rows. Candidates the user `named` are never taken for identifiers.
    """
    roles = assign_roles(
        design.frame, candidates, named=named, keep=[item], rows=rows, groups=design.group_codes
    )
    sampled = design.weights[rows] != 0
    kept, left_out = [], {}
    for label in candidates:
        if label in named and roles.copies.get(label, item) != item:
            # The user may want another predictor in two forms, such as itself and its square.
            column, values = read_column(design.frame[label].iloc[rows])
        elif label in roles.encoded and label not in roles.barred.get(item, ()):
            column, values = roles.encoded[label]
        else:
            left_out[label] = (roles.unused | roles.barred.get(item, {}))[label]
            continue
        if not _varies(values[sampled]):
            left_out[label] = "constant or empty"
        elif reason := tie_to_response(values[sampled], y[sampled]):
            left_out[label] = reason
        else:
            kept.append((column, values))
    refuse_codes_among(
        (design.frame[column.name], values[sampled]) for column, values in kept if not column.is_categorical
    )
    for label, reason in left_out.items():
        if label in named and reason != "constant or empty":
            caution(f"Predictor {label!r} is left out: {reason}.")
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


def tie_to_response(values: np.ndarray, y: np.ndarray) -> str | None:
    """Why a column cannot carry what respondents teach over to nonrespondents."""
    gaps, missing = np.isnan(values), np.isnan(y)
    if not missing.any():
        return None
    if gaps[~missing].all():
        return "missing for every respondent"
    if gaps[missing].mean() >= MOSTLY and (~missing[gaps]).mean() < (1 - MOSTLY) * (~missing).mean():
        return f"missing along with the item, for {gaps[missing].mean():.0%} of nonrespondents"
    return None
