"""The law of the outcome given the covariates: its mean, its scale and the shape of its errors."""

from copy import copy
from typing import Self

import numpy as np
from scipy.special import expit

from gapsmooth.models.reml import variance_floors
from gapsmooth.multiple.compatible.loops import SQUASH, choose
from gapsmooth.multiple.compatible.regression import Regression
from gapsmooth.multiple.compatible.series import Functions, Terms
from gapsmooth.multiple.table import Variable

CELLS = 512
LARGEST_RATIO = 8.0
WIDEST_LOG_SCALE = 5.0
_SQUASHED = (np.arange(CELLS) + 0.5) * 2 / CELLS - 1
_ABSOLUTE = np.abs(_SQUASHED) * np.sqrt(SQUASH / (1 - _SQUASHED**2))


class OutcomeLaw:
    """y = r(x) + s(x) e, with log s additive and a kernel density for e. A y of two values is logistic."""

    def __init__(self, variable: Variable, scale_terms: Terms, clusters: np.ndarray | None) -> None:
        self._variable, self._clusters = variable, clusters
        self._binary = len(variable.donors) == 2
        values = variable.donors[variable.codes[variable.observed]]
        self._donors = (variable.donors - values.mean()) / (values.std() or 1.0)
        self._y = variable.codes.astype(float) if self._binary else self._donors[variable.codes]
        self.seen = np.bincount(variable.observed, minlength=len(self._y)).astype(float)
        self._y_or_nan = np.where(self.seen > 0, self._y, np.nan)
        self._scale_model, self._log_scale = Regression(scale_terms, None), np.zeros(len(self._y))
        self._density, self._log_unit, self._limits = np.empty(0), 0.0, (0.0, 0.0)

    def use_terms(self, terms: Terms) -> None:
        joint = np.bincount(terms.groups, terms.factors[:, 1]) > 0
        self.model = Regression(terms, self._clusters, variance_floors(joint, len(self._variable.observed)))

    def draw(self, basis: np.ndarray, rng: np.random.Generator, trust: np.ndarray | float = 1.0) -> None:
        """Draw the law given the current covariates. `trust` weights the rows."""
        seen = self.seen * trust
        if self._binary:
            self._mean = self.model.draw_logistic(basis, self._y, seen, rng)
            chance = np.clip(expit(self._mean), 0.01, 0.99)
            self.weight = seen * chance * (1 - chance)
            self.residuals = (self._y - chance) / (chance * (1 - chance))
            return
        log_scale = self._bounded(self._scale_model.expansion(basis)[0])
        self.weight = seen * np.exp(-2 * log_scale)
        self._mean = self.model.draw(basis, self._y, self.weight, rng)
        self.residuals = self._y - self._mean

        # Fisher scoring on |e|, which heavy tails sway less than e².
        ratio = np.abs(self.residuals) * np.exp(-log_scale) + 1e-12
        working = log_scale + np.minimum(ratio * (seen.sum() / (seen @ ratio)), LARGEST_RATIO) - 1
        log_scale = self._scale_model.draw(basis, working - seen @ working / seen.sum(), seen, rng)
        self._limits = max(log_scale.min(), -WIDEST_LOG_SCALE), min(log_scale.max(), WIDEST_LOG_SCALE)
        self._log_scale = self._bounded(log_scale)
        self._errors = (self.residuals * np.exp(-self._log_scale))[self._variable.observed]
        self._shares = rng.standard_exponential(len(self._errors)) * seen[self._variable.observed]
        self._shares /= self._shares.sum()
        self._density, self._log_unit = _error_density(self._errors, self._shares)

    def choose(
        self, candidates: np.ndarray, functions: Functions, basis: np.ndarray, rows: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:  # fmt: skip
        """One of each row's candidates for one covariate, with probability the likelihood of its y."""
        means, log_scales = (m.expansion(basis, functions.span) for m in (self.model, self._scale_model))
        means[0] += self.model.offset(rows)
        log_scales[0] += self._log_unit
        limits = self._limits[0] + self._log_unit, self._limits[1] + self._log_unit
        chosen = np.empty(len(rows), dtype=np.int32)
        choose(
            candidates, functions.values, means.T.copy(), log_scales.T.copy(), self._y_or_nan[rows],
            self._density, limits, rng.random(len(rows)), np.empty(candidates.shape[1]), chosen,
        )  # fmt: skip
        return chosen

    def impute(self, basis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Codes for the outcome's own holes: the observed value nearest to a draw from the law."""
        holes = self._variable.holes
        basis = basis.take(holes, axis=1)
        mean = self.model.expansion(basis)[0] + self.model.offset(holes)
        if self._binary:
            return rng.random(len(holes)) < expit(mean)
        scale = np.exp(self._bounded(self._scale_model.expansion(basis)[0]))
        drawn = mean + scale * rng.choice(self._errors, len(holes), p=self._shares)
        return np.searchsorted((self._donors[1:] + self._donors[:-1]) / 2, drawn)

    def fork(self) -> Self:
        twin = copy(self)
        twin.model, twin._scale_model = copy(self.model), copy(self._scale_model)
        return twin

    def _bounded(self, log_scale: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(log_scale, self._limits[0]), self._limits[1])


def _error_density(errors: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """A kernel density of squashed errors, as `choose` reads it, and the log of the errors' unit.

    The unit undoes the widening that the kernel causes.
    """
    size = max(shares @ np.abs(errors), 1e-6)
    scaled = errors * (0.8 / size)
    cells = ((scaled / np.sqrt(SQUASH + scaled**2) + 1) * (CELLS / 2)).astype(np.intp)
    width = len(errors) ** -0.2 / np.sqrt(SQUASH) * CELLS / 2
    kernel = np.exp(-0.5 * (np.arange(-int(3 * width), int(3 * width) + 1) / width) ** 2)
    mass = np.convolve(np.bincount(np.minimum(cells, CELLS - 1), shares, CELLS), kernel, "same")
    mass = mass / mass.sum()
    return mass * (SQUASH * CELLS / 2), float(np.log(size / (mass @ _ABSOLUTE)))
