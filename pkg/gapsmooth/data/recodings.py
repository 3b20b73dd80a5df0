"""Whether one column was made from another that has gaps.

Such a column agrees with its source wherever that was answered, and knows nothing at the gaps. A real
follow-up, such as a bracket that nonrespondents did answer, agrees just as well. The two differ only in what
they hold at the gaps.
"""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
import pandas as pd
from scipy.special import gammaln

from gapsmooth.data.columns import COINCIDENCE, MOST_CODES, Column
from gapsmooth.data.features import Features
from gapsmooth.data.group_recodings import glance, made_within_groups
from gapsmooth.data.thresholds import is_decided_with


class Tie(Enum):
    """How a column stands to a gappy one."""

    COPY = auto()  # A function of it, with the same gaps.
    MADE = auto()  # Computed from it, with something made up at its gaps.
    FLAG = auto()  # Marks its gaps, but may be real and of use for other columns.
    SAME = auto()  # Equal to it, with plausible values at its gaps.
    FILTER = auto()  # Says that it is not 0 at any gap.


def ties_to(table: Features, source: int) -> Iterator[tuple[int, Tie]]:
    """The positions of the columns that are tied to the gappy column at `source`, and how."""
    y = table.values[:, source]
    gaps = np.flatnonzero(np.isnan(y))
    answered = np.argsort(y, kind="stable")[: len(y) - len(gaps)]
    if len(answered) < 2:
        return
    steps = np.diff(pd.unique(y[answered]))
    is_discrete = table.columns[source].is_categorical or _fill_a_grid(steps)
    is_coded = table.columns[source].kind == "unordered" or (is_discrete and len(steps) < MOST_CODES)
    may_be_function, may_be_flag = _at_a_glance(table, y, answered, gaps, is_coded)
    made = made_within_groups(table.values, source, answered, gaps)
    for position in sorted({*np.flatnonzero(may_be_function | may_be_flag).tolist(), *made}):
        if position == source:
            continue
        column, values = table.columns[position], table.values[:, position]
        seen = values[answered]
        if may_be_function[position] and _is_function(column, seen, y[answered], is_coded, is_discrete):
            tie = _tie_of_function(column, seen, values[gaps], y[answered], is_discrete)
            tie = Tie.MADE if tie is Tie.SAME and _is_interpolated(values, np.isnan(y)) else tie
        elif _marks_gaps(column, seen, values[gaps], y[answered]):
            tie = Tie.FLAG
        elif _is_one_value_by_design(seen, values[gaps]) and len(pd.unique(seen)) <= MOST_CODES:
            others = np.delete(table.values[answered], [source, position], axis=1)
            decided = is_decided_with(seen == values[gaps[0]], y[answered], others)
            tie = Tie.MADE if decided else None
        else:
            tie = None
        if position in made and tie is not Tie.FILTER:
            tie = Tie.MADE
        if tie:
            yield position, tie


def _fill_a_grid(steps: np.ndarray) -> bool:
    """Whether the steps between distinct values are those of a scale or a count, in any unit."""
    multiples = steps / steps.min(initial=np.inf)
    return bool(len(steps) and np.allclose(multiples, multiples.round()) and np.median(multiples) < 2.5)


