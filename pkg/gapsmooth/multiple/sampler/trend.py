"""A penalised regression that a chain redraws at every sweep, and tries on many candidates."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from gapsmooth.data.features import Features
from gapsmooth.models.basis import Block
from gapsmooth.models.building import Shapes
from gapsmooth.models.families import Family
from gapsmooth.models.fitting import Model
from gapsmooth.models.margins import Margin, Splines
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.selection import Plan, select_model

# Basis rows are kept for the length of a fit if they have at most this many cells.
DENSE_CELLS = 30_000_000
# In the units of `evidence`: odds of about 50 to 1.
CLEAR_EVIDENCE = 8.0


@dataclass(frozen=True)
class Setting:
    """What a model is tuned on: a completed table, and the predictors and clusters that it may use."""

    features: Features
    shapes: Shapes
    plan: Plan
    clusters: np.ndarray | None = None

    @classmethod
    def of(cls, features: Features, plan: Plan, clusters: np.ndarray | None) -> Self:
        return cls(features, Shapes(features), plan, clusters)

    @property
    def values(self) -> np.ndarray:
        return self.features.values

    def only(self, predictors: Iterable[int]) -> Self:
        return replace(self, shapes=self.shapes.only(predictors))

    def planned(self, plan: Plan) -> Self:
        return replace(self, plan=plan)

    def outcome(self, rows: np.ndarray, y: np.ndarray) -> Outcome:
        return Outcome(y, np.ones(len(y)), groups=None if self.clusters is None else self.clusters[rows])

    def select(self, rows: np.ndarray, outcome: Outcome, family: Family) -> Model:
        return select_model(self.features.take(rows), outcome, family, self.plan, self.shapes)


class Trend:
    """A model, its latest draw from the posterior, and that draw's value at every row: `fitted`."""

    def __init__(self, model: Model, clusters: np.ndarray | None) -> None:
        self.model, self._clusters = model, None if model.grouping is None else clusters
        self._coefficients, self.scale = model.coefficients, model.scale
        self._intercepts = np.zeros(0 if self._clusters is None else self._clusters.max() + 1)
        self.fitted = np.empty(0)
        self.columns = {j for block in model.basis.blocks for j in block.columns}

    def __deepcopy__(self, memo: object) -> Self:
        """Only `fitted` is ever changed in place."""
        twin = copy(self)
        twin.fitted = self.fitted.copy()
        return twin

    def matrix(self, values: np.ndarray) -> BasisMatrix:
        basis = self.model.basis
        if len(values) * basis.size > DENSE_CELLS:
            return basis.matrix(values)
        return BasisMatrix.of(basis.matrix(values)[:])

    def outcome(self, rows: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None) -> Outcome:
        groups = None if self._clusters is None else self._clusters[rows]
        return Outcome(y, np.ones(len(y)) if weight is None else weight, groups=groups)

    def loosen(self, matrix: BasisMatrix, outcome: Outcome) -> None:
        """Give every term room for the effect that it may have, and not only for the likeliest."""
        self.model = self.model.cautious(matrix, outcome)

    def redraw(
        self, matrix: BasisMatrix, rows: np.ndarray, outcome: Outcome, rng: np.random.Generator
    ) -> None:
        """Take one Newton step on these rows of the matrix, and draw from the posterior there."""
        own = _rows_of(matrix, rows)
        self.model = model = self.model.refit(own, outcome, steps=1)
        self._coefficients, self.scale, intercepts = model.draw(rng)
        if model.family.ratio == "odds ratio":
            step = self._coefficients - model.coefficients
            self._coefficients = model.coefficients + step * _reach(
                model.fitted(own, outcome), own.times(step)
            )
        if intercepts is not None:
            unseen = rng.normal(
                0, np.sqrt(self.model.intercept_variance), len(self._intercepts) - len(intercepts)
            )
            self._intercepts = np.append(intercepts, unseen)
        self.evaluate(matrix)

    def evaluate(self, matrix: BasisMatrix) -> None:
        self.fitted = matrix.times(self._coefficients)
        if self._clusters is not None:
            self.fitted += self._intercepts[self._clusters]

    def refresh(self, values: np.ndarray, rows: np.ndarray) -> None:
        """Bring `fitted` up to date at these rows, which may be those of a new table without clusters."""
        if len(self.fitted) != len(values):
            self.fitted = np.zeros(len(values))
        self.fitted[rows] = self.model.basis.matrix(values[rows]).times(self._coefficients)
        if self._clusters is not None:
            self.fitted[rows] += self._intercepts[self._clusters[rows]]

    def varied(self, values: np.ndarray, rows: np.ndarray, column: int, candidates: np.ndarray) -> np.ndarray:
        """`fitted` if the column held each of a row's candidates, the first of which is its present value."""
        effects = np.zeros(candidates.shape)
        for margin, weights in self._slices(values, rows, column):
            if weights.ndim == 2:
                functions = margin(candidates.ravel()).reshape(*candidates.shape, margin.size)
                effects += np.einsum("ikf,if->ik", functions, weights)
            elif isinstance(margin, Splines):
                effects += margin.combined(weights[:, None])(candidates.ravel()).reshape(candidates.shape)
            else:
                effects += (margin(candidates.ravel()) @ weights).reshape(candidates.shape)
        return effects + (self.fitted[rows] - effects[:, 0])[:, None]

    def _slices(self, values: np.ndarray, rows: np.ndarray, column: int) -> list[tuple[Margin, np.ndarray]]:
        """The model is linear in each margin of one column. Its coefficients, by row where they vary."""
        basis, slices = self.model.basis, {}
        for block, span in zip(basis.blocks, basis.spans, strict=True):
            for place, margin in enumerate(block.margins):
                if margin.column == column:
                    weights = _contracted(block, self._coefficients[span], place, values, rows)
                    slices[id(margin)] = margin, weights + slices.get(id(margin), (None, 0.0))[1]
        return list(slices.values())


