"""Columns that add or average others and pass over their gaps, as `frame[parts].sum(axis=1)` does.

A real total tells the missing part. This kind only repeats the other parts, so it would impute 0.
"""

from typing import NamedTuple

import numpy as np

from gapsmooth.data.columns import COINCIDENCE, MOST_CODES

# Relative to a column's spread: what single precision leaves of an exact relation.
EXACT = 1e-5


class _Suspect(NamedTuple):
    """Sorts with the likeliest made column of a relation first."""

    keeps_its_level: bool
    subtracts: bool
    position: int
    source: int


def made_up_totals(values: np.ndarray) -> dict[int, list[int]]:
    """Among numeric columns, the position of each such total, and those of its gappy parts."""
    found: dict[int, list[int]] = {}
    gaps = np.isnan(values)
    for as_zeros in (True, False):
        while True:
            columns = [j for j in range(values.shape[1]) if j not in found]
            columns = columns if as_zeros else _with_enough_complete_rows(gaps, columns)
            if not gaps[:, columns].any() or not (suspects := _suspects(values[:, columns], as_zeros)):
                break
            total = min(suspects).position
            found[columns[total]] = [columns[one.source] for one in suspects if one.position == total]
    return found


def _with_enough_complete_rows(gaps: np.ndarray, columns: list[int]) -> list[int]:
    kept: list[int] = []
    complete = np.ones(len(gaps), dtype=bool)
    for j in sorted(columns, key=gaps.sum(axis=0).__getitem__):
        if (remaining := complete & ~gaps[:, j]).sum() > 2 * len(kept) + MOST_CODES:
            kept, complete = [*kept, j], remaining
    return kept


def _suspects(values: np.ndarray, as_zeros: bool) -> list[_Suspect]:
    """The columns that the others give exactly, and still give where one of them is missing."""
    gaps = np.isnan(values)
    filled = np.nan_to_num(values) if as_zeros else values
    known = filled[~np.isnan(filled).any(axis=1)]
    if len(known) <= known.shape[1] + MOST_CODES:
        return []
    slopes, misfit = _each_on_the_others(known)
    spread, span = known.std(axis=0), np.ptp(known, axis=0)
    suspects = []
    for j in np.flatnonzero(misfit < spread / 2):
        tolerance = EXACT * spread[j] if misfit[j] < EXACT * spread[j] else _rounding_unit(known[:, j])
        if misfit[j] > tolerance:
            continue
        parts = np.flatnonzero(np.abs(slopes[j]) * span > tolerance)
        for source in parts[gaps[:, parts].any(axis=0)]:
            rest = filled[:, parts[parts != source]]
            rows = ~np.isnan(rest).any(axis=1) & ~gaps[:, j]
            missing, total = gaps[rows, source], values[rows, j]
            if rest.shape[1] and _needs_no_source_at_gaps(total, rest[rows], missing, tolerance):
                # A column made with 0 for the source falls short, at the gaps, by the source's mean.
                expected = -slopes[j, source] * np.nanmean(values[:, source])
                shortfall = total[missing].mean() - total[~missing].mean()
                noise = total.std() * np.sqrt(1 / missing.sum() + 1 / (~missing).sum())
                falls_short = as_zeros and max(abs(shortfall - expected), noise) < abs(expected) / 4
                suspects.append(_Suspect(not falls_short, (slopes[j, parts] < 0).any(), int(j), int(source)))
    return suspects


def _each_on_the_others(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row j holds the slopes of column j on the other columns. Also each regression's largest residual."""
    scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    scores = (values - values.mean(axis=0)) / scale
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    precision = (axes / np.maximum(variances, EXACT**2 / 100)) @ axes.T
    relations = precision / np.diag(precision)[:, None]
    slopes = (np.eye(len(scale)) - relations) * scale[:, None] / scale
    return slopes, np.abs(scores @ relations.T).max(axis=0) * scale


def _rounding_unit(values: np.ndarray) -> float:
    """1, 0.1, 0.01 and so on, if every value is a multiple of it; else 0."""
    units = (10.0**-digits for digits in range(7))
    return next((unit for unit in units if np.allclose(values / unit, np.round(values / unit), 0, 1e-3)), 0.0)


def _needs_no_source_at_gaps(
    total: np.ndarray, rest: np.ndarray, missing: np.ndarray, tolerance: float
) -> bool:
    if missing.all() or not missing.any():
        return False
    spans = np.ptp(rest, axis=0)
    terms = np.column_stack([np.ones(len(total)), (rest - rest[0]) / np.where(spans > 0, spans, 1)])
    spare_rows = len(np.unique(terms[missing], axis=0)) - terms.shape[1]
    # A column that is the same at most gaps, as in blank rows of zeros, is "given" by any others.
    if spare_rows < 1 or np.unique(total[missing], return_counts=True)[1].max() > 0.9 * missing.sum():
        return False

    def fits(rows: np.ndarray) -> np.ndarray:
        return np.abs(total - terms @ np.linalg.lstsq(terms[rows], total[rows])[0]) <= tolerance

    as_at_gaps = fits(missing)
    by_chance = max(as_at_gaps[~missing].sum(), fits(~missing)[~missing].sum()) + 1
    return bool(
        as_at_gaps[missing].all() and (by_chance / ((~missing).sum() + 1)) ** spare_rows < COINCIDENCE
    )
