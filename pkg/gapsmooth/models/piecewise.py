"""Basis rows of a long table, in which a spline is held as each row's piece and its place in that piece.

On a piece every function of a column is a cubic. So sums over rows need only the four powers of each
column, however many functions it has, and are turned into the functions afterwards.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from gapsmooth.models.margins import Splines
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.runtime.compiling import compiled
from gapsmooth.runtime.threads import thread_map


class _Pieces:
    """One column's splines at its rows. A missing value falls in a last piece, of zeros."""

    def __init__(self, splines: Splines, span: slice, x: np.ndarray) -> None:
        self.splines, self.span, self.unit = splines, span, splines.unit(x)
        intervals = len(splines.table) - 2
        position = self.unit * intervals
        start = np.clip(np.floor(position), -1, intervals)
        missing = np.isnan(position)
        self.piece = np.where(missing, intervals + 2, start + 1).astype(np.int32)
        self.offset = np.where(missing, 0, position - np.maximum(start, 0))
        self.count = intervals + 3
        self.functions = np.vstack([splines.table.reshape(-1, splines.size), np.zeros((4, splines.size))])

    def transposed_times(self, values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        sums = np.zeros((4 * self.count, values.shape[1]))
        _add_powers(self.piece[rows], self.offset[rows], values, sums)
        return self.functions.T @ sums

    def cross(self, other: "_Pieces", weight: np.ndarray) -> np.ndarray:
        sums = np.zeros((self.count, other.count, 4, 4))
        _add_products(self.piece, self.offset, other.piece, other.offset, weight, sums)
        return self.functions.T @ sums.transpose(0, 2, 1, 3).reshape(4 * self.count, -1) @ other.functions


class PiecewiseMatrix(BasisMatrix):
    """`expand(values)`, as these `splines` at their spans and the columns of `rest` between them."""

    def __init__(
        self,
        expand: Callable[[np.ndarray], np.ndarray],
        values: np.ndarray,
        splines: list[tuple[Splines, slice]],
        rest: BasisMatrix,
    ) -> None:
        width = rest.shape[1] + sum(own.size for own, _ in splines)
        super().__init__(expand, values, width, rest.n_jobs, keep=False)
        self._pieces = [_Pieces(own, span, values[:, own.column]) for own, span in splines]
        self._rest = rest
        self._others = np.delete(np.arange(width), np.r_[tuple(span for _, span in splines)])

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        if coefficients.ndim > 1 and coefficients.shape[1] > 4:
            return super().times(coefficients)
        product = self._rest.times(coefficients[self._others])
        for own in self._pieces:
            curves = own.splines.combined(coefficients[own.span].reshape(own.splines.size, -1))
            product += curves.at(own.unit).reshape(product.shape)
        return product

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(values.reshape(len(values), -1), float)
        product = np.empty((self.shape[1], columns.shape[1]))
        product[self._others] = self._rest.transposed_times(columns)
        for own in self._pieces:
            product[own.span] = own.transposed_times(columns)
        return product.reshape(self.shape[1], *values.shape[1:])

    def gram(self, weight: np.ndarray) -> np.ndarray:
        def summand(span: slice, block: np.ndarray) -> np.ndarray:
            weighted = block * weight[span, None]
            sums = np.empty((self.shape[1], block.shape[1]))
            sums[self._others] = block.T @ weighted
            for own in self._pieces:
                sums[own.span] = own.transposed_times(weighted, span)
            return sums

        gram, weight = np.empty((self.shape[1], self.shape[1])), np.ascontiguousarray(weight, float)
        gram[:, self._others] = self._rest.total(summand, self.n_jobs)
        gram[self._others] = gram[:, self._others].T
        pairs = list(combinations_with_replacement(self._pieces, 2))
        crosses = thread_map(lambda pair: pair[0].cross(pair[1], weight), pairs, self.n_jobs)
        for (one, other), cross in zip(pairs, crosses, strict=True):
            gram[one.span, other.span], gram[other.span, one.span] = cross, cross.T
        return gram


@compiled
def _add_powers(piece: np.ndarray, offset: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(piece)):
        first, t = 4 * piece[row], offset[row]
        for column in range(values.shape[1]):
            value = values[row, column]
            sums[first, column] += value
            sums[first + 1, column] += value * t
            sums[first + 2, column] += value * t * t
            sums[first + 3, column] += value * t * t * t


@compiled
def _add_products(
    piece: np.ndarray,
    offset: np.ndarray,
    other_piece: np.ndarray,
    other_offset: np.ndarray,
    weight: np.ndarray,
    sums: np.ndarray,
) -> None:
    flat, width = sums.ravel(), sums.shape[1]
    for row in range(len(piece)):
        # Unsigned places spare numba a check for negative ones.
        first = np.uint64(16 * (piece[row] * width + other_piece[row]))
        t, u, power = offset[row], other_offset[row], weight[row]
        square, cube = u * u, u * u * u
        for step in range(4):
            at = first + np.uint64(4 * step)
            flat[at] += power
            flat[at + np.uint64(1)] += power * u
            flat[at + np.uint64(2)] += power * square
            flat[at + np.uint64(3)] += power * cube
            power *= t
