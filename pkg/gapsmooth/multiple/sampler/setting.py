"""How the terms of a chain's models are chosen. Each is refitted at every sweep, so it must stay small."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.models.basis import Block
from gapsmooth.models.building import Shapes
from gapsmooth.models.families import Family
from gapsmooth.models.fitting import Guess, Model, fit_model
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.penalised import PenalisedFit
from gapsmooth.models.reml import REACH, ROWS_PER_TERM
from gapsmooth.models.screening import called_for
from gapsmooth.models.selection import Plan, faint_products, select_model

# In the units of `evidence`: odds of about 50 to 1.
CLEAR_EVIDENCE = 8.0


@dataclass(frozen=True)
class Effort:
    """How large a model may be.

    Attributes
    ----------
    curves, interactions, side
        At most so many curves for each column, interactions, and functions on each side of one.
    products
        So many products of lines are kept with no evidence, under one variance. Imputations made without
        a product wash it out, and a search misses many that an analysis would find.
    steps
        Newton steps. A few set the smoothing, and the chain takes the rest.
    pairs, in_full
        Interactions to force in; and whether the model then gets the basis that an analysis would have.
    """

    curves: int
    interactions: int = 0
    products: int = 0
    side: int = 3
    steps: int = 4
    pairs: Sequence[tuple[int, ...]] = ()
    in_full: bool = False

    @classmethod
    def usual(cls, n_rows: int) -> Self:
        """For a law. Its donors mend what it misses, so it grows only slowly with the rows."""
        size = np.cbrt(n_rows)
        return cls(int(np.clip(2 + size / 4, 3, 7)), interactions=4, products=8, side=3 if size < 15 else 4)

    def for_outcome(self, pairs: Sequence[tuple[int, ...]], in_full: bool) -> "Effort":
        """Larger, since what an outcome's model misses is washed out of the imputations."""
        return Effort(
            self.curves + 2,
            2 * self.interactions,
            3 * self.products,
            self.side + 1,
            self.steps,
            pairs,
            in_full,
        )


LINES = Effort(curves=0, steps=2)


@dataclass(frozen=True)
class Setting:
    """What a model is tuned on: a completed table, and the predictors and clusters that it may use."""

    features: Features
    shapes: Shapes
    effort: Effort
    clusters: np.ndarray | None = None

    @classmethod
    def of(cls, features: Features, effort: Effort, clusters: np.ndarray | None) -> Self:
        return cls(features, Shapes(features), effort, clusters)

    @property
    def values(self) -> np.ndarray:
        return self.features.values

    def only(self, predictors: Iterable[int]) -> Self:
        return replace(self, shapes=self.shapes.only(predictors))

    def at(self, effort: Effort) -> Self:
        return replace(self, effort=effort)

    def outcome(self, rows: np.ndarray, y: np.ndarray) -> Outcome:
        return Outcome(y, np.ones(len(y)), groups=None if self.clusters is None else self.clusters[rows])

    def select(self, rows: np.ndarray, outcome: Outcome, family: Family) -> tuple[Model, BasisMatrix]:
        """A model tuned to these rows, and its basis rows there."""
        features, shapes, effort = self.features.take(rows), self.shapes, self.effort
        # Main effects take at most a coefficient for every five rows.
        curves = int(np.clip(len(rows) // (5 * max(len(shapes.shapes), 1)) - 1, 0, effort.curves))
        basis = Plan(interactions=effort.pairs, n_curves=curves).basis(features, shapes)
        matrix = basis.matrix(features.values)
        model = fit_model(basis, matrix, outcome, family, steps=effort.steps)
        most = min(effort.interactions + len(effort.pairs), int(outcome.count // ROWS_PER_TERM))
        # A second round finds the triples, and the pairs that stronger ones hid.
        for _ in range(2 if len(shapes.shapes) > 1 and model.scale > 0 else 0):
            if (room := most - len(known := model.basis.interactions)) < 1:
                break
            found = called_for(model, matrix, features.values, outcome, shapes)
            # A triple brings the pairs within it.
            wanted = dict.fromkeys(part for joint in found for part in (*combinations(joint, 2), joint))
            blocks = [shapes.interaction(*joint, size=effort.side) for joint in wanted if joint not in known]
            if not blocks:
                break
            model, matrix = self._widened(model, matrix, rows, outcome, blocks[:room])
        if effort.in_full:
            plan = Plan(interactions=model.basis.interactions, search=False, cautious=True)
            model = select_model(features, outcome, family, plan, shapes)
            matrix = model.basis.matrix(features.values)
        most = min(effort.products, len(rows) // 10)
        if most and model.scale > 0 and (blocks := faint_products(model, shapes, most)):
            model, matrix = self._widened(model, matrix, rows, outcome, blocks)
        return model, matrix

    def _widened(
        self, model: Model, matrix: BasisMatrix, rows: np.ndarray, outcome: Outcome, blocks: Sequence[Block]
    ) -> tuple[Model, BasisMatrix]:
        basis = model.basis.extended(blocks)
        unknown = np.full(len(basis.penalties) - len(model.smoothing), np.nan)
        guess = Guess(model.fitted(matrix, outcome), np.append(model.smoothing, unknown))
        matrix = basis.matrix(self.values[rows])
        steps = self.effort.steps
        return fit_model(basis, matrix, outcome, model.family, None, model, guess=guess, steps=steps), matrix


def evidence(model: Model, matrix: BasisMatrix, outcome: Outcome) -> float:
    """Twice the log marginal likelihood, by Laplace's rule, up to a constant that depends on y alone."""
    fit, grouping = model.fit, model.grouping
    cost = 0.0 if grouping is None else float(np.log1p(grouping.sums.sizes / grouping.precision).sum())
    if model.family.is_linear:
        return -fit.criterion - cost
    determinants = fit.criterion + (fit.equations.squares - fit.deviance) / fit.scale
    penalty = fit.precision @ model.coefficients**2
    if grouping is not None and model.intercepts is not None:
        penalty += grouping.precision * model.intercepts @ model.intercepts
    return -(model.slopes(matrix, outcome).deviance + penalty + determinants + cost)


def evidence_of_terms(model: Model) -> float:
    """That of a least-squares model, over the same with no predictor."""
    rigid = np.full(len(model.smoothing), model.fit.equations.count * REACH)
    return PenalisedFit(model.fit.equations, model.basis.penalties, rigid).criterion - model.fit.criterion
