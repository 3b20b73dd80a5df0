"""The additive smoother."""

import copy
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gapsmooth.data.features import Features
from gapsmooth.data.frames import listing
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.models.basis import Basis
from gapsmooth.models.building import Shapes
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.penalised import NormalEquations, PenalisedFit
from gapsmooth.models.search import Model, Sample, fit_basis, fit_with_pairs
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.additive.noise import noise_weights
from gapsmooth.smoothers.base import Smoother, within_range
from gapsmooth.smoothers.factored import FactoredWeights, Factors, LeaveOneOutWeights
from gapsmooth.smoothers.padded import PaddedWeights
from gapsmooth.smoothers.weights import Weights


class Additive(Smoother):
    """A sum of smooth effects of single columns and of pairs: r(x) = μ + Σ r_j(x_j) + Σ r_jk(x_j, x_k).

    With B the basis rows of the training data, G those of the queries, w the sample weights and D the
    penalty, the weights are G (B' diag(w) B + D)⁻¹ B' diag(w). REML chooses each term's part of D.

    Parameters
    ----------
    terms
        pyGAM's `s`, `te`, `f` and `l` terms, on column labels or positions. None uses every column.
    interactions
        "auto" adds the pairs that the residuals call for (none, if `terms` is given); or False, "all", or
        a list of pairs or triples of columns.
    select
        Whether straight-line parts are penalised too, so that a term can shrink to nothing.
    reweight
        Whether to fit again, with noisy rows weighted down, if the noise grows or falls with the level of
        y. It helps with amounts such as incomes and areas. `sample_weight_` then holds the weights used.
    smoothing
        "reml"; "terms" for the `lam` of each pyGAM term; or the parameters, in the order of `smoothing_`.
    design_effect
        How many rows are worth one independent row, as with unequal sampling weights or clusters. REML
        counts n / design_effect observations, so a larger value smooths more.
    basis
        Another fit's `basis_`, to use in place of `terms`, `interactions` and `select`.
    n_jobs
        Threads for the sums over many rows.

    Attributes
    ----------
    basis_, fit_
        The `Basis` and the `PenalisedFit` on it.
    """

    def __init__(
        self,
        terms: Any = None,
        interactions: Any = "auto",
        *,
        select: bool = True,
        reweight: bool = False,
        smoothing: Any = "reml",
        design_effect: float = 1.0,
        basis: Basis | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.terms = terms
        self.interactions = interactions
        self.select = select
        self.reweight = reweight
        self.smoothing = smoothing
        self.design_effect = design_effect
        self.basis = basis
        self.n_jobs = n_jobs

    @property
    def chooses_smoothing(self) -> bool:
        return _is(self.smoothing, "reml")

    @property
    def chooses_pairs(self) -> bool:
        return _is(self.interactions, "auto") and self.terms is None and self.basis is None

    @property
    def smoothing_(self) -> pd.Series:
        """The smoothing parameters, by component and part."""
        check_is_fitted(self)
        index = pd.MultiIndex.from_tuples(self.basis_.penalty_names, names=["component", "part"])
        return pd.Series(self.fit_.smoothing, index, name="smoothing")

    @property
    def edf_(self) -> pd.Series:
        """The effective degrees of freedom of each component: near 0 for none, 1 for a line."""
        check_is_fitted(self)
        components = self.basis_.components
        index = pd.Index(list(components), name="component", tupleize_cols=False)
        edf = [self.fit_.coefficient_edf[own].sum() for own in components.values()]
        return pd.Series(edf, index, dtype=float, name="edf")

    def effects(self, X: Any) -> pd.DataFrame:
        """Each component at X. Each averages 0 in training, and the prediction is their sum plus mean y."""
        queries = self._query_features(X)
        columns = self.edf_.index
        split = np.zeros((self.basis_.size, len(columns)))
        for position, own in enumerate(self.basis_.components.values()):
            split[own, position] = self.fit_.coefficients[own]
        with serial_blas():
            effects = self._matrix(queries).times(split) - self._mean_row() @ split
        return pd.DataFrame(effects, X.index if isinstance(X, pd.DataFrame) else None, columns)

    def effect_weights(self, X: Any, component: Any) -> Weights:
        """W with `W @ y` equal to `effects(X)[component]`. Its rows sum to 0."""
        queries = self._query_features(X)
        weights: Weights = FactoredWeights(self._matrix(queries, component), self._factors)
        weights.supported = within_range(self.features_, queries)
        return (
            weights if self._kept.all() else PaddedWeights([(np.arange(len(queries)), weights)], self._kept)
        )

    def bias_covariance(self, X: Any, component: Any = None) -> np.ndarray:
        """What smoothing bias adds to the covariance of the predictions, or of one component's effect.

        It is the Bayesian covariance less the frequentist. Add it to `weights(X).covariance(variances)`.
        """
        queries = self._query_features(X)
        check_limit("grid points", len(queries), "This covariance", "Ask for fewer points.")
        with serial_blas():
            return self.fit_.bias_covariance(self._matrix(queries, component)[:])

    def stated_basis(self, shapes: Shapes) -> Basis:
        """The basis that the parameters ask for, before any search for pairs."""
        interactions = False if _is(self.interactions, "auto") else self.interactions
        return self.basis or shapes.basis(self.terms, interactions, self.select)

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        if not (isinstance(self.design_effect, Real) and 1 <= float(self.design_effect) < np.inf):
            raise DataError(f"design_effect is {self.design_effect!r}. Give a number, 1 or more.")
        with serial_blas():
            self._fit_weighted(features, y, sample_weight)
            relative = noise_weights(y, self._held_out_weights() @ y) if self.reweight else None
            if relative is not None:
                self._fit_weighted(features, y, sample_weight * relative / np.mean(sample_weight * relative))

    def _fit_weighted(self, features: Features, y: np.ndarray, weight: np.ndarray) -> None:
        model = self._model(features, y, weight)
        self.basis_, self.fit_, self.sample_weight_ = model.basis, model.fit, weight
        self._factors = Factors(model.matrix, weight, model.fit.root, model.fit.precision)

    def _model(self, features: Features, y: np.ndarray, weight: np.ndarray) -> Model:
        shapes = Shapes(features)
        basis = self.stated_basis(shapes)
        sample = Sample(Features.like(basis.columns, features).values, y, weight, self.design_effect)
        if not self.chooses_smoothing:
            smoothing = self._given_smoothing(basis)
            matrix = basis.matrix(sample.values)
            equations = NormalEquations.from_rows(matrix, y, weight, sample.count, self.n_jobs)
            return Model(basis, matrix, PenalisedFit(equations, basis.penalties, smoothing))
        if self.chooses_pairs:
            return fit_with_pairs(basis, shapes, sample, self.n_jobs)
        return fit_basis(basis, sample, self.n_jobs, tolerance=1e-3 if self.terms is None else 1e-7)

    def _given_smoothing(self, basis: Basis) -> np.ndarray:
        if _is(self.smoothing, "terms") and self.terms is not None:
            return np.array([block.lams.get(part, 0.0) for block in basis.blocks for part in block.penalties])
        count, given = len(basis.penalties), np.asarray(self.smoothing)
        if (
            given.dtype.kind not in "iuf"
            or given.shape not in [(), (count,)]
            or not np.all((given >= 0) & (given < np.inf))
        ):
            raise DataError(
                f"smoothing must be 'reml', 'terms' (with pyGAM terms), or one or {count} finite numbers "
                f"of 0 or more, for {listing(basis.penalty_names)}."
            )
        return np.full(count, given, dtype=float)

    def _matrix(self, queries: Features, component: Any = None) -> BasisMatrix:
        values = Features.like(self.basis_.columns, queries).values
        if component is None:
            return self.basis_.matrix(values)
        labels = (
            [component]
            if component in queries.names or not isinstance(component, tuple | list)
            else component
        )
        label = self.basis_.label([queries.position(label) for label in labels])
        if label not in self.basis_.components:
            raise DataError(
                f"{component!r} is not a component. They are {listing(self.basis_.components, 12)}."
            )
        own = np.isin(np.arange(self.basis_.size), self.basis_.components[label])
        return BasisMatrix(partial(_centred_rows, self.basis_, self._mean_row(), own), values, len(own))

    def _mean_row(self) -> np.ndarray:
        return self.fit_.equations.gram[0] / self.fit_.equations.gram[0, 0]

    def _predict(self, queries: Features) -> np.ndarray:
        with serial_blas():
            return self._matrix(queries).times(self.fit_.coefficients)

    def _weights(self, queries: Features) -> Weights:
        return FactoredWeights(self._matrix(queries), self._factors)

    def _held_out_weights(self) -> Weights:
        return LeaveOneOutWeights(self._factors)

    def __sklearn_clone__(self) -> Self:
        # pyGAM terms have `get_params`, but cannot be rebuilt from it as scikit-learn would.
        return type(self)(**copy.deepcopy(self.get_params(deep=False)))


def _is(option: Any, word: str) -> bool:
    return isinstance(option, str) and option == word


def _centred_rows(basis: Basis, mean_row: np.ndarray, own: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (basis.rows(values) - mean_row) * own
