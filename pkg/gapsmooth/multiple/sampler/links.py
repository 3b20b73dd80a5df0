"""Which columns tell most about each other, and which tell so much that they must be drawn together."""

from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gapsmooth.data.levels import level_indicators
from gapsmooth.multiple.sampler.scales import normal_scores
from gapsmooth.multiple.table import Table

# Two gaps that explain this share of each other keep as much of their last values when drawn in turn.
TIGHT = 0.7
# Enough rows to compare columns; and the levels of a category that stand for it in a comparison.
MOST_ROWS, LEADING_LEVELS = 20_000, 4

Pair = tuple[int, int]


def associations(table: Table) -> np.ndarray:
    """Variables by variables: the largest squared correlation of their normal scores or commonest levels."""
    parts = []
    for variable in table.variables:
        own = variable.values[:: table.n_rows // MOST_ROWS + 1]
        part = normal_scores(own)[:, None]
        if variable.column.kind == "unordered" and not np.isnan(own).all():
            part = np.where(np.isnan(part), np.nan, level_indicators(own, LEADING_LEVELS))
        parts.append(part)
    starts = np.cumsum([0, *(part.shape[1] for part in parts[:-1])])
    squares = _correlations(np.hstack(parts)) ** 2
    return np.maximum.reduceat(np.maximum.reduceat(squares, starts), starts, axis=1)


def tightness(table: Table, values: np.ndarray) -> np.ndarray:
    """Variables by variables: the share of what is left of one, given the rest, that the other explains."""
    values = values[:: table.n_rows // MOST_ROWS + 1]
    used = [
        j for j, variable in enumerate(table.variables) if len(variable.support) > 1 and not variable.follows
    ]
    ordered = [j for j in used if table.columns[j].kind != "unordered"]
    shares = np.zeros((len(table.variables),) * 2)
    block = values[:, ordered]
    positive = np.array([table.variables[j].support.values[0] > 0 for j in ordered], dtype=bool)
    logs = np.where(positive, np.log(np.maximum(block, 1e-300)), block)
    scores = np.apply_along_axis(normal_scores, 0, block) if ordered else block
    for own in (block, logs, scores):
        matrix = _correlations(own)
        # With few rows to spare, partial correlations are mostly noise.
        if len(own) > 3 * len(ordered):
            matrix = np.linalg.inv(matrix + 1e-6 * np.eye(len(matrix)))
            matrix /= np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
        shares[np.ix_(ordered, ordered)] = np.maximum(shares[np.ix_(ordered, ordered)], matrix**2)
    for j in set(table.incomplete) - set(ordered):
        for k in set(table.incomplete) - {j}:
            other = scores[:, ordered.index(k), None] if k in ordered else level_indicators(values[:, k])
            shares[j, k] = shares[k, j] = max(shares[k, j], _explained(values[:, j], other))
    return shares


def tight_pairs(table: Table, shares: np.ndarray) -> list[Pair]:
    """The pairs of incomplete variables that would hold each other in place where both are missing."""
    pairs = {(int(j), int(k)) for j, k in np.argwhere(np.triu(shares, 1) > TIGHT)}
    for members in table.exact_sets:
        if not any(table.variables[j].follows for j in members):
            pairs.update(combinations(sorted(members), 2))
    holes = {j: table.variables[j].holes for j in table.incomplete}
    return sorted((j, k) for j, k in pairs if {j, k} <= holes.keys() and np.isin(holes[j], holes[k]).any())


def components(pairs: list[Pair], count: int) -> np.ndarray:
    """A label for each variable, shared by those that the pairs connect."""
    ends = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    return connected_components(
        coo_array((np.ones(len(pairs)), tuple(ends)), (count, count)), directed=False
    )[1]


def _correlations(block: np.ndarray) -> np.ndarray:
    """With each gap at its column's mean."""
    seen = ~np.isnan(block)
    centred = np.where(seen, block - np.nansum(block, axis=0) / np.maximum(seen.sum(axis=0), 1), 0.0)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    matrix = centred.T @ centred
    np.fill_diagonal(matrix, 1.0)
    return matrix


def _explained(levels: np.ndarray, other: np.ndarray) -> float:
    """The share of the other columns' variance that lies between the levels, adjusted for their number."""
    seen = ~np.isnan(levels) & ~np.isnan(other).any(axis=1)
    codes, other = levels[seen].astype(np.intp), other[seen]
    counts = np.bincount(codes)
    if (spare := len(codes) - np.count_nonzero(counts)) < 1 or (total := other.var(axis=0).sum()) == 0:
        return 0.0
    between = sum(np.bincount(codes, own) ** 2 @ (1 / np.maximum(counts, 1)) for own in other.T)
    return 1 - ((other**2).sum() - between) / spare / total
