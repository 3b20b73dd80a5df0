"""Columns that name rows rather than describe them."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from gapsmooth.data.columns import numeric_values
from gapsmooth.data.limits import LIMITS

_NAME = re.compile(r"(?i:(^|[\W_])(id|seqn|key|serial)([\W_]|$))|[a-z]I[Dd]$|^(Unnamed: 0|column 1|index)$")


def is_identifier(series: pd.Series) -> bool:
    """Text that most rows spell differently, or distinct whole numbers named or spaced like serial numbers.

    A kept identifier only adds noise, while a lost predictor can add bias, so doubt keeps the column.
    """
    if not types.is_numeric_dtype(series):
        if types.infer_dtype(series) not in ("string", "categorical", "time"):
            return False
        distinct = pd.Series(series.dropna().unique(), dtype=object)
        if len(distinct) <= min(max(series.count() / 2, 10), LIMITS["levels"]):
            return False
        spelled = pd.to_numeric(distinct.astype(str), errors="coerce").notna()
        if isinstance(series.dtype, pd.CategoricalDtype) or spelled.mean() < 0.8:
            return True
    values = numeric_values(series)
    if len(values) <= 20 or not (values == np.round(values)).all() or len(pd.unique(values)) < len(values):
        return False
    steps, span = np.diff(values), np.ptp(values)
    counts_up = (steps > 0).all() and steps.max() <= 0.05 * span
    return bool(_NAME.search(str(series.name)) or counts_up or span < len(values))
