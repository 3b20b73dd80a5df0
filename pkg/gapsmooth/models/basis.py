"""The basis of an additive model: an intercept, then blocks of functions with diagonal penalties."""

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from gapsmooth.data.columns import Column
from gapsmooth.data.limits import check_limit
from gapsmooth.models.margins import Margin, Splines
from gapsmooth.models.matrix import BLOCK_ROWS, BasisMatrix
from gapsmooth.models.piecewise import PiecewiseMatrix
from gapsmooth.runtime.compiling import compiled
from gapsmooth.runtime.threads import spans

PenaltyName = tuple[Hashable, str]
# With fewer rows, dense products are as quick, and need no compiling.
PIECEWISE_ROWS = 5_000
OTHER_PAIRS = "other pairs"


@dataclass(frozen=True)
class Block:
    """All products of one function from each margin, or those of them that are `kept`.

    Each named penalty is a diagonal with a smoothing parameter of its own. `lams` holds the values that
    pyGAM terms give those parameters. The blocks that are `shared` have one parameter between them.
    `doubt` is the share of the uncertainty about a curve's smoothing that its penalty has not averaged over.
    """

    margins: tuple[Margin, ...]
    penalties: dict[str, np.ndarray] = field(default_factory=dict)
    kept: np.ndarray | None = None
    lams: dict[str, float] = field(default_factory=dict)
    shared: bool = False
    doubt: float = 1.0

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(sorted({margin.column for margin in self.margins}))

    @property
    def size(self) -> int:
        return math.prod(margin.size for margin in self.margins) if self.kept is None else len(self.kept)

    @property
    def is_wide_spline(self) -> bool:
        """Whether it is one column's cubics, and has over twice as many functions as a cubic has powers."""
        first = self.margins[0]
        alone = len(self.margins) == 1 and self.kept is None
        return alone and isinstance(first, Splines) and first.table.shape[1] == 4 and first.size > 8

    @property
    def picks(self) -> tuple[np.ndarray, ...]:
        """For each margin, the function that it gives to each of the block's."""
        kept = np.arange(self.size) if self.kept is None else self.kept
        return np.unravel_index(kept, [margin.size for margin in self.margins])


class Basis:
    """Functions of the predictors. It holds no data, so one basis serves any number of fits.

    Methods take `values` as `Features.values` holds them, in the coding of `columns`.

    Attributes
    ----------
    size
        The number of coefficients. The first is the intercept.
    spans
        The coefficients of each block.
    penalties
        Smoothing parameters by coefficients: `smoothing @ penalties` is the diagonal of the penalty.
    penalty_names
        For each smoothing parameter, its component's label and the part of it that is penalised.
    components
        The coefficients of each component, by label: a column's name, or a tuple of names.
    """

    def __init__(self, columns: tuple[Column, ...], blocks: Iterable[Block]) -> None:
        self.columns, self.blocks = columns, tuple(blocks)
        stops = np.cumsum([1, *(block.size for block in self.blocks)]).tolist()
        self.size = stops[-1]
        check_limit("coefficients", self.size, "The model", "Use fewer predictors, levels or pairs.")
        self.spans = [slice(start, stop) for start, stop in itertools.pairwise(stops)]
        self.penalty_names: list[PenaltyName] = []
        self.components: dict[Hashable, list[int]] = {}
        diagonals: list[np.ndarray] = []
        self.doubts: list[float] = []
        for block, span in zip(self.blocks, self.spans, strict=True):
            label = self.label(block.columns)
            self.components.setdefault(label, []).extend(range(span.start, span.stop))
            for part, diagonal in block.penalties.items():
                name = (OTHER_PAIRS if block.shared else label, part)
                if not (block.shared and name in self.penalty_names):
                    self.penalty_names.append(name)
                    self.doubts.append(block.doubt if part == "curve" else 1.0)
                    diagonals.append(np.zeros(self.size))
                diagonals[self.penalty_names.index(name) if block.shared else -1][span] = diagonal
        self.penalties = np.array(diagonals).reshape(-1, self.size)

    @property
    def interactions(self) -> list[tuple[int, ...]]:
        """The positions of the columns that have a surface of their own."""
        joint = (block.columns for block in self.blocks if len(block.columns) > 1 and not block.shared)
        return list(dict.fromkeys(joint))

    def label(self, positions: Sequence[int]) -> Hashable:
        names = tuple(self.columns[position].name for position in sorted(positions))
        return names[0] if len(names) == 1 else names

    def rows(self, values: np.ndarray) -> np.ndarray:
        """The dense basis rows."""
        margins, factors = self._recipe
        rows = np.empty((len(values), self.size))
        for span in spans(len(values), BLOCK_ROWS):
            ones = np.ones((span.stop - span.start, 1))
            functions = np.hstack([ones, *(margin(values[span, margin.column]) for margin in margins)])
            _multiply_out(functions, factors, rows[span])
        return rows

    @cached_property
    def _recipe(self) -> tuple[list[Margin], np.ndarray]:
        """The distinct margins, and for each coefficient which of their functions it multiplies; 0 is 1."""
        margins = {id(margin): margin for block in self.blocks for margin in block.margins}
        firsts = dict(zip(margins, np.cumsum([1, *(own.size for own in margins.values())]), strict=False))
        factors = np.zeros(
            (max((len(block.margins) for block in self.blocks), default=1), self.size), np.uint32
        )
        for block, span in zip(self.blocks, self.spans, strict=True):
            for depth, (margin, picks) in enumerate(zip(block.margins, block.picks, strict=True)):
                factors[depth, span] = firsts[id(margin)] + picks
        return list(margins.values()), factors

    def matrix(self, values: np.ndarray, n_jobs: int | None = 1) -> BasisMatrix:
        """The basis rows, held in the form that is quickest to sum."""
        if len(values) >= PIECEWISE_ROWS and any(block.is_wide_spline for block in self.blocks):
            placed = zip(self.blocks, self.spans, strict=True)
            splines = [
                (cast(Splines, block.margins[0]), span) for block, span in placed if block.is_wide_spline
            ]
            rest = Basis(self.columns, (block for block in self.blocks if not block.is_wide_spline))
            return PiecewiseMatrix(self.rows, values, splines, rest.matrix(values, n_jobs))
        return BasisMatrix(self.rows, values, self.size, n_jobs)

    def extended(self, blocks: Iterable[Block]) -> "Basis":
        """With more blocks at the end; the coefficients and smoothing parameters so far keep their places."""
        return Basis(self.columns, (*self.blocks, *blocks))


@compiled
def _multiply_out(functions: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            rows[row, column] = functions[row, factors[0, column]]
        for depth in range(1, len(factors)):
            for column in range(rows.shape[1]):
                rows[row, column] *= functions[row, factors[depth, column]]
