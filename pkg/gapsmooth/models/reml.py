"""Smoothing parameters by restricted maximum likelihood.

Each update is a Newton step with the average-information matrix. It is taken in log(1 + v), v being a
term's ratio of signal to noise: there the criterion of a lone coefficient is solved in one step, and "no
signal" is a boundary that a step can reach, where log λ would approach it for ever.
"""

import numpy as np
from scipy.linalg import lapack

from gapsmooth.models.penalised import NormalEquations, PenalisedFit

# A smoothing parameter stays within this factor of the value that halves its least penalised coefficient.
REACH = 1e8
LONGEST_STEP = 6.0
DAMPING = 0.01
MOST_UPDATES = 100
ROWS_PER_TERM = 20


def fit_reml(
    equations: NormalEquations,
    penalties: np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = 1e-3,
    sparsity: np.ndarray | float = 0.0,
) -> PenalisedFit:
    """The fit at the smoothing parameters that minimise `PenalisedFit.criterion`.

    Call it under `serial_blas()`.

    Parameters
    ----------
    penalties
        `Basis.penalties`.
    start
        An earlier fit's `smoothing`, with NaN for the parameters that start afresh.
    tolerance
        Stop once an update promises, or gains, less than this.
    sparsity
        Adds `sparsity * log(1 + v)` for each parameter, so that a lone coefficient needs z² above
        1 + sparsity to stay in the model. 0 is plain REML.
    """
    search = _Search(equations, penalties, sparsity)
    smoothing = search.information * min(len(penalties) / equations.count, 1)
    if start is not None:
        smoothing = np.where(np.isnan(start), smoothing, start)
    fit = search.fit(smoothing)
    if len(penalties) == 0 or fit.scale == 0:
        return fit
    for _ in range(MOST_UPDATES):
        better = search.update(fit, tolerance)
        if better is None:
            break
        fit, gain = better, search.objective(fit) - search.objective(better)
        if gain < tolerance:
            break
    return fit


def sparsity_for(n_parameters: int, n_rows: float) -> float:
    """0 while rows far outnumber smoothing parameters. With more of them, plain REML would fit the noise."""
    return float(np.clip(ROWS_PER_TERM * n_parameters / n_rows - 1, 0, np.log(max(n_parameters, 1))))


def halving_smoothing(equations: NormalEquations, penalties: np.ndarray) -> np.ndarray:
    """For each parameter, the value that halves its least penalised coefficient."""
    ratios = np.divide(equations.gram.diagonal(), penalties, np.zeros(penalties.shape), where=penalties > 0)
    largest = ratios.max(axis=1)
    return np.where(largest > 0, largest, 1.0)


def least_smoothing(equations: NormalEquations, penalties: np.ndarray) -> np.ndarray:
    """For each parameter, the value that gives its typical coefficient the least precision allowed."""
    used = penalties > 0
    typical = np.exp(np.log(np.where(used, penalties, 1)).sum(axis=1) / np.maximum(used.sum(axis=1), 1))
    return equations.least_precision / typical


class _Search:
    def __init__(
        self, equations: NormalEquations, penalties: np.ndarray, sparsity: np.ndarray | float
    ) -> None:
        self.equations, self.penalties, self.sparsity = equations, penalties, sparsity
        self.information = halving_smoothing(equations, penalties)
        self.lowest = self.information / REACH
        if equations.least_precision:
            self.lowest = np.maximum(self.lowest, least_smoothing(equations, penalties))
        self.highest = np.maximum(self.information * REACH, self.lowest)

    def fit(self, smoothing: np.ndarray) -> PenalisedFit:
        bounded = np.minimum(np.maximum(smoothing, self.lowest), self.highest)
        return PenalisedFit(self.equations, self.penalties, bounded)

    def objective(self, fit: PenalisedFit) -> float:
        return fit.criterion + (self.sparsity * np.log1p(self.information / fit.smoothing)).sum()

    def update(self, fit: PenalisedFit, tolerance: float) -> PenalisedFit | None:
        """A better fit, or None at the optimum."""
        smoothing = fit.smoothing
        precision = np.where(fit.precision > 0, fit.precision, 1)
        # The slope of the objective in the log variances, -log λ, is `allowed - found`.
        pulls = self.penalties * (fit.coefficients / np.sqrt(fit.scale)) * smoothing[:, None]
        found = np.maximum(pulls @ fit.coefficients / np.sqrt(fit.scale), 1e-100)
        allowed = smoothing * (self.penalties @ (fit.coefficient_edf / precision))
        allowed = np.maximum(allowed + self.sparsity / (1 + smoothing / self.information), 1e-100)
        free = np.where(found > allowed, smoothing > self.lowest, smoothing < self.highest)
        if not free.any():
            return None
        pulls, found, allowed = pulls[free], found[free], allowed[free]
        whitened = pulls @ fit.root
        curvature = (pulls / precision) @ pulls.T - whitened @ whitened.T
        # For a lone coefficient, `retained` is v / (1 + v).
        retained = np.clip(curvature.diagonal() / found, 1e-12, 1 - 1e-12)
        if self.equations.scale is None:
            curvature -= np.outer(found, found / fit.contrasts) * 0.99
        steps = _newton_steps(curvature, found, allowed, retained)
        if abs((found - allowed) @ (steps / retained)) < tolerance:
            return None
        # The Fellner-Schall step is short, but goes downhill where Newton's fails.
        cautious = np.clip(np.log(found / allowed), -LONGEST_STEP, LONGEST_STEP)
        trials = [1 + np.expm1(steps * length) / retained for length in (1, 0.4, 0.1)]
        for growth in (*trials, np.exp(cautious), np.exp(cautious / 4)):
            proposed = smoothing.copy()
            proposed[free] /= np.maximum(growth, REACH**-2)
            trial = self.fit(proposed)
            if self.objective(trial) < self.objective(fit):
                return trial
        return None


def _newton_steps(
    curvature: np.ndarray, found: np.ndarray, allowed: np.ndarray, retained: np.ndarray
) -> np.ndarray:
    """Steps in log(1 + v). Those that would pass v = 0 stop there, and the others allow for it."""
    # Scaling by the logarithmic mean of `found` and `allowed` makes this Newton's method on their log ratio.
    log_ratio = np.log(allowed / found) + 1e-12
    scaling = np.sqrt(np.expm1(log_ratio) / log_ratio) / retained
    hessian = curvature * np.outer(scaling, scaling)
    np.einsum("ii->i", hessian)[:] += DAMPING * retained * found * scaling**2
    downhill = (found - allowed) / retained
    boundary = np.log1p(-retained)
    steps, inside = boundary.copy(), np.ones(len(found), dtype=bool)
    while inside.any():
        rows = hessian[inside]
        steps[inside] = 0
        steps[inside] = lapack.dgesv(rows[:, inside], downhill[inside] - rows @ steps)[2]
        passing = steps < boundary
        if not passing.any():
            break
        steps[passing] = boundary[passing]
        inside &= ~passing
    return np.clip(steps, -LONGEST_STEP, LONGEST_STEP)
