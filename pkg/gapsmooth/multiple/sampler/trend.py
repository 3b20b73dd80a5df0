"""A penalised regression that a chain redraws at every sweep, and tries on many candidates."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from gapsmooth.models.basis import Block
from gapsmooth.models.fitting import Model
from gapsmooth.models.margins import Margin, Splines
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome

# Basis rows are kept for the length of a fit if they have at most this many cells.
DENSE_CELLS = 30_000_000
# A model is trusted this share of a predictor's range beyond either end.
MARGIN = 0.1


class Expanded(NamedTuple):
    """A basis at some `rows` of a table."""

    matrix: BasisMatrix
    rows: np.ndarray
    n_rows: int

    def at(self, rows: np.ndarray) -> BasisMatrix:
        if len(rows) == len(self.rows):
            return self.matrix
        return BasisMatrix(self.matrix.__getitem__, self.rows.searchsorted(rows), self.matrix.shape[1])


class Trend:
    """A model, its latest draw from the posterior, and that draw's value at the rows in use: `fitted`."""

    def __init__(self, model: Model, clusters: np.ndarray | None) -> None:
        self.model, self._clusters = model, None if model.grouping is None else clusters
        self._coefficients, self.scale = model.coefficients, model.scale
        self._intercepts = np.zeros(0 if self._clusters is None else self._clusters.max() + 1)
        self.fitted = np.empty(0)
        self._range: tuple[np.ndarray, np.ndarray] | None = None
        self.columns = {j for block in model.basis.blocks for j in block.columns}

    def __deepcopy__(self, memo: object) -> Self:
        """Only `fitted` is ever changed in place."""
        twin = copy(self)
        twin.fitted = self.fitted.copy()
        return twin

    def expand(self, values: np.ndarray, needed: np.ndarray) -> Expanded:
        """The basis at the rows marked as `needed`."""
        rows = np.flatnonzero(needed)
        matrix = self.model.basis.matrix(values if needed.all() else values[rows])
        small = len(rows) * self.model.basis.size <= DENSE_CELLS
        return Expanded(BasisMatrix.of(matrix[:]) if small else matrix, rows, len(values))

    def outcome(self, rows: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None) -> Outcome:
        groups = None if self._clusters is None else self._clusters[rows]
        return Outcome(y, np.ones(len(y)) if weight is None else weight, groups=groups)

    def loosen(self, values: np.ndarray, outcome: Outcome) -> None:
        """Give every term room for the effect that it may have, and not only for the likeliest."""
        self.model = self.model.cautious(self.model.basis.matrix(values), outcome)

    def redraw(
        self, expanded: Expanded, rows: np.ndarray, outcome: Outcome, rng: np.random.Generator
    ) -> None:
        """Take one Newton step on these rows, and draw from the posterior there."""
        own = expanded.at(rows)
        self.model = model = self.model.refit(own, outcome, steps=1)
        last = self._coefficients
        self._coefficients, self.scale, intercepts = model.draw(rng)
        if model.family.ratio == "odds ratio":
            steps = np.column_stack([last, self._coefficients]) - model.coefficients[:, None]
            mix = _slice_step(model.fitted(own, outcome), own.times(steps), rng)
            self._coefficients = model.coefficients + steps @ mix
        if intercepts is not None:
            unseen = rng.normal(
                0, np.sqrt(self.model.intercept_variance), len(self._intercepts) - len(intercepts)
            )
            self._intercepts = np.append(intercepts, unseen)
        self.evaluate(expanded)

    def evaluate(self, expanded: Expanded) -> None:
        self.fitted = np.zeros(expanded.n_rows)
        self.fitted[expanded.rows] = expanded.matrix.times(self._coefficients)
        if self._clusters is not None:
            self.fitted += self._intercepts[self._clusters]

    def refresh(self, values: np.ndarray, rows: np.ndarray) -> None:
        """Bring `fitted` up to date at these rows, which may be those of a new table without clusters."""
        if len(self.fitted) != len(values):
            self.fitted = np.zeros(len(values))
        self.fitted[rows] = self.model.basis.matrix(values[rows]).times(self._coefficients)
        if self._clusters is not None:
            self.fitted[rows] += self._intercepts[self._clusters[rows]]

    def confine(self, values: np.ndarray, rows: np.ndarray, keeps_curves: bool) -> None:
        """Note the predictors' range in the rows that the model learns from, and how to go on beyond it.

        Out there products run wild, and so may the curves of columns that rise together. Those that are not
        kept give way to one line, whose slopes are in proportion to each column's own slope with the trend.
        """
        basis, values, fitted = self.model.basis, values[rows], self.fitted[rows]
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        used = np.array(
            [j in self.columns and c.kind != "unordered" for j, c in enumerate(basis.columns)]
        ) & (low < high)
        margin = np.where(used, MARGIN * (high - low), np.inf)
        self._range = np.nan_to_num(low) - margin, np.nan_to_num(high) + margin
        self._stopped, self._slopes = np.ones(basis.size), np.zeros(len(used))
        if keeps_curves:
            for block, span in zip(basis.blocks, basis.spans, strict=True):
                self._stopped[span] = len(block.columns) > 1
        elif used.any():
            centred = np.nan_to_num(values[:, used] - np.nanmean(values[:, used], axis=0))
            slopes = fitted @ centred / (centred**2).sum(axis=0)
            line = centred @ slopes
            self._slopes[used] = slopes * (line @ fitted) / (line @ line or 1.0)

    def at(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`fitted`, continued beyond the known range as `confine` says."""
        fitted = self.fitted[rows]
        if self._range is None:
            return fitted
        own = values[rows]
        if (outside := ((own < self._range[0]) | (own > self._range[1])).any(axis=1)).any():
            far, near = own[outside], np.clip(own[outside], *self._range)
            parts = self.model.basis.matrix(np.vstack([near, far])).times(self._coefficients * self._stopped)
            fitted[outside] += (
                parts[: len(far)] - parts[len(far) :] + np.nan_to_num(far - near) @ self._slopes
            )
        return fitted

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
        basis = self.model.basis
        slices: dict[int, tuple[Margin, np.ndarray]] = {}
        for block, span in zip(basis.blocks, basis.spans, strict=True):
            for place, margin in enumerate(block.margins):
                if margin.column == column:
                    weights = _contracted(block, self._coefficients[span], place, values, rows)
                    slices[id(margin)] = margin, weights + slices.get(id(margin), (None, 0.0))[1]
        return list(slices.values())


def _slice_step(log_odds: np.ndarray, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mix of the last draw and a normal one, as steps from the mode, that follows the exact posterior.

    Where nearly every row says yes, the likelihood is flat above its mode and steep below. Normal draws would
    bend the curve down there, and the rows that say no would be imputed into the dip. This is elliptical
    slice sampling, on what the log likelihood has beyond its quadratic.
    """
    chance, base = expit(log_odds), np.logaddexp(0, log_odds).sum()

    def remainder(mix: np.ndarray) -> float:
        step = steps @ mix
        quadratic = chance @ step + chance * (1 - chance) @ step**2 / 2
        return float(quadratic + base - np.logaddexp(0, log_odds + step).sum())

    level, angle = remainder(np.array([1.0, 0.0])) - rng.standard_exponential(), rng.uniform(0, 2 * np.pi)
    low, high = angle - 2 * np.pi, angle
    while remainder(mix := np.array([np.cos(angle), np.sin(angle)])) < level:
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = rng.uniform(low, high)
    return mix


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
    products = others[0] if len(others) == 1 else np.einsum("ij,ik->ijk", *others)
    return products.reshape(len(rows), tensor.size // sizes[place]) @ tensor.reshape(-1, sizes[place])
