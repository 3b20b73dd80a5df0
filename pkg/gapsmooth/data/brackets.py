"""A bracket that was asked only of those who gave no amount. No respondent shows a model what it means."""

import re
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from gapsmooth.data.columns import MOST_CODES, Column
from gapsmooth.errors import DataError

_RANGE = re.compile(r"(\d[\d.]*)\W*?(?:-|–|to|, )\W*(\d[\d.]*)")


def refuse_unlinked_brackets(encoded: Mapping[Hashable, tuple[Column, np.ndarray]]) -> None:
    """Stop at ranges of a numeric column that are known only at its gaps, rather than impute without them."""
    for label, (column, bands) in encoded.items():
        known = ~np.isnan(bands)
        if known.all() or known.sum() < MOST_CODES or not len(edges := _edges(column)):
            continue
        for source, (own, amounts) in encoded.items():
            if own.is_categorical or not np.isnan(amounts[known]).all() or np.isnan(amounts).all():
                continue
            low, high = np.nanquantile(amounts, [0.01, 0.99])
            if np.mean((edges >= low) & (edges <= high)) > 0.5 and np.nanmedian(amounts) >= edges.min():
                raise DataError(
                    f"Column {label!r} has ranges such as {str(column.levels[1])!r}, only where {source!r} "
                    f"is missing. If they are brackets of {source!r}, give the respondents theirs too, as "
                    "with pandas.cut, so that the imputation can use them. Otherwise leave the column out."
                )


def _edges(column: Column) -> np.ndarray:
    """The numbers in levels such as "20,000-29,999", if at least half the levels are ranges."""
    texts = (re.sub(r"(?<=\d)[, ](?=\d{3}\b)|_", "", str(level)) for level in column.levels)
    ranges = [found.groups() for text in texts if (found := _RANGE.search(text))]
    if len(ranges) < max(len(column.levels) / 2, 2):
        return np.empty(0)
    return pd.to_numeric(pd.Series(np.ravel(ranges)), errors="coerce").dropna().to_numpy()
