"""The basis that a table of predictors gets: a main effect for each column, and pairs."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.errors import DataError
from gapsmooth.models.basis import Basis, Block
from gapsmooth.models.margins import Gap, Levels, Slope, Splines, observed_values
from gapsmooth.models.splines import natural_splines
from gapsmooth.models.terms import term_blocks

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
    """Makes the blocks of one table, working out each column's functions once."""

    def __init__(self, features: Features) -> None:
        self.features = features
        n_rows, n_columns = features.values.shape
        by_rows = np.clip(round(3 * n_rows**0.2), 10, 20)
        self.n_curves = min(by_rows, max(3, CURVE_BUDGET // max(n_columns, 1)))
        self.pair_size = int(np.clip(round(1.2 * n_rows**0.2), 3, 7))

    @cached_property
    def shapes(self) -> dict[int, Shape]:
        """By position, for the columns that vary."""
        shapes = {}
        for position, column in enumerate(self.features.columns):
            observed = observed_values(self.features.values[:, position])
            if len(observed) == 0 or observed.min() == observed.max():
                continue
            if column.kind == "unordered":
                levels = Levels.centred(position, observed, MOST_LEVELS)
                shapes[position] = Shape(levels, np.zeros(levels.size))
            else:
                shapes[position] = Shape(*natural_splines(position, observed, self.n_curves))
        return shapes

    def basis(self, terms: Any, interactions: Any, select: bool) -> Basis:
        """The arguments are those of `Additive`, but `interactions` is never "auto"."""
        blocks = self._main_effects() if terms is None else term_blocks(terms, self.features)
        if not select:
            blocks = [_with_free_lines(block) for block in blocks]
        blocks += [self.interaction(*pair) for pair in self._pairs(interactions)]
        used = {position for block in blocks for position in block.columns}
        for position in gappy_columns(self.features):
            if terms is None or position in used:
                blocks.append(Block((Gap(position),), {"missing": np.ones(1)}))
        return Basis(self.features.columns, blocks)

    def interaction(self, *positions: int) -> Block:
        """A small tensor product. The product of the lines and the rest of the surface shrink separately."""
        shapes = [self.shapes[position].first(self.pair_size) for position in positions]
        costs = reduce(np.kron, [np.maximum(CURVE_COST * shape.roughness, 1) for shape in shapes])
        kept = None if len(positions) == 2 else np.sort(np.argsort(costs, kind="stable")[:MOST_IN_A_TRIPLE])
        costs = costs if kept is None else costs[kept]
        penalties = {"product": 1.0 * (costs == 1), "surface": costs * (costs > 1) / CURVE_COST}
        return Block(tuple(shape.margin for shape in shapes), _used(penalties), kept)

    def _main_effects(self) -> list[Block]:
        blocks = []
        for position, shape in self.shapes.items():
            if isinstance(shape.margin, Levels):
                blocks.append(Block((shape.margin,), {"levels": np.ones(shape.margin.size)}))
                continue
            line = 1.0 * (shape.roughness == 0)
            if shape.margin.warp is None:
                blocks.append(Block((shape.margin,), _used({"line": line, "curve": shape.roughness})))
            else:
                slope = Slope.standardised(position, observed_values(self.features.values[:, position]))
                blocks.append(Block((slope,), {"line": np.ones(1)}))
                blocks.append(Block((shape.margin,), _used({"log line": line, "curve": shape.roughness})))
        return blocks

    def _pairs(self, interactions: Any) -> list[tuple[int, ...]]:
        if interactions is False or interactions is None:
            return []
        if interactions is True or (isinstance(interactions, str) and interactions == "all"):
            return list(itertools.combinations(self.shapes, 2))
        pairs = []
        for pair in interactions if _is_collection(interactions) else [interactions]:
            positions = {self.features.position(label) for label in pair} if _is_collection(pair) else set()
            if len(positions) not in (2, 3):
                raise DataError(
                    f"interactions has {pair!r}. Give 'auto', 'all', False, "
                    "or a list of pairs or triples of different columns such as [('age', 'sex')]."
                )
            if positions <= self.shapes.keys():
                pairs.append(tuple(sorted(positions)))
        return list(dict.fromkeys(pairs))


def gappy_columns(features: Features) -> list[int]:
    """The positions of the columns that are missing in some rows but not all."""
    missing = np.isnan(features.values)
    return np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)).tolist()


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _used(penalties: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {part: diagonal for part, diagonal in penalties.items() if diagonal.any()}


def _with_free_lines(block: Block) -> Block:
    return replace(block, penalties={part: d for part, d in block.penalties.items() if part != "line"})
