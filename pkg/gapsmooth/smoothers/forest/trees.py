"""Trees as flat arrays, and how their growth is laid out over threads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.runtime.threads import spans, thread_map
from gapsmooth.smoothers.forest.growing import grow
from gapsmooth.smoothers.forest.layout import Training, training_arrays, workspace
from gapsmooth.smoothers.forest.leaves import find_leaves, mark_in_bag

# Small groves, and at least four of a full forest, keep threads evenly loaded.
GROVE_CELLS = 500_000
QUERY_BLOCK = 512


class HeldOut(NamedTuple):
    """The group of each training row, and of each query. A query in group -1 holds nothing out."""

    training: np.ndarray
    queries: np.ndarray


class Grove(NamedTuple):
    """A few trees. A link is the number of a split, or the bitwise complement of the number of a leaf.

    Split s tests `columns[s]` and links to `children[2 s]` (left) and `children[2 s + 1]`. A number
    goes right above `thresholds[s]`. A category goes with the missing values unless its bit is set in
    `subsets`, from word `subset_at[s]`. Leaf k holds the in-bag rows `members[starts[k]:starts[k + 1]]`.
    """

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    missing_right: np.ndarray
    subset_at: np.ndarray
    subsets: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    gains: np.ndarray

    def leaves(self, queries: np.ndarray, plain: bool, held_out: HeldOut | None) -> np.ndarray:
        """Trees by queries: the leaf, or IN_BAG where the tree has seen the query's group."""
        leaves = np.zeros((len(self.roots), len(queries)), dtype=np.int32)
        if held_out is not None:
            first = self.roots.copy()
            while (inner := first >= 0).any():
                first[inner] = self.children[2 * first[inner]]
            ends = self.starts[np.append(~first, len(self.starts) - 1)]
            seen = np.empty(held_out.training.max() + 2, np.int32)
            mark_in_bag(ends, self.members, held_out.training, held_out.queries, seen, leaves)
        rows, nodes = np.empty(QUERY_BLOCK, np.uint32), np.empty(QUERY_BLOCK, np.int32)
        find_leaves(tuple(self), queries, plain, leaves, rows, nodes)
        return leaves


def grow_trees(
    features: Features,
    targets: np.ndarray,
    sample_weight: np.ndarray,
    *,
    n_trees: int,
    min_leaf: int,
    max_features: int,
    always_try: Sequence[int] = (),
    groups: np.ndarray | None = None,
    retention: np.ndarray | None = None,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> list[Grove]:
    """Grow trees on bootstrap samples, splitting on the summed squared error of the columns of `targets`.

    Each split tries the columns at `always_try` and `max_features` others. Weights must be positive.
    Given `groups`, a bootstrap sample draws whole groups. A row drawn stays with chance `retention`.
    """
    data = training_arrays(
        features, targets, sample_weight, min_leaf, max_features, always_try, groups, retention, n_jobs
    )

    def grow_grove(seeds: np.ndarray) -> Grove:
        grove = _empty_grove(len(seeds), data)
        return _trimmed(grove, *grow(seeds, tuple(data), tuple(workspace(data)), tuple(grove)))

    seeds = np.random.default_rng(random_state).integers(2**64, size=n_trees, dtype=np.uint64)
    per_grove = min(GROVE_CELLS // data.values.size + 1, max((n_trees + 3) // 4, 10))
    return list(
        thread_map(grow_grove, [seeds[s] for s in spans(n_trees, per_grove)], n_jobs, "Growing trees")
    )


def _empty_grove(n_trees: int, data: Training) -> Grove:
    room = n_trees * data.most_leaves
    return Grove(
        roots=np.empty(n_trees, np.int32),
        columns=np.empty(room, np.uint32),
        thresholds=np.zeros(room),
        children=np.empty(2 * room, np.int32),
        missing_right=np.empty(room, np.bool_),
        subset_at=np.empty(room, np.int32),
        subsets=np.empty(room * (int(data.n_levels.max()) // 64 + 1), np.uint64),
        starts=np.zeros(room + 1, np.int32),
        members=np.empty(n_trees * len(data.y), np.uint32),
        gains=np.zeros(len(data.slots)),
    )


def _trimmed(grove: Grove, n_splits: int, n_leaves: int, n_words: int) -> Grove:
    used = {"children": 2 * n_splits, "subsets": n_words, "starts": n_leaves + 1}
    used |= dict.fromkeys(["columns", "thresholds", "missing_right", "subset_at"], n_splits)
    used["members"] = grove.starts[n_leaves]
    return grove._replace(**{name: getattr(grove, name)[:length].copy() for name, length in used.items()})
