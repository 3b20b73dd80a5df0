"""The gaps whose value follows from the rules, and so needs no draw."""

from collections.abc import Mapping, Sequence

import numpy as np

from gapsmooth.multiple.relations import Relation

# Rows of a cluster must agree this many times where chance would have them differ.
LEAST_AGREEMENTS = 10


def shared_values(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each row, a value that was observed in its group, or NaN."""
    shared, seen = np.full(units.max() + 1, np.nan), ~np.isnan(values)
    shared[units[seen]] = values[seen]
    return shared[units]


def is_shared(values: np.ndarray, units: np.ndarray) -> bool:
    """Whether a column is constant within groups, beyond what chance would give."""
    seen = ~np.isnan(values)
    if (values != shared_values(values, units))[seen].any():
        return False
    shares = np.unique(values[seen], return_counts=True)[1] / seen.sum()
    return (seen.sum() - len(np.unique(units[seen]))) * (1 - shares @ shares) >= LEAST_AGREEMENTS


def deduce(
    values: np.ndarray,
    holes: np.ndarray,
    fillable: np.ndarray,
    relations: Sequence[Relation],
    units: Mapping[int, np.ndarray],
) -> None:
    """Fill in place each hole that its group's value or a relation gives away, and clear it in `holes`.

    All three matrices are rows by variables. Only the `fillable` holes may be filled.
    """
    before = holes.size + 1
    while np.count_nonzero(holes) < before:
        before = int(holes.sum())
        for j, own in units.items():
            shared = shared_values(values[:, j], own)
            rows = holes[:, j] & ~np.isnan(shared)
            values[rows, j], holes[rows, j] = shared[rows], False
        for relation in relations:
            members = np.array(relation.members)
            alone = holes[:, members].sum(axis=1) == 1
            rows = np.flatnonzero(alone & (holes & fillable)[:, members].any(axis=1))
            places = holes[np.ix_(rows, members)].argmax(axis=1)
            values[rows, members[places]] = relation.solve(values[np.ix_(rows, members)], places)
            holes[rows, members[places]] = False
