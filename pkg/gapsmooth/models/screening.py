"""The search for interactions: which pairs and triples of columns the residuals of a fit call for."""

from itertools import combinations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc

from gapsmooth.models.basis import Basis, Block
from gapsmooth.models.building import Shape, Shapes
from gapsmooth.models.likelihood import Slopes
from gapsmooth.models.margins import Levels
from gapsmooth.models.matrix import BLOCK_ROWS, BasisMatrix, scattered_rows
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.posterior import Posterior
from gapsmooth.runtime.threads import spans

# How many interactions a round is expected to let in when there are none to find.
FALSE_ENTRIES = 0.2
SCREENED_FUNCTIONS = 3
SHORTLIST = 8
# It passes over directions with next to no data, such as the one that centred levels lack.
RIDGE = 1e-3
# These rows are enough to estimate the variance of a score, which is itself summed over all.
SPREAD_ROWS = 3_000

Joint = tuple[int, ...]


def called_for(
    model: Posterior, matrix: BasisMatrix, values: np.ndarray, outcome: Outcome, shapes: Shapes
) -> list[Joint]:
    """The sets of columns that the model lacks and needs, the strongest first.

    A quick score of every pair gives a shortlist, to which come the triples that link two of the model's
    pairs. Each then gets a score test of the product of its lines, and one of a coarse surface. Every score
    is divided by its own sandwich variance, so a few outlying rows cannot bring an interaction in.
    """
    known = model.basis.interactions
    slopes = model.slopes(matrix, outcome)
    variances = slopes.score**2
    if model.fit.equations.scale:
        # Where events are rare, most residuals are tiny and alike in sign, and their squares mislead.
        variances = (variances + outcome.weight * slopes.curvature) / 2
    variances *= outcome.design_effect
    pairs = _promising_pairs(shapes, values, slopes.score, variances, known)
    triples = [triple for triple in linked_triples(known) if triple not in known][: SHORTLIST // 2]
    if not pairs + triples:
        return []
    blocks = [shapes.interaction(*joint, size=SCREENED_FUNCTIONS) for joint in pairs + triples]
    added = Basis(model.basis.columns, blocks)
    sums, spread = _scores(added, values, model, slopes, variances)
    n_columns = len(shapes.shapes)
    return _forward(added, sums, spread, FALSE_ENTRIES / max(n_columns * (n_columns - 1), 4))


def linked_triples(pairs: list[Joint]) -> list[Joint]:
    """The triples that hold two of these pairs, those of the earlier pairs first."""
    triples = (tuple(sorted({*one, *other})) for one, other in combinations(pairs, 2))
    return list(dict.fromkeys(triple for triple in triples if len(triple) == 3))


def _promising_pairs(
    shapes: Shapes, values: np.ndarray, score: np.ndarray, variances: np.ndarray, known: list[Joint]
) -> list[Joint]:
    """Every pair at once, as if its products were independent of each other and of the model."""
    positions = list(shapes.shapes)
    coarse = [shapes.first(position, SCREENED_FUNCTIONS) for position in positions]
    starts = np.cumsum([0, *(shape.margin.size for shape in coarse[:-1])])
    is_line = np.concatenate([shape.roughness == 0 for shape in coarse])
    freedom = np.concatenate([_freedom(shape) for shape in coarse])
    sums = spreads = np.zeros((len(freedom), len(freedom)))
    for span in spans(len(values), BLOCK_ROWS):
        functions = np.hstack([shape.margin(values[span, shape.margin.column]) for shape in coarse])
        sums = sums + (functions.T * score[span]) @ functions
        spreads = spreads + (functions.T**2 * variances[span]) @ functions**2
    squares = sums**2 / np.where(spreads > 0, spreads, np.inf)

    def excess(counted: np.ndarray) -> np.ndarray:
        """Wilson and Hilferty's normal score of each pair's χ²."""
        totals = np.add.reduceat(np.add.reduceat(squares * np.outer(counted, counted), starts), starts, 1)
        degrees = np.outer(*[np.add.reduceat(counted, starts)] * 2)
        return (np.cbrt(totals / degrees) - 1 + 2 / (9 * degrees)) * np.sqrt(4.5 * degrees)

    scores = np.triu(np.maximum(excess(freedom * is_line), excess(freedom)), 1)
    for pair in known:
        if len(pair) == 2 and set(pair) <= set(positions):
            scores[positions.index(pair[0]), positions.index(pair[1])] = 0
    best = np.argsort(-scores, axis=None, kind="stable")[:SHORTLIST]
    firsts, seconds = np.unravel_index(best[scores.ravel()[best] > 0], scores.shape)
    return [(positions[first], positions[second]) for first, second in zip(firsts, seconds, strict=True)]


def _scores(
    added: Basis,
    values: np.ndarray,
    model: Posterior,
    slopes: Slopes,
    variances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The scores of the added functions and their covariance, net of what the model already holds."""
    sums, squares = np.zeros((2, added.size))
    for span in spans(len(values), BLOCK_ROWS):
        products = added.rows(values[span])
        sums += slopes.score[span] @ products
        squares += variances[span] @ products**2
    # Most of a model's functions are shrunk too hard to stand in for anything.
    active = np.flatnonzero(model.fit.coefficient_edf > 0.1)
    rows = scattered_rows(len(values), max(SPREAD_ROWS, 15 * len(active)))
    share, held = len(rows) / len(values), model.basis.rows(values[rows])[:, active]
    products, weighted = added.rows(values[rows]), held.T * slopes.curvature[rows]
    system = weighted @ held
    system += np.diag(share * model.fit.precision[active] + 1e-9 * system.diagonal().mean())
    explained = np.linalg.solve(system, weighted @ products)
    left = (products - held @ explained) * np.sqrt(variances[rows, None])
    # Scaled to each function's squares over all rows, since a few rows can hold most of them.
    seen = variances[rows] @ products**2
    left *= np.sqrt(squares / np.where(seen > 0, seen, np.inf))
    # What shrinkage left in the residuals is no sign of an interaction.
    unshrunk = (model.fit.precision * model.coefficients)[active] @ explained
    return (sums - unshrunk) * (seen > 0), left.T @ left


def _forward(added: Basis, sums: np.ndarray, spread: np.ndarray, level: float) -> list[Joint]:
    """Take the strongest block, and test the others given it, since correlated columns stand in for it."""
    waiting, taken = dict(enumerate(added.spans)), []
    ridge = np.concatenate(
        [[0], *(np.full(s.stop - s.start, RIDGE * spread.diagonal()[s].mean()) for s in added.spans)]
    )
    while waiting:
        chances = {k: _chance(added.blocks[k], sums[s], spread[s, s], ridge[s]) for k, s in waiting.items()}
        best = min(chances, key=chances.__getitem__)
        if chances[best][0] >= level:
            break
        span = waiting.pop(best)
        taken.append(added.blocks[best].columns)
        slopes = np.linalg.solve(spread[span, span] + np.diag(ridge[span]), spread[span])
        sums, spread = sums - slopes.T @ sums[span], spread - slopes.T @ spread[span]
    return taken


def _chance(block: Block, sums: np.ndarray, spread: np.ndarray, ridge: np.ndarray) -> tuple[float, float]:
    """The smaller p-value of the product of the lines and of the whole surface; and -χ², for ties."""
    if not ridge[0] > 0:
        return 1.0, 0.0
    is_line = block.penalties["product"] > 0
    order = np.argsort(~is_line, kind="stable")
    ridged = spread[np.ix_(order, order)] + np.diag(ridge)
    whitening = solve_triangular(np.linalg.cholesky(ridged), np.eye(len(sums)), lower=True)
    squares = np.cumsum((whitening @ sums[order]) ** 2)
    degrees = np.cumsum(np.einsum("ij,ij->i", whitening @ spread[np.ix_(order, order)], whitening))
    tested = [is_line.sum() - 1, -1]
    return float(chdtrc(np.maximum(degrees[tested], 1), squares[tested]).min()), -squares[-1]


def _freedom(shape: Shape) -> np.ndarray:
    """Each function's degrees of freedom. The centred indicators of L levels have L - 1 between them."""
    size = shape.margin.size
    return np.full(size, 1 - 1 / size if isinstance(shape.margin, Levels) else 1.0)
