"""The basis rows of a table, and the sums over them that a fit needs."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from gapsmooth.runtime.threads import spans, thread_map

KEPT_CELLS = 8_000_000
BLOCK_ROWS = 2048
BLOCKS_PER_TASK = 8


class BasisMatrix:
    """The matrix `expand(values)`. It is kept when small, and otherwise rebuilt block by block."""

    def __init__(self, expand: Callable[[np.ndarray], np.ndarray], values: np.ndarray, width: int) -> None:
        self.shape = (len(values), width)
        self._expand, self._values = expand, values
        self._dense = expand(values) if len(values) * width <= KEPT_CELLS else None

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self._expand(self._values[rows]) if self._dense is None else self._dense[rows]

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for span in spans(self.shape[0], BLOCK_ROWS):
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

    def total(self, summand: Callable[[slice, np.ndarray], np.ndarray], n_jobs: int | None = 1) -> np.ndarray:
        """The sum of `summand(rows, block)` over blocks, in an order that does not depend on `n_jobs`."""
        blocks = spans(self.shape[0], BLOCK_ROWS)

        def subtotal(task: slice) -> np.ndarray:
            return reduce(np.add, (summand(span, self[span]) for span in blocks[task]))

        return reduce(
            np.add, thread_map(subtotal, spans(len(blocks), BLOCKS_PER_TASK), n_jobs, "Summing over rows")
        )
