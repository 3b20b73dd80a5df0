"""The basis rows of a table, and the sums over them that a fit needs."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
from scipy.linalg.blas import dtrmm

from gapsmooth.runtime.compiling import compiled
from gapsmooth.runtime.threads import spans, thread_map

KEPT_CELLS = 8_000_000
BLOCK_ROWS = 2048
BLOCKS_PER_TASK = 8
# Above this leverage, dividing by 1 - h would magnify rounding error.
FULL_LEVERAGE = 1 - 1e-6


class BasisMatrix:
    """The matrix `expand(values)`. It is kept when small, and otherwise rebuilt block by block."""

    def __init__(
        self,
        expand: Callable[[np.ndarray], np.ndarray],
        values: np.ndarray,
        width: int,
        n_jobs: int | None = 1,
        keep: bool = True,
    ) -> None:
        self.shape, self.n_jobs = (len(values), width), n_jobs
        self._expand, self._values = expand, values
        self._dense = expand(values) if keep and len(values) * width <= KEPT_CELLS else None

    @staticmethod
    def of(rows: np.ndarray) -> "BasisMatrix":
        """Rows that are at hand. They are not copied."""
        return BasisMatrix(np.asarray, rows, rows.shape[1])

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self._expand(self._values[rows]) if self._dense is None else self._dense[rows]

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for span in self._spans():
            yield span, self[span]

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """B c."""
        product = np.empty((self.shape[0], *coefficients.shape[1:]))
        for span, block in self.blocks():
            product[span] = block @ coefficients
        return product

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        """B' v."""
        product = np.zeros((self.shape[1], *values.shape[1:]))
        for span, block in self.blocks():
            product += block.T @ values[span]
        return product

    def gram(self, weight: np.ndarray) -> np.ndarray:
        """B' diag(weight) B, for weights of 0 or more."""
        roots = np.sqrt(weight)

        def summand(span: slice, block: np.ndarray) -> np.ndarray:
            scaled = block * roots[span, None]
            return scaled.T @ scaled

        return self.total(summand, self.n_jobs)

    def group_sums(self, groups: np.ndarray, weight: np.ndarray, count: int | None = None) -> np.ndarray:
        """The sum of weight times row in each of the groups 0, 1, ..."""
        sums = np.zeros((count or groups.max() + 1, self.shape[1]))
        for span, block in self.blocks():
            own = np.ascontiguousarray(groups[span], np.intp), np.ascontiguousarray(weight[span], float)
            _add_by_group(np.ascontiguousarray(block, float), *own, sums)
        return sums

    def squared_lengths(self, root: np.ndarray) -> np.ndarray:
        """Those of the rows of B R."""
        lengths, lower = np.empty(self.shape[0]), root.T
        triangular = lower.shape[0] == lower.shape[1] and not np.triu(lower, 1).any()
        for span, block in self.blocks():
            whitened = dtrmm(1.0, lower, block.T, lower=True).T if triangular else block @ root
            lengths[span] = np.einsum("ij,ij->i", whitened, whitened)
        return lengths

    def total(self, summand: Callable[[slice, np.ndarray], np.ndarray], n_jobs: int | None = 1) -> np.ndarray:
        """The sum of `summand(rows, block)` over blocks, in an order that does not depend on `n_jobs`."""
        blocks = self._spans()

        def subtotal(task: slice) -> np.ndarray:
            return reduce(np.add, (summand(span, self[span]) for span in blocks[task]))

        if len(blocks) <= BLOCKS_PER_TASK:
            return subtotal(slice(None))
        return reduce(
            np.add, thread_map(subtotal, spans(len(blocks), BLOCKS_PER_TASK), n_jobs, "Summing over rows")
        )

    def _spans(self) -> list[slice]:
        # A narrow matrix takes longer blocks, or Python's steps would outweigh the sums.
        return spans(self.shape[0], BLOCK_ROWS * max(32 // max(self.shape[1], 1), 1))


def scattered_rows(n_rows: int, most: int) -> np.ndarray:
    """A fixed scatter, in order: a regular stride could fall in step with the order of the file."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.unique((np.arange(most) * (np.sqrt(5) - 1) / 2 % 1 * n_rows).astype(np.intp))


@compiled
def _add_by_group(rows: np.ndarray, groups: np.ndarray, weight: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(groups)):
        for column in range(rows.shape[1]):
            sums[groups[row], column] += weight[row] * rows[row, column]
