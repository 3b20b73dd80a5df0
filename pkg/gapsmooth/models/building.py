"""The blocks that a table of predictors gets: a main effect for each column, and interactions."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.models.basis import Block
from gapsmooth.models.margins import Levels, Slope, Splines, observed_values
from gapsmooth.models.splines import natural_splines

MOST_LEVELS = 2000
MOST_PAIRED_LEVELS = 12
MOST_IN_A_TRIPLE = 80
# Curves are shared out so that their number over all columns stays near this.
CURVE_BUDGET = 500
# In a pair, a column's smoothest curve is penalised this much more than its line.
CURVE_COST = 4.0


@dataclass(frozen=True)
class Shape:
    """A column's functions and their penalties, which are 0 for lines and levels."""

    margin: Splines | Levels
    roughness: np.ndarray

    def first(self, count: int) -> "Shape":
        """For use in a pair: the `count` smoothest functions, or the most frequent levels."""
        if isinstance(self.margin, Splines):
            return Shape(self.margin.first(count), self.roughness[:count])
        kept = np.sort(np.argsort(-self.margin.shares, kind="stable")[:MOST_PAIRED_LEVELS])
        shares = self.margin.shares[kept]
        margin = Levels(self.margin.column, self.margin.levels[kept], shares / shares.sum())
        return Shape(margin, self.roughness[kept])


class Shapes:
    """Makes the blocks of one table, working out each column's functions once.

    Attributes
    ----------
    positions
        The columns that a model may use.
    """

    def __init__(self, features: Features) -> None:
        self.features, self.positions = features, frozenset(range(len(features.columns)))
        n_rows, n_columns = features.values.shape
        by_rows = np.clip(round(3 * n_rows**0.2), 10, 20)
        self.n_curves = min(by_rows, max(3, CURVE_BUDGET // max(n_columns, 1)))
        self.pair_size = int(np.clip(round(1.2 * n_rows**0.2), 3, 7))
        self._made: dict[int, Shape | None] = {}
        self._shortened: dict[tuple[int, int], Shape] = {}

    def only(self, positions: Iterable[int]) -> Self:
        """For a model of some of the columns. It shares the work that is done."""
        fewer = copy(self)
        fewer.positions = frozenset(positions)
        fewer.__dict__.pop("shapes", None)
        return fewer

    def without(self, *positions: int) -> Self:
        return self.only(self.positions - set(positions))

    @cached_property
    def shapes(self) -> dict[int, Shape]:
        """By position, for the columns that vary."""
        for position in self.positions - self._made.keys():
            self._made[position] = self._shape(position)
        return {position: shape for position in sorted(self.positions) if (shape := self._made[position])}

    def first(self, position: int, count: int) -> Shape:
        """One object for each request, so that a basis evaluates it once however many blocks use it."""
        if (position, count) not in self._shortened:
            self._shortened[position, count] = self.shapes[position].first(count)
        return self._shortened[position, count]

    def main_effects(self, n_curves: int | None = None) -> list[Block]:
        blocks = []
        for position, shape in self.shapes.items():
            if isinstance(shape.margin, Levels):
                blocks.append(Block((shape.margin,), {"levels": np.ones(shape.margin.size)}))
                continue
            if shape.margin.warp is not None:
                slope = Slope.standardised(position, observed_values(self.features.values[:, position]))
                blocks.append(Block((slope,), {"line": np.ones(1)}))
            line = "line" if shape.margin.warp is None else "log line"
            shape = self.first(
                position, 1 + min(self.n_curves, self.n_curves if n_curves is None else n_curves)
            )
            penalties = {line: 1.0 * (shape.roughness == 0), "curve": shape.roughness}
            blocks.append(Block((shape.margin,), _used(penalties)))
        return blocks

    def interaction(self, *positions: int, size: int | None = None) -> Block:
        """A small tensor product. The product of the lines and the rest of the surface shrink separately."""
        shapes = [self.first(position, size or self.pair_size) for position in positions]
        costs = reduce(np.multiply.outer, [np.maximum(CURVE_COST * s.roughness, 1) for s in shapes]).ravel()
        kept = None if len(positions) == 2 else np.sort(np.argsort(costs, kind="stable")[:MOST_IN_A_TRIPLE])
        costs = costs if kept is None else costs[kept]
        penalties = {"product": 1.0 * (costs == 1), "surface": costs * (costs > 1) / CURVE_COST}
        return Block(tuple(shape.margin for shape in shapes), _used(penalties), kept)

    def marks_subgroups(self, position: int) -> bool:
        return self.features.columns[position].is_categorical or self.shapes[position].margin.size == 1

    def subgroup_product(self, *positions: int) -> Block:
        """The product of the lines alone, whose variance is shared with all others of its kind."""
        return replace(self.interaction(*positions, size=1), shared=True)

    def _shape(self, position: int) -> Shape | None:
        observed = observed_values(self.features.values[:, position])
        if len(observed) == 0 or observed.min() == observed.max():
            return None
        if self.features.columns[position].kind == "unordered":
            levels = Levels.centred(position, observed, MOST_LEVELS)
            return Shape(levels, np.zeros(levels.size))
        return Shape(*natural_splines(position, observed))


def gappy_columns(features: Features) -> list[int]:
    """The positions of the columns that are missing in some rows but not all."""
    missing = np.isnan(features.values)
    return np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)).tolist()


def _used(penalties: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {part: diagonal for part, diagonal in penalties.items() if diagonal.any()}
