"""The arrays that trees are grown from, and in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gapsmooth.data.features import Features
from gapsmooth.runtime.threads import spans, thread_map

SORT_CELLS = 50_000


class Training(NamedTuple):
    """What all trees share. Matrices are flat, one column of the data after another."""

    values: np.ndarray
    orders: np.ndarray  # the rows in the order of each numeric column
    codes: np.ndarray  # the levels of each category; missing is the last code
    slots: np.ndarray  # a column's place in `orders`, or the complement of its place in `codes`
    n_levels: np.ndarray  # -1 for a numeric column
    table: np.ndarray  # for each row: 1, its weight, and the weight times each target
    y: np.ndarray  # the first target
    simple: bool  # whether there is one target, and equal weights
    bounded: np.ndarray  # the columns that have a quick bound on their gain
    untied: np.ndarray  # those of them that reach it
    reciprocal: np.ndarray
    ranking: np.ndarray  # the columns, with the `n_forced` that every split tries first
    n_forced: int
    n_tried: int
    min_leaf: int
    groups: np.ndarray  # rows of one group enter a bag together; numbered in order of appearance
    n_groups: int
    retention: np.ndarray  # each row's chance to stay in a bag that drew it; empty if all stay

    @property
    def most_leaves(self) -> int:
        return len(self.y) // self.min_leaf + 1


class Workspace(NamedTuple):
    """One thread's scratch arrays."""

    blocks: np.ndarray  # two halves: a node's block lies in one, and its children's in the other
    side: np.ndarray  # for each row, whether it goes right
    stack: np.ndarray  # pending nodes: where the block starts, its rows, and the link that will point to it
    sums: np.ndarray  # their sums of `table`
    node: np.ndarray  # those of the node in hand
    left: np.ndarray  # and of its rows before a cut
    pool: np.ndarray  # the columns, in the order drawn
    at: np.ndarray  # where each drawn column starts in `blocks`
    bounds: np.ndarray  # and the bound on its gain
    histogram: np.ndarray  # sums of `table` by level
    levels: np.ndarray  # the levels present, in the order of their `means`
    means: np.ndarray
    keys: np.ndarray  # each level's code, and NaN for missing
    state: np.ndarray  # of the random numbers


def training_arrays(
    features: Features,
    targets: np.ndarray,
    sample_weight: np.ndarray,
    min_leaf: int,
    max_features: int,
    always_try: Sequence[int],
    groups: np.ndarray | None,
    retention: np.ndarray | None,
    n_jobs: int | None,
) -> Training:
    n_rows, n_columns = features.values.shape
    values = np.ascontiguousarray(features.values.T)
    n_levels = np.array([len(c.levels) if c.kind == "unordered" else -1 for c in features.columns])
    numeric = n_levels < 0
    orders, untied = _sorted_rows(values, np.flatnonzero(numeric), n_jobs)
    targets = targets.reshape(n_rows, -1)
    targets = targets - np.median(targets, axis=0)
    targets = targets / (np.abs(targets).max() or 1.0)
    weight = sample_weight / sample_weight.max()
    simple = bool(targets.shape[1] == 1 and weight.min() == 1)
    bounded = numeric & ~np.isnan(values).any(axis=1) & simple
    forced = list(dict.fromkeys(always_try))
    groups = np.arange(n_rows) if groups is None else pd.factorize(groups)[0]
    return Training(
        values=values.ravel(),
        orders=orders.ravel(),
        codes=np.nan_to_num(values[~numeric], nan=n_levels.max()).astype(np.uint16).ravel(),
        slots=np.where(numeric, np.cumsum(numeric) - 1, -np.cumsum(~numeric, dtype=np.int64)),
        n_levels=n_levels,
        table=np.column_stack([np.ones(n_rows), weight, weight[:, None] * targets]),
        y=np.ascontiguousarray(targets[:, 0]),
        simple=simple,
        bounded=bounded,
        untied=untied & bounded,
        reciprocal=1 / np.maximum(np.arange(n_rows + 1), 1),
        ranking=np.array(forced + [j for j in range(n_columns) if j not in forced], dtype=np.uint32),
        n_forced=len(forced),
        n_tried=int(min(max_features + len(forced), n_columns)),
        min_leaf=int(min_leaf),
        groups=groups.astype(np.uint32),
        n_groups=int(groups.max()) + 1,
        retention=np.empty(0) if retention is None else retention,
    )


def _sorted_rows(
    values: np.ndarray, numeric: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of each numeric column, and which columns have no ties."""
    n_columns, n_rows = values.shape
    orders = np.empty((max(len(numeric), 1), n_rows), dtype=np.uint32)
    orders[0] = np.arange(n_rows)
    untied = np.zeros(n_columns, dtype=bool)

    def sort(span: slice) -> None:
        """Ties stay in row order, so that trees are the same on any processor. The quick sort goes first."""
        block = values[numeric[span]]
        distinct = (np.diff(np.sort(block)) > 0).all(axis=1)
        untied[numeric[span]] = distinct
        orders[span][distinct] = np.argsort(block[distinct])
        orders[span][~distinct] = np.argsort(block[~distinct], kind="stable")

    list(thread_map(sort, spans(len(numeric), SORT_CELLS // n_rows), n_jobs))
    return orders, untied


def workspace(data: Training) -> Workspace:
    (n_rows, width), n_columns = data.table.shape, len(data.slots)
    bins = max(int(data.n_levels.max()), 0) + 1
    return Workspace(
        blocks=np.empty(2 * len(data.orders), np.uint32),
        side=np.empty(n_rows, np.uint8),
        stack=np.empty((data.most_leaves + 1, 3), np.int64),
        sums=np.zeros((data.most_leaves + 1, width)),
        node=np.empty(width),
        left=np.empty(width),
        pool=np.empty(n_columns, np.uint32),
        at=np.empty(n_columns + 3, np.int64),
        bounds=np.empty(n_columns + 3),
        histogram=np.zeros((bins, width)),
        levels=np.empty(bins + 1, np.uint32),
        means=np.empty(bins),
        keys=np.append(np.arange(bins - 1.0), np.nan),
        state=np.empty(1, np.uint64),
    )
