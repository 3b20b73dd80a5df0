"""The compiled loops that find a query's leaves, and average over them."""

from typing import Any

import numpy as np

from gapsmooth.runtime.compiling import compiled

U = np.uint64
IN_BAG = -1


@compiled
def find_leaves(
    grove: Any, queries: np.ndarray, plain: bool, leaves: np.ndarray, rows: np.ndarray, nodes: np.ndarray
) -> None:
    """Fill `leaves` (trees by queries) wherever it is not IN_BAG. `plain`: no category, nothing missing.

    A block of queries goes down a tree together, one level at a time, so that no step waits for the last.
    """
    roots, columns, thresholds, children, missing_right, subset_at, subsets = grove[:7]
    for first in range(0, len(queries), len(rows)):
        for tree in range(len(roots)):
            active = U(0)
            for query in range(first, min(first + len(rows), len(queries))):
                wanted = leaves[tree, U(query)] != IN_BAG
                rows[active], nodes[active] = query, roots[tree]
                active += U(wanted)
            if roots[tree] < 0:
                for k in range(active):
                    leaves[tree, rows[k]] = ~roots[tree]
                continue
            while active:
                waiting, active = active, U(0)
                for k in range(waiting):
                    row, node = rows[k], U(nodes[k])
                    value = queries[row, columns[node]]
                    right = value > thresholds[node]
                    if not plain:
                        if np.isnan(value):
                            right = missing_right[node]
                        elif subset_at[node] >= 0:
                            word = subsets[U(subset_at[node] + (int(value) >> 6))]
                            right = ((word >> U(int(value) & 63)) & U(1) == 1) != missing_right[node]
                    child = children[node + node + U(right)]
                    leaves[tree, row] = ~child
                    rows[active], nodes[active] = row, child
                    active += U(child >= 0)


@compiled
def mark_in_bag(
    ends: np.ndarray, members: np.ndarray, groups: np.ndarray, query_groups: np.ndarray, seen: np.ndarray,
    leaves: np.ndarray,
) -> None:  # fmt: skip
    """Mark the queries whose group each tree has seen. `seen` is scratch, with one place more than groups."""
    for tree in range(len(leaves)):
        for group in range(len(seen)):
            seen[group] = 0
        for k in range(ends[tree], ends[tree + 1]):
            seen[U(groups[members[U(k)]] + 1)] = IN_BAG
        for query in range(len(query_groups)):
            leaves[tree, query] = seen[U(query_groups[query] + 1)]


@compiled
def add_leaf_means(
    starts: np.ndarray, members: np.ndarray, leaves: np.ndarray, values: np.ndarray, means: np.ndarray,
    sums: np.ndarray,
) -> None:  # fmt: skip
    """Add to each query's sum the mean of `values` in each of its leaves."""
    for leaf in range(len(starts) - 1):
        total = 0.0
        for k in range(starts[leaf], starts[leaf + 1]):
            total += values[members[U(k)]]
        means[leaf + 1] = total / (starts[leaf + 1] - starts[leaf])
    means[0] = 0.0
    for tree in range(len(leaves)):
        for query in range(len(sums)):
            sums[query] += means[U(leaves[tree, query] + 1)]


@compiled
def share_among_members(
    starts: np.ndarray, members: np.ndarray, leaves: np.ndarray, values: np.ndarray, loads: np.ndarray,
    sums: np.ndarray,
) -> None:  # fmt: skip
    """The transpose of `add_leaf_means`."""
    for leaf in range(len(loads)):
        loads[leaf] = 0.0
    for tree in range(len(leaves)):
        for query in range(len(values)):
            loads[U(leaves[tree, query] + 1)] += values[query]
    for leaf in range(len(starts) - 1):
        share = loads[leaf + 1] / (starts[leaf + 1] - starts[leaf])
        if share != 0:
            for k in range(starts[leaf], starts[leaf + 1]):
                sums[members[U(k)]] += share
