"""Columns that name rows rather than describe them. Only their values count, never the order of the rows.

A kept identifier only adds noise, while a lost predictor can add bias, so doubt keeps the column.
"""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from gapsmooth.data.columns import MOST_CODES, is_mostly_distinct
from gapsmooth.data.limits import LIMITS

_NAME = re.compile(
    r"(?i:(^|[\W_])(id|seqn|key|serial)([\W_]|$))|[a-z]I[Dd]$"
    r"|^(?i:unnamed: 0|column 1|index|row|rownames|(resp|hh|p|u)id)$"
    r"|^(?i:(record|case|respondent|subject|participant|patient|person)[\W_]?(id|no|nr|number)?)$"
)
_YEARS = 1500, 2200
# In standard errors. Chance passes it once in 400 columns.
CLEARLY_RELATED = 3


def is_text_identifier(series: pd.Series) -> bool:
    """Whether a column that is not numeric spells most of its rows differently."""
    if isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered:
        return False
    n_levels = series.nunique()
    return is_mostly_distinct(n_levels, series.count()) or n_levels > LIMITS["levels"]


def is_serial_number(
    label: Hashable, values: np.ndarray, others: Iterable[np.ndarray], groups: np.ndarray | None
) -> bool:
    """Distinct whole numbers that are named like an identifier, or that count rows and say nothing of them.

    A count that goes with any of the `others`, such as the day of a time series, is a predictor, unless it
    only runs through the design's `groups` one after another.
    """
    known = values[~np.isnan(values)]
    if len(known) <= MOST_CODES or (known % 1).any() or len(pd.unique(known)) < len(known):
        return False
    if _NAME.search(str(label)):
        return True
    if np.ptp(np.diff(np.sort(known))) > 0 or _YEARS[0] <= known.min() <= known.max() <= _YEARS[1]:
        return False
    order = np.argsort(values)[: len(known)]
    if groups is not None and _come_in_runs(groups[order]):
        return True
    in_order = [other[order] for other in others]
    return any(map(_is_sorted_with_gaps_apart, in_order)) or not any(map(_follows_its_order, in_order))


def _come_in_runs(groups: np.ndarray) -> bool:
    count = len(pd.unique(groups))
    return 1 < count <= len(groups) / 2 and int(np.count_nonzero(np.diff(groups))) < count


def _is_sorted_with_gaps_apart(values: np.ndarray) -> bool:
    """Rows numbered after sorting by a column: its gaps then pass for its highest or lowest values."""
    gaps = np.isnan(values)
    steps = np.diff(values[~gaps])
    return np.count_nonzero(np.diff(gaps)) == 1 and bool((steps >= 0).all() or (steps <= 0).all())


def _follows_its_order(values: np.ndarray) -> bool:
    """Whether the values have a trend, or resemble their neighbours as in a cycle."""
    ranks = pd.Series(values).dropna().rank().to_numpy()
    if len(ranks) <= MOST_CODES or np.ptp(ranks) == 0:
        return False
    scores = (ranks - ranks.mean()) / ranks.std()
    trend = scores @ np.linspace(-1, 1, len(scores)) * np.sqrt(3)
    return bool(max(abs(trend), scores[1:] @ scores[:-1]) > CLEARLY_RELATED * np.sqrt(len(scores)))
