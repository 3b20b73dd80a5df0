"""Imputed values written into a copy of the user's table."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api import types

from gapsmooth.errors import DataError
from gapsmooth.survey.bounds import is_pile, plausible_range, within_preferred
from gapsmooth.survey.draws import balanced_draws
from gapsmooth.survey.item import ImputedItem


def flag_label(label: Hashable) -> str:
    return f"{label}_imputed"


def completed_frame(
    frame: pd.DataFrame, items: list[ImputedItem], draws: bool, start: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Draws begin from the values in `start`, a joint imputation, and so keep the items' associations."""
    completed = frame.copy()
    for item in items:
        if (flag := flag_label(item.label)) in frame.columns:
            raise DataError(
                f"The table already has a column {flag!r}, which would be overwritten. Rename it."
            )
        if item.imputed.any():
            begun = None if start is None else item.column.encode(start[item.label][item.imputed])
            completed[item.label] = _filled(frame[item.label], item, draws, begun).array
        completed[flag] = item.imputed
    return completed


def _filled(series: pd.Series, item: ImputedItem, draws: bool, start: np.ndarray | None) -> pd.Series:
    sample = item.sample
    if draws or sample.levels is not None:
        # A drawn value is some respondent's, so copying that cell keeps the column's type.
        donors = np.flatnonzero(sample.eligible)[sample.donors]
        values, first = np.unique(sample.y[sample.donors], return_index=True)
        source = np.arange(len(series))
        source[item.imputed] = donors[first[np.searchsorted(values, balanced_draws(item, start))]]
        return series.iloc[source]
    means = _means(item, start)
    if types.is_datetime64_any_dtype(series.dtype) or types.is_timedelta64_dtype(series.dtype):
        anchor = np.flatnonzero(~np.isnan(item.observed))[0]
        means = series.iloc[anchor] + pd.to_timedelta(means - item.observed[anchor], unit="D").round("s")
    elif types.is_numeric_dtype(series.dtype):
        series = series.astype("Float64" if types.is_extension_array_dtype(series.dtype) else float)
    else:
        series = series.astype(object)
    filled = series.copy()
    filled.iloc[np.flatnonzero(item.imputed)] = means
    return filled


def _means(item: ImputedItem, start: np.ndarray | None) -> np.ndarray:
    """The imputed means. Where zero is the commonest answer, zeros are drawn and the other rows get means."""
    sample, answers = item.sample, item.sample.answers
    means = item.filled[sample.missing, 0]
    values, counts = np.unique(answers, return_counts=True)
    if values[counts.argmax()] != 0 or not is_pile(answers, 0):
        return within_preferred(sample, means, means, *plausible_range(answers, sample.bounds))
    drawn = balanced_draws(item, start)
    chance, expected = (item.donor_weights[0] @ np.column_stack([answers != 0, answers]))[sample.missing].T
    # The donors give the mean of those who have any; the learner's own prediction sharpens it.
    amounts = np.divide(expected, chance, out=drawn.copy(), where=chance > 0) + means - expected
    low, high = (
        np.where(drawn == 0, 0, end) for end in plausible_range(answers[answers != 0], sample.bounds)
    )
    return within_preferred(sample, amounts, means, low, high)