def _at_a_glance(
    table: Features, y: np.ndarray, answered: np.ndarray, gaps: np.ndarray, is_coded: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For all columns at once, conditions that a function of y, and a flag of its gaps, must meet."""
    values = table.values
    tied = glance(np.flatnonzero(np.diff(y[answered]) == 0))
    function = np.asarray(_equal(values[answered[tied]], values[answered[tied + 1]]).all(axis=0))
    seen, at_gaps = values[glance(answered)], values[glance(gaps)]
    n_levels = np.array([len(column.levels) for column in table.columns])
    if not is_coded:
        steps = np.diff(seen, axis=0)
        function &= (steps[1:] * steps[:-1] < 0).sum(axis=0) <= n_levels + 1
    function &= np.isnan(seen).mean(axis=0) < 0.9
    known = ~np.isnan(at_gaps)
    unseen = ~(seen[:, None] == at_gaps[None]).any(axis=(0, 1))
    few_values = (np.diff(np.sort(at_gaps, axis=0), axis=0) > 0).sum(axis=0) < MOST_CODES
    return function, (at_gaps == at_gaps[0]).all(axis=0) | (unseen & few_values & (known.mean(axis=0) > 0.25))


def _equal(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == b) | (np.isnan(a) & np.isnan(b))


def _is_function(
    column: Column, values: np.ndarray, y: np.ndarray, is_coded: bool, is_discrete: bool
) -> bool:
    """Whether the sorted y fixes the values, by a rule so simple that it is no coincidence.

    Any column is some function of a y without ties. So the rules of a kind are counted, against the number
    of ways to shuffle the values: any table for a few codes; else bands, or a curve with one turn at most.
    """
    changes = ~_equal(values[1:], values[:-1])
    if (changes & (np.diff(y) == 0)).any() or np.isnan(values).mean() > 0.5:
        return False
    if not is_discrete:
        # A measurement repeats where rows share it, as in a cluster. Only zeros are further evidence.
        first = np.append(True, np.diff(y) > 0) | (y == 0)
        values, y = values[first], y[first]
    counts = np.unique(values, return_counts=True)[1]
    log_shuffles = gammaln(len(y) + 1) - gammaln(counts + 1).sum()
    log_rules = [len(pd.unique(y)) * np.log(len(counts))] if is_coded else []
    if len(counts) <= MOST_CODES or column.is_categorical:
        # One level may come twice, as "extreme" or a gap does at both ends.
        repeats = changes.sum() + 1 - len(counts)
        if repeats <= 1:
            log_rules.append(gammaln(len(counts) + 1) + repeats * np.log(len(y) * len(counts)))
    steps = np.diff(values[~np.isnan(values)])
    turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
    if turns <= 1 and np.count_nonzero(np.diff(np.isnan(values))) <= 2:
        log_rules.append(
            np.log(2) + turns * np.log(counts + 1.0).sum() + np.isnan(values).any() * np.log(len(y))
        )
    return bool(min(log_rules, default=np.inf) - log_shuffles < np.log(COINCIDENCE))


def _tie_of_function(
    column: Column, answered: np.ndarray, at_gaps: np.ndarray, y: np.ndarray, is_discrete: bool
) -> Tie | None:
    known = at_gaps[~np.isnan(at_gaps)]
    if len(known) == 0:
        return Tie.COPY
    if (at_gaps == at_gaps[0]).all():
        alike = answered == at_gaps[0]
        # Any comparison with a gap is false. A "yes" at every gap is an answer to "Do you have any?".
        says_yes = column.is_categorical or at_gaps[0] != 0
        if says_yes and alike.any() and np.ptp(y[alike]) > 0 and not y[~alike].any():
            return Tie.FILTER
        return Tie.MADE if _is_one_value_by_design(answered, at_gaps) else Tie.FLAG
    if _looks_filled(answered, known, is_discrete or column.is_categorical):
        return Tie.MADE
    return Tie.SAME if not column.is_categorical and np.array_equal(answered, y) else None


def _is_one_value_by_design(answered: np.ndarray, at_gaps: np.ndarray) -> bool:
    """Whether all the gaps share a value, and are too many to do so by chance."""
    share = (np.sum(answered == at_gaps[0]) + 1) / (len(answered) + 1)
    return bool((at_gaps == at_gaps[0]).all() and share ** (len(at_gaps) - 1) < COINCIDENCE)


def _looks_filled(answered: np.ndarray, known: np.ndarray, is_discrete: bool) -> bool:
    """Real values at the gaps recur about as often as the answers do. Group means, values carried over
    from other rows and words such as "refused" recur far more, or never match an answer.
    """
    _, position, counts = np.unique(np.append(answered, known), return_inverse=True, return_counts=True)
    recurs = counts[position] > 1
    if not recurs[len(answered) :].all():
        return False
    own_counts = np.unique(answered, return_counts=True)[1]
    share_recurring = own_counts[own_counts > 1].sum() / len(answered)
    if share_recurring < 0.5:
        return bool(0.5 ** len(known) < COINCIDENCE)
    return (
        is_discrete
        and not np.isin(known, answered).any()
        and len(known) > MOST_CODES >= len(pd.unique(known))
    )


def _is_interpolated(values: np.ndarray, is_gap: np.ndarray) -> bool:
    """Whether every gap lies between the answers above and below it in the table, as answers seldom do."""
    answers, place = values[~is_gap], np.cumsum(~is_gap)[is_gap]
    inner = (place > 0) & (place < len(answers)) & ~np.isnan(values[is_gap])
    filled, before, after = values[is_gap][inner], answers[place[inner] - 1], answers[place[inner]]
    usually = (np.sum(np.diff(answers)[1:] * np.diff(answers)[:-1] >= 0) + 1) / (len(answers) - 1)
    return bool(((filled - before) * (after - filled) >= 0).all() and usually ** len(filled) < COINCIDENCE)


def _marks_gaps(column: Column, answered: np.ndarray, at_gaps: np.ndarray, y: np.ndarray) -> bool:
    """Whether the gaps hold values that no respondent shares, or only respondents who all said the same."""
    marks = pd.unique(at_gaps[~np.isnan(at_gaps)])
    if len(at_gaps) < MOST_CODES or len(marks) > MOST_CODES or np.isnan(at_gaps).mean() > 0.5:
        return False
    sharing = y[np.isin(answered, marks)]
    levels, counts = np.unique(answered[~np.isnan(answered)], return_counts=True)
    if len(levels) == 0:
        return False
    if len(sharing) == 0 and (column.is_categorical or _are_codes(np.append(levels, marks))):
        return True
    # A year, or a measure of a cluster, is new at the gaps too, but has piles of that size everywhere.
    if len(marks) > 1:
        return False
    if max(np.median(counts), len(sharing)) * MOST_CODES <= len(at_gaps) and len(levels) > MOST_CODES:
        return bool(np.median(counts) <= 2 or len(sharing) > 0)
    return (
        len(sharing) > 0 and np.ptp(sharing) == 0 and np.mean(y == sharing[0]) ** len(sharing) < COINCIDENCE
    )


def _are_codes(values: np.ndarray) -> bool:
    return len(values) <= MOST_CODES and bool(np.isin(values, np.arange(-9, 1000)).all())
