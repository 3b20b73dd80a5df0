"""Where the data support a curve."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from gapsmooth.curves.grids import is_discrete, observed_values
from gapsmooth.data.features import Features

# A query is in a void when the nearest observed value is further off than this share of the range.
VOID = 0.1
MOST_ROWS = 3000
# A query is remote when its nearest row is this much further off than it is for 99% of the rows.
REMOTE = 1.5


class Support:
    """Flags queries outside a column's observed values, or at a combination unlike every row's.

    Both tables hold only the rows whose outcome was observed: an imputed outcome is no evidence.
    """

    def __init__(self, observed: Features, completed: Features) -> None:
        self._tables, self._completed = (observed, completed), completed.values
        self._sorted = [np.sort(observed_values(observed, j)) for j in range(len(observed.columns))]
        self._categories = [column.is_categorical for column in observed.columns]
        discrete = np.array(list(map(is_discrete, observed.columns, self._sorted)))
        self._discrete, self._numeric = np.flatnonzero(discrete), np.flatnonzero(~discrete)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        near = self.on_columns(queries, range(queries.shape[1]))
        if len(self._numeric) > 1:
            tree, reach = self._neighbourhood
            ranks = np.nan_to_num(self._ranks(queries), nan=1)
            near &= tree.query(ranks, distance_upper_bound=reach)[0] < np.inf
        return near

    def on_columns(self, queries: np.ndarray, positions: range | list[int]) -> np.ndarray:
        """Whether each of these columns has such a value, and each subgroup among them such numbers."""
        near = np.ones(len(queries), dtype=bool)
        for j in positions:
            near &= self._is_seen(j, queries[:, j])
        asked = np.isin(self._numeric, positions)
        if asked.any():
            ranks = self._ranks(queries)[:, asked]
            for j in np.intersect1d(self._discrete, positions):
                levels, low, high = self._ranges[j]
                own = np.minimum(np.searchsorted(levels, queries[:, j]), len(levels) - 1)
                outside = (ranks < low[own][:, asked] - VOID) | (ranks > high[own][:, asked] + VOID)
                near &= ~outside.any(axis=1) | (levels[own] != queries[:, j])
        return near

    def of_pair(self, first: int, second: int, queries: np.ndarray) -> np.ndarray:
        """Whether the values of these two columns occur together, whatever the others are."""
        return Support(*(table.select([first, second]) for table in self._tables))(
            queries[:, [first, second]]
        )

    def _is_seen(self, position: int, asked: np.ndarray) -> np.ndarray:
        seen = self._sorted[position]
        if self._categories[position] or len(seen) == 0:
            near = np.isin(asked, seen)
        else:
            slack = 1e-9 * (seen[-1] - seen[0])  # A grid's end may differ from the extreme by rounding.
            near = (asked >= seen[0] - slack) & (asked <= seen[-1] + slack)
        if position in self._numeric:
            right = np.clip(np.searchsorted(seen, asked), 1, len(seen) - 1)
            distance = np.minimum(np.abs(seen[right] - asked), np.abs(asked - seen[right - 1]))
            near &= distance <= VOID * (seen[-1] - seen[0])
        # A missing value is supported only in the columns whose gaps were kept in the fit.
        return near | (np.isnan(asked) & np.isnan(self._completed[:, position]).any())

    @cached_property
    def _ranges(self) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each discrete column: its values, and the least and greatest rank of each number with each."""
        ranks, ranges = self._ranks(self._completed), {}
        for j in map(int, self._discrete):
            order = np.argsort(self._completed[:, j])
            levels, starts = np.unique(self._completed[order, j], return_index=True)
            ranges[j] = levels, np.fmin.reduceat(ranks[order], starts), np.fmax.reduceat(ranks[order], starts)
        return ranges

    @cached_property
    def _neighbourhood(self) -> tuple[KDTree, float]:
        rows = np.random.default_rng(0).permutation(len(self._completed))[:MOST_ROWS]
        points = np.nan_to_num(self._ranks(self._completed[rows]), nan=1)
        tree = KDTree(points)
        return tree, max(REMOTE * np.quantile(tree.query(points, k=2)[0][:, 1], 0.99), VOID)

    def _ranks(self, values: np.ndarray) -> np.ndarray:
        ranks = [np.searchsorted(self._sorted[j], values[:, j]) / len(self._sorted[j]) for j in self._numeric]
        return np.where(np.isnan(values[:, self._numeric]), np.nan, np.column_stack(ranks))
