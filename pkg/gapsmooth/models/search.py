"""A whole fit: REML on a basis, and the forward search that adds pairs to it."""

from dataclasses import dataclass

import numpy as np

from gapsmooth.models.basis import Basis
from gapsmooth.models.building import Shapes
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.penalised import NormalEquations, PenalisedFit
from gapsmooth.models.reml import ROWS_PER_TERM, fit_reml
from gapsmooth.models.screening import PairScreen

ROUNDS = 4
PAIRS_PER_ROUND = 6
ROWS_PER_PAIR = 25
MOST_SEARCHED_ROWS = 30_000


@dataclass(frozen=True)
class Sample:
    values: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    design_effect: float

    @property
    def count(self) -> float:
        return len(self.y) / self.design_effect


@dataclass(frozen=True)
class Model:
    basis: Basis
    matrix: BasisMatrix
    fit: PenalisedFit


def fit_basis(basis: Basis, sample: Sample, n_jobs: int | None, tolerance: float = 1e-3) -> Model:
    matrix = basis.matrix(sample.values)
    equations = NormalEquations.from_rows(matrix, sample.y, sample.weight, sample.count, n_jobs)
    fit = fit_reml(equations, basis.penalties, tolerance=tolerance, sparsity=sparsity(basis, len(sample.y)))
    return Model(basis, matrix, fit)


def _refit_wider(model: Model, basis: Basis, sample: Sample, n_jobs: int | None) -> Model:
    matrix = basis.matrix(sample.values)
    equations = model.fit.equations.extended(matrix, sample.y, sample.weight, n_jobs)
    fit = fit_reml(equations, basis.penalties, model.fit.smoothing, sparsity=sparsity(basis, len(sample.y)))
    return Model(basis, matrix, fit)


def sparsity(basis: Basis, n_rows: int) -> float:
    """0 while rows far outnumber smoothing parameters. With more of them, plain REML would fit the noise."""
    count = len(basis.penalties)
    return float(np.clip(ROWS_PER_TERM * count / n_rows - 1, 0, np.log(max(count, 1))))


def fit_with_pairs(basis: Basis, shapes: Shapes, sample: Sample, n_jobs: int | None) -> Model:
    """Add the pairs that the residuals call for, refit, and look again."""
    n_rows = len(sample.y)
    if len(shapes.shapes) < 2:
        return fit_basis(basis, sample, n_jobs)
    if n_rows > MOST_SEARCHED_ROWS:
        # A fixed scatter of rows: a regular stride could fall in step with the order of the file.
        rows = np.sort(np.random.default_rng(0).choice(n_rows, MOST_SEARCHED_ROWS, replace=False))
        part = Sample(sample.values[rows], sample.y[rows], sample.weight[rows], sample.design_effect)
        found = fit_with_pairs(basis, shapes, part, n_jobs)
        return fit_basis(found.basis, sample, n_jobs)
    model = fit_basis(basis, sample, n_jobs)
    screen = PairScreen(shapes, sample.values)
    room = n_rows // ROWS_PER_PAIR
    for _ in range(ROUNDS):
        residuals = sample.y - model.matrix.times(model.fit.coefficients)
        pairs = screen.next_pairs(sample.weight * residuals, min(room, PAIRS_PER_ROUND))
        if not pairs:
            break
        room -= len(pairs)
        wider = model.basis.extended(shapes.interaction(*pair) for pair in pairs)
        model = _refit_wider(model, wider, sample, n_jobs)
    return model
