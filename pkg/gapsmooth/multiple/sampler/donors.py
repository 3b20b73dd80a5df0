"""Pools of rows that lend each other their residuals: rows with a like trend, or leaf mates in trees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.multiple.forest_donors import columns_tried
from gapsmooth.runtime.compiling import compiled
from gapsmooth.smoothers.forest.trees import Grove, HeldOut, grow_trees

# A cell's draw has the same law with any number of trees. More only make different cells' draws less alike.
TREES, TRIAL_TREES = 3, 8
# Sweeps for which trees serve. Growing them costs more than all the rest of a step.
OLDEST = 4
# Trees take their shape from a sample of a long table, though all its rows are donors.
FEWEST_GROWN_ROWS, MOST_GROWN_ROWS = 20, 10_000
# Held-out leaf mates must foretell the residuals by this many standard errors, or no trees are grown.
SIGNIFICANT = 3.0


class DonorWeights(NamedTuple):
    """How many of a column's gaps each observed row stands for, and how much each gap counts."""

    weight: np.ndarray
    n_gaps: int


class Pools:
    """Divides the donors afresh at every sweep, and gives each a weight from the Bayesian bootstrap.

    Only the `observed` rows shape the trees, since an imputed row would pull its leaf towards its last value.
    """

    def __init__(self, columns: tuple[Column, ...], predictors: list[int], observed: np.ndarray) -> None:
        self._columns = (*(columns[j] for j in predictors), Column("(trend)"))
        self._predictors, self._observed, self.weight = predictors, observed, np.ones(len(observed))
        self.leaf: int | None = None
        self._groves: list[Grove] = []
        self._age, self.n_gaps = OLDEST, 0

    def weigh(self, weights: DonorWeights | None) -> None:
        if weights is not None:
            self.weight, self.n_gaps = weights

    def tune(
        self,
        values: np.ndarray,
        rows: np.ndarray,
        trend: np.ndarray,
        targets: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Choose the size of leaf whose held-out rows best foretell the `targets`, if any does."""
        if (trial_rows := self._trial(values, rows, trend, targets, rng)) is None:
            return
        features, targets = trial_rows
        leaf = round(np.sqrt(len(targets)) / 2)
        best = _significance(targets, _held_out(features, targets, leaf, rng))
        if best < SIGNIFICANT:
            return
        for factor in (1 / 3, 3):
            start = leaf
            while (trial := max(round(leaf * factor), 2)) != leaf and trial < len(targets) / 4:
                if (score := _significance(targets, _held_out(features, targets, trial, rng))) <= best:
                    break
                leaf, best = trial, score
            if leaf != start:
                break
        self.leaf = leaf

    def explained(
        self,
        values: np.ndarray,
        rows: np.ndarray,
        trend: np.ndarray,
        targets: np.ndarray,
        rng: np.random.Generator,
    ) -> float:
        """The share of the targets' variance that held-out trees clearly foretell."""
        if (trial_rows := self._trial(values, rows, trend, targets, rng)) is None:
            return 0.0
        features, targets = trial_rows
        foretold = _held_out(features, targets, round(np.sqrt(len(targets)) / 4), rng)
        if _significance(targets, foretold) < SIGNIFICANT:
            return 0.0
        return float(np.corrcoef(targets.ravel(), foretold.ravel())[0, 1] ** 2)

    def update(
        self,
        values: np.ndarray,
        rows: np.ndarray,
        trend: np.ndarray,
        targets: Callable[[], np.ndarray],
        rng: np.random.Generator,
        kept: bool,
    ) -> None:
        """`rows` are the donors. Trees are grown to their `targets` now and then, and for a `kept` sweep."""
        self._age += 1
        if self.leaf and (kept or self._age >= OLDEST):
            places, self._age, self._groves = self._growing(rows, rng), 0, []
            if len(places) > self.leaf:
                features = self._features(values, rows[places], trend[rows[places]])
                self._groves = _grown(features, targets()[places], self.leaf, TREES, rng)
        if not self._groves:
            self._cut(rows, trend)
        self.labels = self._labels(values, rows, trend[rows])
        self._mass = self.weight[rows] * rng.standard_exponential(len(rows))

    def pick(
        self, values: np.ndarray, rows: np.ndarray, trend: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` donors for each row with its `trend`, as places among the donors, and their pools."""
        donors, pools = np.empty((2, len(rows), count), dtype=np.intp)
        wanted, size = self._labels(values, rows, trend), self.labels.size
        starts = np.zeros(max(self.labels.max(), wanted.max()) + 3, dtype=np.intp)
        work = starts, np.empty(size, dtype=np.intp), np.zeros(size + 1)
        _pick(self.labels, self._mass, wanted, rng.random(donors.shape), *work, donors, pools)
        return donors, pools

    def shortfall(self, residuals: np.ndarray, rows: np.ndarray, pools: np.ndarray) -> float:
        """The donors' weighted mean residual, less the one that the gaps at `rows` can expect of their pools.

        Small leaves undo the weights, and adding this restores them. It is 0 for only some of the gaps.
        """
        if not self._groves or len(rows) != self.n_gaps:
            return 0.0
        labels, mass = self.labels.ravel(), np.tile(self._mass, len(self.labels))
        totals = np.bincount(labels, mass * np.tile(residuals, len(self.labels)), pools.max() + 1)
        means = totals / np.maximum(np.bincount(labels, mass, len(totals)), 1e-300)
        expected = np.average(means[pools[:, 0]], weights=self.weight[rows])
        return float(np.average(residuals, weights=self._mass) - expected)

    def _trial(
        self,
        values: np.ndarray,
        rows: np.ndarray,
        trend: np.ndarray,
        targets: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Features, np.ndarray] | None:
        """Rows to try trees on, with what the classes of the trend leave of their targets."""
        self._cut(rows, trend)
        places = self._growing(rows, rng)
        if len(places) < FEWEST_GROWN_ROWS or not self._predictors:
            return None
        classes, targets = self._cuts.searchsorted(trend[rows[places]]), targets[places]
        sums = np.column_stack([np.bincount(classes, own) for own in targets.T])
        return self._features(values, rows[places], trend[rows[places]]), targets - sums[
            classes
        ] / np.bincount(classes)[classes, None]

    def _cut(self, rows: np.ndarray, trend: np.ndarray) -> None:
        """Classes of equal weight, which grow in number and in size with the effective count of donors."""
        weight = self.weight[rows]
        count = max(int(np.cbrt(weight.sum() ** 2 / (weight @ weight)) / 1.5), 1)
        order = np.argsort(trend[rows])
        mass = np.cumsum(weight[order])
        cuts = np.unique(trend[rows[order[mass.searchsorted(np.arange(1, count) * mass[-1] / count)]]])
        self._cuts = cuts[cuts < trend[rows[order[-1]]]]

    def _growing(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        places = np.flatnonzero(self._observed[rows])
        return (
            places if len(places) <= MOST_GROWN_ROWS else rng.choice(places, MOST_GROWN_ROWS, replace=False)
        )

    def _features(self, values: np.ndarray, rows: np.ndarray, trend: np.ndarray) -> Features:
        block = np.empty((len(rows), len(self._columns)))
        block[:, :-1], block[:, -1] = values[rows][:, self._predictors], trend
        return Features(block, self._columns)

    def _labels(self, values: np.ndarray, rows: np.ndarray, trend: np.ndarray) -> np.ndarray:
        """Trees by rows: the number of each row's pool."""
        if not self._groves:
            return self._cuts.searchsorted(trend)[None]
        queries = self._features(values, rows, trend).values
        firsts = np.cumsum([0, *(len(grove.starts) - 1 for grove in self._groves)])
        leaves = [
            grove.leaves(queries, False, None) + first
            for grove, first in zip(self._groves, firsts, strict=False)
        ]
        return np.vstack(leaves).astype(np.intp)


def _grown(
    features: Features, targets: np.ndarray, leaf: int, count: int, rng: np.random.Generator
) -> list[Grove]:
    tried = columns_tried(features)
    weight = np.ones(len(features))
    return grow_trees(
        features,
        targets,
        weight,
        n_trees=count,
        min_leaf=leaf,
        max_features=tried,
        random_state=rng,
        n_jobs=1,
    )


def _held_out(features: Features, targets: np.ndarray, leaf: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's targets, as the trees that did not see it foretell them."""
    rows, sums, counts = np.arange(len(targets)), np.zeros(targets.shape), np.zeros(len(targets))
    for grove in _grown(features, targets, leaf, TRIAL_TREES, rng):
        means = np.add.reduceat(targets[grove.members], grove.starts[:-1]) / np.diff(grove.starts)[:, None]
        for leaves in grove.leaves(features.values, False, HeldOut(rows, rows)):
            sums += means[leaves] * (leaves >= 0)[:, None]
            counts += leaves >= 0
    return sums / np.maximum(counts, 1)[:, None]


def _significance(targets: np.ndarray, foretold: np.ndarray) -> float:
    """How many standard errors above 0 their covariance lies."""
    products = (targets * foretold).sum(axis=1)
    # Two leaf mates foretell each other, so every product counts twice.
    return float(products.sum() / np.sqrt(2 * products @ products + 1e-300))


@compiled
def _pick(
    labels: np.ndarray, mass: np.ndarray, wanted: np.ndarray, uniform: np.ndarray, starts: np.ndarray,
    members: np.ndarray, total: np.ndarray, donors: np.ndarray, pools: np.ndarray,
) -> None:  # fmt: skip
    """Sort the donors by pool. Then each uniform chooses a tree, and a donor by mass in the row's leaf."""
    n_trees, n_donors = labels.shape
    for tree in range(n_trees):
        for donor in range(n_donors):
            starts[labels[tree, donor] + 2] += 1
    for pool in range(2, len(starts)):
        starts[pool] += starts[pool - 1]
    for tree in range(n_trees):
        for donor in range(n_donors):
            members[starts[labels[tree, donor] + 1]] = donor
            starts[labels[tree, donor] + 1] += 1
    for place in range(len(members)):
        total[place + 1] = total[place] + mass[members[place]]
    for row in range(donors.shape[0]):
        for k in range(donors.shape[1]):
            tree = int(uniform[row, k] * n_trees)
            pool = wanted[tree, row]
            low, size = starts[pool], starts[pool + 1] - starts[pool]
            # A leaf whose rows have all moved away borrows from the next.
            level = total[low] + (uniform[row, k] * n_trees - tree) * (total[low + size] - total[low])
            while size > 1:
                half = size >> 1
                low += half * (total[low + half] <= level)
                size -= half
            donors[row, k], pools[row, k] = members[min(low, len(members) - 1)], pool
