"""Columns made from a gappy one and a second column, such as `y.fillna(group median)` or `(y > 60) | old`.

At the gaps the second column alone decides them. Elsewhere, within each of its groups, they follow y.
"""

import numpy as np
from scipy.special import gammaln

from gapsmooth.data.columns import COINCIDENCE, MOST_CODES
from gapsmooth.data.levels import MOST_INDICATORS

# How many rows a first look takes. It only saves time: whatever passes is then checked on every row.
GLANCE = 50


def glance(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // GLANCE + 1]


def made_within_groups(values: np.ndarray, source: int, answered: np.ndarray, gaps: np.ndarray) -> set[int]:
    """The positions of such columns. `answered` lists the respondents' rows in the order of their answers."""
    at_gaps, seen = values[glance(gaps)], values[glance(answered)]
    n_values = _distinct(at_gaps)
    repeating = np.flatnonzero(~np.isnan(np.vstack([at_gaps, seen])).any(axis=0) & (n_values < len(at_gaps)))
    is_grouping = _distinct(seen) <= np.count_nonzero(~np.isnan(seen), axis=0) / 2
    varying = np.flatnonzero((n_values > 1) & (np.isnan(at_gaps).mean(axis=0) < 0.5))
    found: set[int] = set()
    for block in np.array_split(varying, len(varying) // GLANCE + 1):
        here, there = (
            _decides(rows[:, block], rows[:, repeating], is_grouping[block]) for rows in (at_gaps, seen)
        )
        for second, place in np.argwhere(here & ~there):
            position, second = int(repeating[place]), block[second]
            column = values[:, position]
            groups = _groups(values[:, second], column, gaps, is_grouping[second])
            # The look at a few rows rules out most pairs.
            follows = (_follows(column[rows], groups[rows]) for rows in (glance(answered), answered))
            if (
                position not in found
                and all(follows)
                and _is_made(column, values[:, source], groups, answered, gaps)
            ):
                found.add(position)
    return found


def _distinct(values: np.ndarray) -> np.ndarray:
    return 1 + (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0)


def _decides(seconds: np.ndarray, columns: np.ndarray, is_grouping: np.ndarray) -> np.ndarray:
    """By pair: whether a column has one value in each group of the second, or changes once along it."""
    order = np.argsort(seconds, axis=0)
    steps = np.diff(np.take_along_axis(seconds, order, axis=0), axis=0)[:, :, None]
    changes = np.diff(columns[order], axis=0) != 0
    in_groups, along = (changes & (steps == 0)).sum(axis=0), (changes & (steps >= 0)).sum(axis=0)
    return np.where(is_grouping[:, None], in_groups == 0, along == 1)


def _follows(column: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the column only rises, or only falls, from row to row of each group."""
    order = np.argsort(groups, kind="stable")
    steps, own = np.diff(column[order]), groups[order][1:]
    inside = np.diff(groups[order]) == 0
    return not np.isnan(steps[inside]).any() and set(own[inside & (steps > 0)]).isdisjoint(
        own[inside & (steps < 0)]
    )


def _groups(second: np.ndarray, column: np.ndarray, gaps: np.ndarray, is_grouping: bool) -> np.ndarray:
    """A measurement makes two groups: the ranges over which the column keeps one value at the gaps."""
    if is_grouping:
        return second
    order = gaps[np.argsort(second[gaps])]
    step = np.argmax(np.diff(column[order]) != 0)
    return np.select([second <= second[order[step]], second >= second[order[step + 1]]], [0, 1], np.nan)


def _is_made(
    column: np.ndarray, y: np.ndarray, groups: np.ndarray, answered: np.ndarray, gaps: np.ndarray
) -> bool:
    """Neither that it follows y, nor that it has one value at a group's gaps, may be put down to chance."""
    levels = np.unique(groups[~np.isnan(groups)])
    if len(levels) > MOST_INDICATORS:
        return False
    following = one_value = 0.0
    for level in levels:
        rows, at_gaps = answered[groups[answered] == level], column[gaps[groups[gaps] == level]]
        steps, rises = np.diff(column[rows]), np.diff(y[rows]) > 0
        if steps[~rises].any() or (at_gaps != at_gaps[:1]).any():
            return False
        # Rows that tie on a measurement, as in a cluster, count once.
        own = (
            column[rows] if rises.sum() < MOST_CODES and not (y[rows] % 1).any() else column[rows[1:][rises]]
        )
        counts = np.unique(own, return_counts=True)[1]
        following += min(np.log(2) + gammaln(counts + 1).sum() - gammaln(len(own) + 1), 0)
        if len(at_gaps) and steps.any():
            one_value += (len(at_gaps) - 1) * np.log(
                (np.sum(column[rows] == at_gaps[0]) + 1) / (len(rows) + 1)
            )
    return bool(following < 2 * np.log(COINCIDENCE) and one_value < np.log(COINCIDENCE) / 2)
