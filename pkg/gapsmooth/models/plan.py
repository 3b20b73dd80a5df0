"""What a caller asks of a model, and the basis that this states before the data are searched."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.errors import DataError
from gapsmooth.models.basis import Basis, Block
from gapsmooth.models.building import Shapes, gappy_columns
from gapsmooth.models.margins import Gap
from gapsmooth.models.terms import term_blocks


@dataclass(frozen=True)
class Plan:
    """The terms that a model must have, and what the data may add.

    Attributes
    ----------
    terms
        pyGAM terms, or None for a main effect of each column. Stated terms are neither adapted nor searched.
    interactions
        Pairs or triples of columns, by label or position; or "all" for every pair.
    search
        Whether to add the interactions that the residuals call for.
    select
        Whether lines are penalised too.
    adapt
        Whether smoothing may vary along a column, on as many knots as the data ask for.
    cautious
        Whether to allow for the uncertainty of the smoothing, as intervals and posterior draws need.
    n_curves
        At most this many curves for each column, before any adapting.
    """

    terms: object = None
    interactions: object = ()
    search: bool = True
    select: bool = True
    adapt: bool = True
    cautious: bool = False
    n_curves: int | None = None

    def basis(self, features: Features, shapes: Shapes) -> Basis:
        if self.terms is None:
            blocks = shapes.main_effects(self.n_curves)
        else:
            blocks = term_blocks(self.terms, features)
        if not self.select:
            blocks = [_with_free_lines(block) for block in blocks]
        blocks += [shapes.interaction(*joint) for joint in self._joint_columns(features, shapes)]
        used = {position for block in blocks for position in block.columns}
        for position in gappy_columns(features):
            if position in used or (self.terms is None and position in shapes.positions):
                blocks.append(Block((Gap(position),), {"missing": np.ones(1)}))
        return Basis(features.columns, blocks)

    def _joint_columns(self, features: Features, shapes: Shapes) -> list[tuple[int, ...]]:
        if isinstance(self.interactions, str) and self.interactions == "all":
            return list(itertools.combinations(shapes.shapes, 2))
        sets = []
        for joint in (
            _members(self.interactions) if _is_collection(self.interactions) else [self.interactions]
        ):
            positions = {features.position(label) for label in _members(joint)}
            if len(positions) not in (2, 3):
                raise DataError(
                    f"interactions has {joint!r}. Give 'auto', 'all', False, "
                    "or a list of pairs or triples of different columns such as [('age', 'sex')]."
                )
            if positions <= shapes.shapes.keys():
                sets.append(tuple(sorted(positions)))
        return list(dict.fromkeys(sets))


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _members(value: object) -> list[object]:
    return list(value) if isinstance(value, Iterable) and _is_collection(value) else []


def _with_free_lines(block: Block) -> Block:
    return replace(block, penalties={part: d for part, d in block.penalties.items() if part != "line"})
