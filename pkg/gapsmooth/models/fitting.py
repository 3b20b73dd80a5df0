"""Penalised likelihood by repeated least squares, with REML on each step's working model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gapsmooth.models.basis import Basis
from gapsmooth.models.caution import cautious_smoothing
from gapsmooth.models.intercepts import GroupSums, Intercepts
from gapsmooth.models.likelihood import Family, Slopes
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.penalised import NormalEquations, PenalisedFit
from gapsmooth.models.posterior import Posterior
from gapsmooth.models.reml import fit_reml, sparsity_for

MOST_STEPS = 100
# Smoothing and coefficients can chase each other in a cycle, so the smoothing stops after these.
TUNED_STEPS = 12
MOST_HALVINGS = 30
# A step shorter than this, in squared standard errors, ends a fit. Newton's next would be far shorter.
SETTLED, EXACT = 0.1, 1e-13
# A prior variance for effects on log odds and log ratios. It keeps them finite where the outcomes
# separate, and is twice as wide as that of Gelman, Jakulin, Pittau and Su (2008).
WIDEST_PRIOR = 5.0**2


class Guess(NamedTuple):
    """Where a fit on a new basis sets out: η without the offset, and the smoothing, NaN where unknown."""

    eta: np.ndarray
    smoothing: np.ndarray


class Model(Posterior):
    """A `Posterior` that can be fitted again."""

    def refit(
        self, rows: np.ndarray | BasisMatrix, outcome: Outcome, retune: bool = False, steps: int | None = None
    ) -> "Model":
        """The same basis on other values or their matrix, from this fit. `retune` chooses the smoothing."""
        matrix = rows if isinstance(rows, BasisMatrix) else self.basis.matrix(rows)
        smoothing = None if retune else self.smoothing
        return fit_model(self.basis, matrix, outcome, self.family, smoothing, self, steps=steps)

    def cautious(self, matrix: BasisMatrix, outcome: Outcome) -> "Model":
        """This REML fit again, with room for the uncertainty of its smoothing."""
        smoothing = cautious_smoothing(self.fit, self.basis.doubts, outcome.count)
        if not self.family.is_linear:
            return fit_model(self.basis, matrix, outcome, self.family, smoothing, self)
        fit = PenalisedFit(self.fit.equations, self.basis.penalties, smoothing)
        return replace(self, coefficients=fit.coefficients, fit=fit)


def fit_model(
    basis: Basis,
    matrix: BasisMatrix,
    outcome: Outcome,
    family: Family,
    smoothing: np.ndarray | None = None,
    start: Model | None = None,
    *,
    guess: Guess | None = None,
    steps: int | None = None,
    exact: bool = False,
) -> Model:
    """Minimise the deviance plus the penalty. Call it under `serial_blas()`.

    Parameters
    ----------
    smoothing
        One parameter for each of `basis.penalties`, or None to choose them by REML.
    start, guess
        An earlier fit to set out from. If it has another basis, `guess` stands in for its coefficients.
    steps
        At most this many steps.
    exact
        Converge to rounding error, where a small part of a standard error would otherwise do.
    """
    problem = _Problem(basis, matrix, outcome, guess, exact)
    point = problem.first_point(family, start)
    model = start
    for step in range(steps or MOST_STEPS):
        if step == TUNED_STEPS and model is not None:
            smoothing = model.smoothing
        model, origin = problem.solve(family, point, model, smoothing), point
        if family.is_linear:
            break
        point = problem.descend(family, origin, model)
        updated = family.updated(outcome, outcome.with_offset(point.eta), model.edf)
        if updated is not family:
            family, point = updated, problem.point(updated, point.coefficients, point.intercepts)
        model = Model(basis, family, point.coefficients, model.fit, model.grouping)
        if (
            origin.slopes.curvature @ (point.eta - origin.eta) ** 2
            <= (EXACT if exact else SETTLED) * model.scale
        ):
            break
    assert model is not None
    return model


class _Point(NamedTuple):
    """Where a fit stands. At a first guess, `eta` is not that of the coefficients."""

    coefficients: np.ndarray
    intercepts: np.ndarray | None
    eta: np.ndarray
    slopes: Slopes
    is_guess: bool = False


@dataclass(frozen=True)
class _Problem:
    basis: Basis
    matrix: BasisMatrix
    outcome: Outcome
    guess: Guess | None
    exact: bool

    def point(self, family: Family, coefficients: np.ndarray, intercepts: np.ndarray | None) -> _Point:
        eta = self.matrix.times(coefficients)
        if intercepts is not None:
            eta += intercepts[self.outcome.groups]
        return _Point(
            coefficients, intercepts, eta, family.slopes(self.outcome, self.outcome.with_offset(eta))
        )

    def first_point(self, family: Family, start: Model | None) -> _Point:
        flat = np.append(family.level(self.outcome), np.zeros(self.basis.size - 1))
        if not family.is_linear and start is not None and start.basis is self.basis:
            groups, intercepts = self.outcome.groups, start.intercepts
            same_groups = groups is not None and intercepts is not None and groups.max() < len(intercepts)
            point = self.point(family, start.coefficients, intercepts if same_groups else None)
            # A fit to other data can be sure and wrong here, and has then no curvature to come back by.
            is_tame = np.abs(point.eta - flat[0]).max() < 2 * WIDEST_PRIOR**0.5 and np.isfinite(
                point.slopes.deviance
            )
            if is_tame or point.slopes.deviance <= self.point(family, flat, None).slopes.deviance:
                return point
        eta = family.first_guess(self.outcome) if self.guess is None or family.is_linear else self.guess.eta
        return _Point(flat, None, eta, family.slopes(self.outcome, self.outcome.with_offset(eta)), True)

    def solve(self, family: Family, point: _Point, last: Model | None, smoothing: np.ndarray | None) -> Model:
        """The fit to the working model at `point`."""
        outcome, slopes, origin = self.outcome, point.slopes, point.coefficients[0]
        linear = point.eta - origin
        eta = outcome.with_offset(point.eta)
        gram, moment = family.normal_equations(self.matrix, outcome, eta, slopes, linear)
        working = slopes.curvature * linear + slopes.score
        per_curvature = 1 / np.where(slopes.curvature > 0, slopes.curvature, np.inf)
        scale = family.dispersion(outcome, slopes, 1.0 if last is None else last.edf)
        noise = scale or slopes.score**2 @ per_curvature / outcome.count
        least_precision = 0.0 if family.has_units else noise / WIDEST_PRIOR
        squares = working**2 @ per_curvature
        equations = NormalEquations(gram, moment, squares, outcome.count, origin, scale, least_precision)
        if outcome.groups is None:
            fit = self._penalised(equations, smoothing, self._carried(last))
            return Model(self.basis, family, fit.coefficients, fit)
        count = None if point.intercepts is None else len(point.intercepts)
        rows = self.matrix.group_sums(outcome.groups, slopes.curvature, count)
        sums = GroupSums(rows, np.bincount(outcome.groups, working, len(rows)))
        fit, precision = self._with_intercepts(equations, sums, last, smoothing)
        return Model(self.basis, family, fit.coefficients, fit, Intercepts(sums, precision, origin))

    def descend(self, family: Family, origin: _Point, target: Model) -> _Point:
        """The step to `target`, halved until the penalised deviance does not rise."""

        def objective(point: _Point) -> float:
            penalty = target.fit.precision @ point.coefficients**2
            if target.grouping is not None and point.intercepts is not None:
                penalty += target.grouping.precision * point.intercepts @ point.intercepts
            return point.slopes.deviance + penalty

        coefficients, intercepts = target.coefficients, target.intercepts
        point = self.point(family, coefficients, intercepts)
        if origin.is_guess:
            if point.slopes.deviance <= origin.slopes.deviance:
                return point
            origin = self.point(family, origin.coefficients, None)
        before = objective(origin)
        for _ in range(MOST_HALVINGS):
            if objective(point) <= before + 1e-12 * abs(before):
                return point
            coefficients = (coefficients + origin.coefficients) / 2
            if intercepts is not None:
                intercepts = (intercepts + (0 if origin.intercepts is None else origin.intercepts)) / 2
            point = self.point(family, coefficients, intercepts)
        return origin

    def _penalised(
        self, equations: NormalEquations, smoothing: np.ndarray | None, start: np.ndarray | None
    ) -> PenalisedFit:
        penalties = self.basis.penalties
        if smoothing is not None:
            return PenalisedFit(equations, penalties, smoothing)
        sparsity = sparsity_for(len(penalties), equations.count * self.outcome.design_effect)
        return fit_reml(equations, penalties, start, 1e-7 if self.exact else 1e-3, sparsity)

    def _with_intercepts(
        self, equations: NormalEquations, sums: GroupSums, last: Model | None, smoothing: np.ndarray | None
    ) -> tuple[PenalisedFit, float]:
        """The intercepts' precision is tuned in turn with the smoothing, or kept from `last` with it."""
        grouping, start = None if last is None else last.grouping, self._carried(last)
        precision = sums.sizes.mean() if grouping is None else grouping.precision
        for _ in range(MOST_STEPS):
            fit = self._penalised(sums.absorbed(equations, precision), smoothing, start)
            if (smoothing is not None and grouping is not None) or fit.scale == 0:
                break
            better = max(sums.better_precision(fit), equations.least_precision)
            if abs(np.log(better / precision)) < (1e-3 if self.exact else 0.05):
                break
            precision, start = better, fit.smoothing
        return fit, precision

    def _carried(self, last: Model | None) -> np.ndarray | None:
        if last is not None and last.basis is self.basis:
            return last.smoothing
        return None if self.guess is None else self.guess.smoothing
