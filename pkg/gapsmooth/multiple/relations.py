"""Exact relations among columns: sums that were declared, and sums, products and ratios that are found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from gapsmooth.multiple.support import Support

# A relation must leave less than this share of a column's variance, and no more than rounding explains.
EXACT = 1e-3
# It must be borne out by this many rows beyond those that fit it by construction.
SPARE_ROWS = 20
MOST_ROWS = 5000


@dataclass(frozen=True)
class Relation:
    """x_0 = constant + Σ c_k x_k, for the columns at `members`, or the same in their logarithms.

    Methods take a `block` of rows by members. `decimals` says how each member is rounded.
    """

    members: tuple[int, ...]
    slopes: np.ndarray
    decimals: tuple[int | None, ...]
    constant: float = 0.0
    logged: bool = False

    @classmethod
    def sum_of(cls, members: Sequence[int], supports: Sequence[Support]) -> Self:
        """The first member is the total of the others."""
        decimals = [support.decimals for support in supports]
        finest = None if None in decimals else max(filter(None, decimals), default=0)
        return cls(tuple(members), np.ones(len(members) - 1), (finest,) * len(members))

    @property
    def coefficients(self) -> np.ndarray:
        return np.append(-1.0, self.slopes)

    def excess(self, block: np.ndarray) -> np.ndarray:
        """By how much the right side exceeds x_0. NaN, a question that was not asked, counts as nothing."""
        terms = np.log(np.maximum(block, 1e-300)) if self.logged else block
        return self.constant + np.nan_to_num(terms) @ self.coefficients

    def holds(self, block: np.ndarray) -> np.ndarray:
        """Whether each row obeys the relation, but for the rounding of its cells."""
        steps = np.array([0.0 if decimals is None else 10.0**-decimals for decimals in self.decimals])
        sizes = np.abs(np.nan_to_num(block))
        # Single precision is common in files.
        errors = steps + 1e-6 * sizes
        slack = (errors / np.maximum(sizes, 1e-300) if self.logged else errors) @ np.abs(self.coefficients)
        return np.abs(self.excess(block)) <= slack

    def solve(self, block: np.ndarray, places: np.ndarray) -> np.ndarray:
        """For each row, the value of the member at its place that makes the relation hold."""
        block = block.copy()
        block[np.arange(len(block)), places] = np.nan
        solved = -self.excess(block) / self.coefficients[places]
        solved = np.exp(np.minimum(solved, 700)) if self.logged else solved
        for place, decimals in enumerate(self.decimals):
            if decimals is not None:
                solved[places == place] = solved[places == place].round(decimals)
        return solved + 0.0

    def enforce(self, block: np.ndarray, free: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The block with its `free` cells moved to obey the relation. Each row must have one.

        A free x_0 is computed. Otherwise free parts share the difference in proportion to their sizes, which
        keeps their signs and zeros, as far as the bounds `low` and `high` allow.
        """
        block, rows = block.copy(), np.arange(len(block))
        sharing = free & ~free[:, :1] & (not self.logged)
        for _ in self.members:
            sizes = np.abs(np.nan_to_num(block) * self.coefficients) * sharing
            sizes = np.where(sizes.any(axis=1, keepdims=True), sizes, sharing)
            shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
            moved = block - shares * self.excess(block)[:, None] / self.coefficients
            block = np.where(sharing, np.clip(moved, low, high), block)
            if not (stopped := sharing & (block != moved)).any():
                break
            sharing &= ~stopped
        for place, decimals in enumerate(self.decimals):
            if decimals is not None:
                block[free[:, place], place] = block[free[:, place], place].round(decimals)
        # What rounding leaves goes to the largest part that has room.
        room = np.where(free, 1 + np.abs(np.nan_to_num(block)) * sharing, 0)
        last = np.where(free[:, 0], 0, room.argmax(axis=1))
        block[rows, last] = self.solve(block, last)
        return block


def find_relations(values: np.ndarray, supports: dict[int, Support]) -> list[Relation]:
    """The relations among the columns in `supports` that hold in the rows where all members are observed."""
    found: list[Relation] = []
    for logged in (False, True):
        columns = [j for j, own in supports.items() if len(own) > 2 and (own.values[0] > 0 or not logged)]
        for members in _dependent_sets(values, columns, logged):
            relation = _confirmed(values, members, supports, logged)
            if relation and not any(set(known.members) <= set(relation.members) for known in found):
                found.append(relation)
    return found


def _dependent_sets(values: np.ndarray, columns: list[int], logged: bool) -> list[list[int]]:
    """Each column that earlier ones determine in the complete rows, followed by those that it needs."""
    gaps = np.isnan(values)
    complete = np.ones(len(values), dtype=bool)
    kept: list[int] = []
    for j in sorted(columns, key=lambda j: gaps[:, j].sum()):
        if np.count_nonzero(complete & ~gaps[:, j]) > len(kept) + SPARE_ROWS:
            complete &= ~gaps[:, j]
            kept.append(j)
    rows = np.flatnonzero(complete)
    block = values[rows[:: len(rows) // MOST_ROWS + 1, None], kept]
    block = np.log(block) if logged else block
    block = block - block.mean(axis=0)
    block /= np.maximum(np.linalg.norm(block, axis=0), 1e-300)
    correlations, factor = block.T @ block, np.zeros((len(kept), len(kept)))
    earlier: list[int] = []
    sets = []
    for k in np.flatnonzero(correlations.diagonal() > 0.5).tolist():
        lower = factor[: len(earlier), : len(earlier)]
        row = linalg.solve_triangular(lower, correlations[earlier, k], lower=True, check_finite=False)
        if (left := 1 - row @ row) > EXACT:
            factor[len(earlier), : len(earlier) + 1] = [*row, np.sqrt(left)]
            earlier.append(k)
            continue
        inverse = linalg.solve_triangular(lower, np.eye(len(lower)), lower=True)
        errors = np.sqrt(max(left, 1e-14) / (len(block) - len(earlier)) * (inverse**2).sum(axis=0))
        needed = np.flatnonzero(np.abs(row @ inverse) > 5 * errors)
        sets.append([kept[k], *(kept[earlier[place]] for place in needed)])
    return sets


def _confirmed(
    values: np.ndarray, members: list[int], supports: dict[int, Support], logged: bool
) -> Relation | None:
    block = values[:, members]
    block = block[~np.isnan(block).any(axis=1)]
    terms = np.log(block) if logged else block
    centred = terms - terms.mean(axis=0)
    sizes = np.linalg.norm(centred, axis=0)
    coefficients = np.append(-1.0, np.linalg.lstsq((centred / sizes)[:, 1:], centred[:, 0])[0] / sizes[1:])
    varies = np.count_nonzero(block[:, 0] != np.median(block[:, 0])) >= SPARE_ROWS / 2
    if not varies or np.linalg.norm(centred @ coefficients) ** 2 > EXACT * sizes[0] ** 2:
        return None
    # A total has the sign that no other member has. It goes first.
    alone = np.flatnonzero([np.count_nonzero(np.sign(coefficients) == np.sign(c)) == 1 for c in coefficients])
    lead = alone[0] if len(alone) else 0
    order = [lead, *(place for place in range(len(members)) if place != lead)]
    coefficients = -coefficients[order] / coefficients[lead]
    ordered = tuple(members[place] for place in order)
    constant = -float(terms.mean(axis=0)[order] @ coefficients)
    relation = Relation(
        ordered, coefficients[1:], tuple(supports[j].decimals for j in ordered), constant, logged
    )
    return relation if relation.holds(block[:, order]).all() else None
