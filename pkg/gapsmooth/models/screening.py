"""Which pairs of columns the residuals of a fit call for."""

from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from gapsmooth.models.building import Shape, Shapes
from gapsmooth.models.margins import Levels
from gapsmooth.models.matrix import BLOCK_ROWS
from gapsmooth.runtime.threads import spans

# How many pairs a round is expected to let in when there are none to find.
FALSE_ENTRIES = 0.2
SCREENED_FUNCTIONS = 3


class PairScreen:
    """Score tests of every pair at once: for the product of the two lines, and for a coarse surface.

    Each score is divided by its own sandwich variance, so a few outlying rows cannot bring a pair in.
    """

    def __init__(self, shapes: Shapes, values: np.ndarray) -> None:
        self._values = values
        self._positions = list(shapes.shapes)
        coarse = [shape.first(SCREENED_FUNCTIONS) for shape in shapes.shapes.values()]
        self._margins = [shape.margin for shape in coarse]
        self._starts = np.cumsum([0, *(margin.size for margin in self._margins[:-1])])
        self._is_line = np.concatenate([shape.roughness == 0 for shape in coarse])
        self._freedom = np.concatenate([_freedom(shape) for shape in coarse])
        self._untried = np.triu(np.ones((len(coarse), len(coarse)), dtype=bool), 1)
        self._threshold = FALSE_ENTRIES / max(2 * self._untried.sum(), 4)

    def next_pairs(self, weighted_residuals: np.ndarray, most: int) -> list[tuple[int, int]]:
        """At most `most` pairs not returned before, the strongest first."""
        scores = variances = np.zeros((len(self._freedom), len(self._freedom)))
        for span in spans(len(self._values), BLOCK_ROWS):
            functions = np.hstack([margin(self._values[span, margin.column]) for margin in self._margins])
            weighted = functions * weighted_residuals[span, None]
            scores = scores + weighted.T @ functions
            variances = variances + (weighted**2).T @ functions**2
        squares = scores**2 / np.where(variances > 0, variances, np.inf)
        chances = np.minimum(*(self._chances(squares, self._freedom * used) for used in (self._is_line, 1)))
        firsts, seconds = np.nonzero(self._untried & (chances < self._threshold))
        strongest = np.argsort(chances[firsts, seconds], kind="stable")[:most]
        self._untried[firsts[strongest], seconds[strongest]] = False
        return [(self._positions[firsts[index]], self._positions[seconds[index]]) for index in strongest]

    def _chances(self, squares: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat(
            np.add.reduceat(squares * np.outer(freedom, freedom), self._starts), self._starts, 1
        )
        degrees = np.add.reduceat(freedom, self._starts)
        expected, chances = np.outer(degrees, degrees), np.ones(sums.shape)
        # The tail is slow to work out, and a sum within one standard deviation of its mean is never kept.
        notable = self._untried & (sums > expected + np.sqrt(2 * expected))
        chances[notable] = chdtrc(expected[notable], sums[notable])
        return chances


def linked_triples(pairs: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The triples that hold two of these pairs, those of the earlier pairs first."""
    triples = (tuple(sorted({*one, *other})) for one, other in combinations(pairs, 2))
    return list(dict.fromkeys(triple for triple in triples if len(triple) == 3))


def _freedom(shape: Shape) -> np.ndarray:
    """Each function's degrees of freedom. The centred indicators of L levels have L - 1 between them."""
    size = shape.margin.size
    return np.full(size, 1 - 1 / size if isinstance(shape.margin, Levels) else 1.0)