def _reach(log_odds: np.ndarray, step: np.ndarray) -> float:
    """How much of a normal draw's step a logistic likelihood allows.

    Where the levels are all but separated it is flat at its mode and steep beyond, and a normal draw would
    cross over. The step is cut until it costs at most twice the likelihood that the normal law expected.
    """
    chance, base, share = expit(log_odds), np.logaddexp(0, log_odds).sum(), 1.0
    expected, slope = chance * (1 - chance) @ step**2 / 2, chance @ step
    while np.logaddexp(0, log_odds + share * step).sum() - base - share * slope > 2 * expected + 0.5:
        share *= 0.8
    return share


def _rows_of(matrix: BasisMatrix, rows: np.ndarray) -> BasisMatrix:
    if len(rows) == matrix.shape[0]:
        return matrix
    return BasisMatrix(matrix.__getitem__, rows, matrix.shape[1])


def _contracted(
    block: Block, coefficients: np.ndarray, place: int, values: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """A block's coefficients, summed over every margin but the one at `place`."""
    sizes = [margin.size for margin in block.margins]
    if block.kept is not None:
        coefficients = np.bincount(block.kept, coefficients, np.prod(sizes))
    if len(sizes) == 1:
        return coefficients
    others = [margin(values[rows, margin.column]) for k, margin in enumerate(block.margins) if k != place]
    tensor = coefficients.reshape(-1, sizes[place], int(np.prod(sizes[place + 1 :]))).swapaxes(1, 2)
    return Block(()).products(others) @ tensor.reshape(-1, sizes[place])


def evidence(model: Model, matrix: BasisMatrix, outcome: Outcome) -> float:
    """Twice the log marginal likelihood, by Laplace's rule, up to a constant that depends on y alone."""
    fit = model.fit
    if model.family.is_linear:
        return -fit.criterion - _intercepts_cost(model)
    determinants = fit.criterion + (fit.equations.squares - fit.deviance) / fit.scale
    penalty = fit.precision @ model.coefficients**2
    if model.grouping is not None and model.intercepts is not None:
        penalty += model.grouping.precision * model.intercepts @ model.intercepts
    return -(model.slopes(matrix, outcome).deviance + penalty + determinants + _intercepts_cost(model))


def _intercepts_cost(model: Model) -> float:
    grouping = model.grouping
    return 0.0 if grouping is None else float(np.log1p(grouping.sums.sizes / grouping.precision).sum())
