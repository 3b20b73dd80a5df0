"""Which sets of covariates act jointly on the outcome."""

from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from gapsmooth.models.screening import linked_triples
from gapsmooth.multiple.compatible.loops import multiply_out
from gapsmooth.multiple.compatible.series import Series, Term, Terms

# A surface that is not needed costs little, and one that is left out biases the curve: be generous.
ALWAYS_KEPT = 3
PAIR_LEVEL = 0.02
TRIPLE_LEVEL = 0.03
MOST_ADDED = 8
MOST_COLUMNS = 25
MOST_ROWS = 20_000


def joint_effects(
    series: Series,
    basis: np.ndarray,
    residuals: np.ndarray,
    weight: np.ndarray,
    columns: list[int],
    known: list[tuple[int, ...]],
) -> list[tuple[int, ...]]:
    """Pairs and triples, beyond those `known`, whose smoothest products explain some of the residuals.

    `columns` come in order of importance. Triples are tried where two of their pairs are in the model.
    """
    step = -(-len(weight) // MOST_ROWS)
    basis, scale = np.ascontiguousarray(basis[:, ::step]), np.sqrt(weight[::step])
    residuals = residuals[::step] * scale
    residuals /= np.sqrt(residuals @ residuals / max(np.count_nonzero(scale), 1)) or 1.0
    columns = sorted(columns[:MOST_COLUMNS])

    def evaluated(groups: list[list[Term]]) -> np.ndarray:
        factors = Terms.of([], groups).factors
        block = np.empty((len(factors), len(scale)))
        multiply_out(basis, factors, 0, scale, block)
        return block

    def p_value(together: tuple[int, ...]) -> float:
        block = evaluated([series.products(together, len(together) + 2)])
        # Products of correlated columns are partly main effects, which the residuals no longer hold.
        others = evaluated([series.products((j,), 4) for j in together])
        block = block[1:] - np.linalg.lstsq(others @ others.T, others @ block[1:].T)[0].T @ others
        solution, _, rank, _ = np.linalg.lstsq(block @ block.T, block @ residuals, rcond=1e-8)
        return float(chdtrc(max(rank, 1), max(solution @ block @ residuals, 0.0)))

    def best(candidates: list[tuple[int, ...]], level: float, least: int) -> list[tuple[int, ...]]:
        ranked = sorted((p_value(together), together) for together in candidates if together not in known)
        level = min(level, 1 / max(len(ranked), 1))
        return [together for k, (p, together) in enumerate(ranked[:MOST_ADDED]) if p < level or k < least]

    pairs = best(list(combinations(columns, 2)), PAIR_LEVEL, ALWAYS_KEPT - len(known))
    triples = linked_triples([pair for pair in known + pairs if len(pair) == 2])
    return pairs + best(triples, TRIPLE_LEVEL, 0)[: MOST_ADDED // 4]
