"""An incomplete table as the imputers see it: numbers, the cells to draw, and what those must obey."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError
from gapsmooth.multiple.relations import Relation
from gapsmooth.multiple.support import Support

FEWEST_OBSERVED = 5
NO_ROWS = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class Bounds:
    """Each row's lowest and highest value, and the variables that it may not fall under or rise over.

    `censored` marks the gaps that are gaps because of where their value lies, as under a detection limit.
    """

    low: np.ndarray
    high: np.ndarray
    censored: np.ndarray
    floors: tuple[int, ...] = ()
    ceilings: tuple[int, ...] = ()

    def at(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.low[rows], self.high[rows]
        # While the other variable is itself a draw, the fixed bounds prevail.
        for j in self.floors:
            low = np.minimum(np.fmax(low, values[rows, j]), high)
        for j in self.ceilings:
            high = np.maximum(np.fmin(high, values[rows, j]), low)
        return low, high


@dataclass(frozen=True)
class Variable:
    """One column.

    Attributes
    ----------
    values
        What was observed or follows from the rules; NaN elsewhere, and wherever the question was not asked.
    observed, holes, deduced
        The rows to learn from, those to draw, and the gaps whose value follows from the rules.
    units
        If rows share one value, as those of a household do, the number of each row's group.
    follows
        Whether the holes are computed from an exact relation, with no model.
    """

    column: Column
    support: Support
    values: np.ndarray
    observed: np.ndarray
    holes: np.ndarray
    deduced: np.ndarray = field(default_factory=lambda: NO_ROWS)
    bounds: Bounds | None = None
    units: np.ndarray | None = None
    follows: bool = False

    @classmethod
    def of(cls, column: Column, values: np.ndarray, drawn: bool = False) -> Self:
        """A column with no rules. Unless its gaps are `drawn`, they serve as a level of their own."""
        gaps = np.isnan(values)
        holes = np.flatnonzero(gaps) if drawn else NO_ROWS
        return cls(column, Support.of(values), values, np.flatnonzero(~gaps), holes)

    @property
    def name(self) -> Hashable:
        return self.column.name

    @cached_property
    def gaps(self) -> np.ndarray:
        """The rows to fill."""
        return np.union1d(self.holes, self.deduced)

    @cached_property
    def codes(self) -> np.ndarray:
        """The rank of each row's value among the distinct ones. It has no meaning at a gap."""
        return self.support.nearest(self.values)

    @property
    def is_censored(self) -> bool:
        return self.bounds is not None and bool(self.bounds.censored.any())

    def check_enough(self) -> None:
        count = len(self.observed if self.units is None else np.unique(self.units[self.observed]))
        if count < FEWEST_OBSERVED:
            raise DataError(
                f"Column {self.name!r} has {count} observed value(s); imputing it needs at least "
                f"{FEWEST_OBSERVED}. Leave it out."
            )


@dataclass(frozen=True)
class Table:
    """The variables, and how they are tied. A state of the table is a matrix of rows by variables.

    Attributes
    ----------
    filters
        The position of each follow-up question's filter.
    conditions
        For each filter that is a function of other variables, their positions.
    barred
        For a variable, those that must not feed its imputation.
    tied
        Sets of variables that determine one of their number, besides the `relations`.
    clusters, weights
        The number of each row's cluster, and its design weight, which is positive.
    n_offered
        How many variables, at the end, describe the design.
    """

    variables: tuple[Variable, ...]
    filters: dict[int, int] = field(default_factory=dict)
    conditions: dict[int, list[int]] = field(default_factory=dict)
    barred: dict[int, set[int]] = field(default_factory=dict)
    relations: Sequence[Relation] = ()
    tied: Sequence[Sequence[int]] = ()
    clusters: np.ndarray | None = None
    weights: np.ndarray | None = None
    n_offered: int = 0

    @property
    def n_rows(self) -> int:
        return len(self.variables[0].values)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(variable.column for variable in self.variables)

    @cached_property
    def incomplete(self) -> list[int]:
        """Positions of the variables to draw: the one with fewest holes first, but filters before all."""
        drawn = [
            j for j, variable in enumerate(self.variables) if len(variable.holes) and not variable.follows
        ]
        return sorted(drawn, key=lambda j: (len(self.gates(j)), len(self.variables[j].holes)))

    @property
    def exact_sets(self) -> list[Sequence[int]]:
        """The variables of each relation, and of each derived column with its sources."""
        return [*(relation.members for relation in self.relations), *self.tied]

    def marks(self, rows: np.ndarray) -> np.ndarray:
        """These rows as a mask."""
        return np.bincount(rows, minlength=self.n_rows) > 0

    def position(self, label: Hashable) -> int:
        names = [variable.name for variable in self.variables]
        if label not in names:
            raise DataError(
                f"Column {label!r} is not in the imputation model, which has {listing(names, 12)}."
            )
        return names.index(label)

    def gates(self, question: int) -> list[int]:
        """The filters on the way to a question, the nearest first."""
        return (
            [self.filters[question], *self.gates(self.filters[question])] if question in self.filters else []
        )

    def predictors_of(self, target: int) -> list[int]:
        """The other variables that vary. A question and its filters do not predict each other."""
        barred = {target, *self.barred.get(target, ()), *self.gates(target)}
        # Whether a question is blank would hold its filter, and the sources of that, where they are.
        decided = {target, *(gate for gate, sources in self.conditions.items() if target in sources)}
        barred |= {question for question in self.filters if not decided.isdisjoint(self.gates(question))}
        return [
            j
            for j, variable in enumerate(self.variables)
            if j not in barred and len(variable.support) > 1 and not variable.follows
        ]

    def known(self) -> np.ndarray:
        """The state in which every hole is NaN."""
        return np.array([variable.values for variable in self.variables]).T

    def random_start(self, rng: np.random.Generator) -> np.ndarray:
        """A state in which each hole holds a random observed value, moved within its bounds."""
        values = self.known()
        for j in self.incomplete:
            variable, support = self.variables[j], self.variables[j].support
            drawn = rng.choice(support.values, self.n_rows, p=support.counts / support.counts.sum())
            drawn = drawn[variable.holes if variable.units is None else variable.units[variable.holes]]
            if variable.bounds is not None:
                drawn = np.clip(drawn, *variable.bounds.at(values, variable.holes))
            values[variable.holes, j] = drawn
        return values

    def features(self, values: np.ndarray, positions: Sequence[int]) -> Features:
        return Features(values, self.columns).select(positions)

    def skip(self, values: np.ndarray, questions: Collection[int] | None = None) -> None:
        """Blank, in place, the holes of these questions, or of all, whose filter was drawn as no."""
        gated = [j for j in self.filters if questions is None or j in questions]
        for question in sorted(gated, key=lambda j: len(self.gates(j))):
            holes = self.variables[question].holes
            values[holes[values[holes, self.filters[question]] != 1], question] = np.nan

    def take(self, rows: np.ndarray) -> Self:
        """These rows, which may repeat, each on its own: with no bounds, and sharing no value."""

        def taken(variable: Variable) -> Variable:
            holes = np.flatnonzero(np.isin(rows, variable.holes))
            return Variable(variable.column, variable.support, variable.values[rows], NO_ROWS, holes)

        return replace(self, variables=tuple(map(taken, self.variables)), clusters=None)
