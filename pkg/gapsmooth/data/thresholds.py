"""Flags computed from several columns, such as `income / size > 900` or `(bmi > 30) & (age > 50)`."""

import numpy as np

from gapsmooth.data.columns import MOST_CODES

# Enough rows to rule out a rule that is only nearly exact, and few enough to solve at once.
MOST_ROWS = 1_000


def is_decided_with(flag: np.ndarray, y: np.ndarray, others: np.ndarray) -> bool:
    """Whether a simple rule gives the flag exactly with the help of y, and none does without it."""
    sides = [np.flatnonzero(flag), np.flatnonzero(~flag)]
    rows = np.concatenate([side[:: 2 * len(side) // MOST_ROWS + 1] for side in sides])
    others = others[rows][:, ~np.isnan(others[rows]).all(axis=0)]
    # With as many columns as rows on one side, some rule fits any flag.
    if min(map(len, sides)) < MOST_CODES + others.shape[1]:
        return False
    return _has_rule(flag[rows], np.column_stack([y[rows], others])) and not _has_rule(flag[rows], others)


def _has_rule(flag: np.ndarray, values: np.ndarray) -> bool:
    """A few thresholds on single columns, or one on a weighted sum or a product of powers."""
    from scipy.optimize import linprog
    from sklearn.tree import DecisionTreeClassifier

    if values.shape[1] == 0:
        return False
    if DecisionTreeClassifier(max_depth=3, random_state=0).fit(values, flag).score(values, flag) == 1:
        return True
    for terms in (values[:, ~np.isnan(values).any(axis=0)], np.log(values[:, (values > 0).all(axis=0)])):
        scaled = (terms - terms.mean(axis=0)) / np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), 1)
        signed = np.column_stack([np.ones(len(flag)), scaled]) * np.where(flag, -1, 1)[:, None]
        if linprog(np.zeros(signed.shape[1]), signed, -np.ones(len(flag)), bounds=(None, None)).success:
            return True
    return False
