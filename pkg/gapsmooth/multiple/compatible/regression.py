"""Posterior draws of a series, with its prior variances learnt a step at a time as the chain runs."""

import numpy as np
from scipy.special import expit

from gapsmooth.models.penalised import NormalEquations, PenalisedFit
from gapsmooth.multiple.compatible.loops import add_by_cluster, collapse, multiply_out
from gapsmooth.multiple.compatible.series import FIXED, Terms
from gapsmooth.runtime.threads import spans

BLOCK_ROWS = 1024
FIXED_VARIANCE = 4.0
LEAST_NOISE = 1e-8
# Small enough to change no fit, and large enough for a term to come back.
LEAST_FLOOR = 0.02


class Regression:
    """y = Σ_k b_k term_k + u_cluster + N(0, noise / weight), for a y of about unit variance.

    Priors: b_k ~ N(0, decay_k v_group) and u ~ N(0, v_cluster). Each draw also moves the variances v one
    step towards their marginal-likelihood estimate, v = Σ (b² / decay) / (effective degrees of freedom).
    `floors` keeps each group's v above that many sampling variances of a coefficient.
    Attributes are replaced and never changed in place, so a shallow copy is an independent model.
    """

    def __init__(self, terms: Terms, clusters: np.ndarray | None, floors: np.ndarray | float = 0.0) -> None:
        self.terms, self._clusters, self._floors = terms, clusters, np.maximum(floors, LEAST_FLOOR)
        self.variances = np.append(FIXED_VARIANCE, np.full(terms.groups.max(), 0.05))
        self._penalties = (terms.groups == np.arange(len(self.variances))[:, None]) / terms.decay
        self.noise = self.drawn_noise = 1.0
        self.mode = self.coefficients = np.zeros(len(terms.decay))
        self._effects, self._cluster_variance = np.zeros(0 if clusters is None else clusters.max() + 1), 0.05

    def draw(
        self,
        basis: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        rng: np.random.Generator,
        known: bool = False,
    ) -> np.ndarray:
        """Draw the model and return its values at the rows. `known` keeps the noise at 1."""
        terms, n_rows = self.terms, int(np.count_nonzero(weight))
        moments = self._moments(basis, y, weight)
        gram, right = moments[:-1, :-1], moments[-1, :-1]
        equations = NormalEquations(gram, right, moments[-1, -1], n_rows)
        fit = PenalisedFit(equations, self._penalties, self.noise / self.variances)
        self.mode, root, used = fit.coefficients, fit.root, np.maximum(fit.coefficient_edf, 1e-9)

        energy = np.bincount(terms.groups, self.mode**2 / terms.decay)
        least = self._floors * self.noise / weight.sum()
        self.variances = np.clip(energy / np.bincount(terms.groups, used), least, FIXED_VARIANCE)
        self.variances[FIXED] = FIXED_VARIANCE
        if not known:
            squares = max(moments[-1, -1] - self.mode @ (2 * right - gram @ self.mode), LEAST_NOISE * n_rows)
            df = max(n_rows - used.sum(), 2.0)
            self.noise, self.drawn_noise = squares / df, squares / rng.chisquare(df)
        self.coefficients = self.mode + np.sqrt(self.drawn_noise) * (root @ rng.standard_normal(len(root)))
        values = self.expansion(basis)[0]
        if self._clusters is not None:
            self._draw_effects(self._clusters, y - values, weight, rng)
        return values + self.offset(slice(None))

    def draw_logistic(
        self, basis: np.ndarray, success: np.ndarray, weight: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """One Newton step from the last mode, then a draw. Returns log odds."""
        logit = self.expansion(basis, coefficients=self.mode)[0] + self.offset(slice(None))
        chance = expit(logit)
        variance = np.maximum(chance * (1 - chance), 0.002)
        return self.draw(basis, logit + (success - chance) / variance, weight * variance, rng, known=True)

    def expansion(
        self, basis: np.ndarray, span: slice = slice(1, 1), coefficients: np.ndarray | None = None
    ) -> np.ndarray:
        """The series without cluster effects: coefficients of (1, the functions in `span`) by rows."""
        out = np.zeros((span.stop - span.start + 1, basis.shape[1]))
        coefficients = self.coefficients if coefficients is None else coefficients
        collapse(basis, self.terms.factors, coefficients, span.start, out)
        return out

    def offset(self, rows: np.ndarray | slice) -> np.ndarray | float:
        return 0.0 if self._clusters is None else self._effects[self._clusters[rows]]

    def _moments(self, basis: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Z' V⁻¹ Z, where Z holds the terms and then y, and V is the covariance of y over the noise.

        Cluster effects are integrated out: drawn in turn, they and the coefficients would hold each other.
        """
        factors, scale = self.terms.factors, np.sqrt(weight)
        moments = np.zeros((len(factors) + 1, len(factors) + 1))
        sums = np.zeros((len(moments), len(self._effects)))
        for rows in spans(len(y), BLOCK_ROWS):
            block = np.empty((len(moments), rows.stop - rows.start))
            multiply_out(basis, factors, rows.start, scale[rows], block)
            block[-1] = scale[rows] * y[rows]
            moments += block @ block.T
            if self._clusters is not None:
                add_by_cluster(block, scale[rows], self._clusters[rows], sums)
        if self._clusters is not None:
            sums /= np.sqrt(sums[0] + self.noise / self._cluster_variance)
            moments -= sums @ sums.T
        return moments

    def _draw_effects(
        self, clusters: np.ndarray, residuals: np.ndarray, weight: np.ndarray, rng: np.random.Generator
    ) -> None:
        information = np.bincount(clusters, weight) / self.drawn_noise
        variance = 1 / (information + 1 / self._cluster_variance)
        mean = variance * np.bincount(clusters, weight * residuals) / self.drawn_noise
        self._effects = mean + np.sqrt(variance) * rng.standard_normal(len(mean))
        self._cluster_variance = max(
            float(mean @ mean / (information @ variance)), LEAST_FLOOR / information.max()
        )
