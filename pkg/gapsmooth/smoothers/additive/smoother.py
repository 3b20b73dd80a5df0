"""The additive smoother."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gapsmooth.data.features import Features
from gapsmooth.data.frames import listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.models.basis import Basis
from gapsmooth.models.building import Shapes
from gapsmooth.models.families import Cox, Family, as_family
from gapsmooth.models.fitting import Model, fit_model
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.penalised import PenalisedFit
from gapsmooth.models.selection import Plan, tuned_model
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.additive.noise import noise_weights
from gapsmooth.smoothers.additive.working import WorkingModel
from gapsmooth.smoothers.base import Smoother, per_row, within_range
from gapsmooth.smoothers.padded import PaddedWeights
from gapsmooth.smoothers.weights import Weights


class Additive(Smoother):
    """A sum of smooth effects of single columns and of pairs: g(μ) = a + Σ r_j(x_j) + Σ r_jk(x_j, x_k).

    With B the basis rows of the training data, G those of the queries, w the sample weights and D the
    penalty, the weights are G (B' diag(w) B + D)⁻¹ B' diag(w). REML chooses each term's part of D. With a
    link g, the weights are the derivative of the predictions in y.

    Parameters
    ----------
    terms
        pyGAM's `s`, `te`, `f` and `l` terms, on column labels or positions. None uses every column.
    interactions
        "auto" for those that the residuals call for, False for none, "all" for every pair, or a list of
        pairs or triples of columns that the model must have. There is no search if `terms` is given.
    family
        "gaussian" (or None), "binomial", "poisson", "negative_binomial", "gamma", "tweedie", "cox", or a
        statsmodels family with any link.
    search
        Whether to look for more interactions than those listed.
    adapt
        Whether smoothing may vary along a column, on as many knots as the data ask for.
    select
        Whether straight-line parts are penalised too, so that a term can shrink to nothing.
    cautious
        Whether to allow for the uncertainty of the smoothing, so that no term shrinks away. Intervals need
        this, and `gs.regress` sets it; predictions are a little better without.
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
    model_, outcome_
        The fitted `Model`, and the `Outcome` that it was fitted to.
    basis_, fit_
        The model's `Basis` and its `PenalisedFit`.

    Examples
    --------
    >>> air = gs.datasets.load("airquality").dropna(subset="Ozone")
    >>> risk = gs.Additive(family="binomial").fit(air[["Wind", "Temp"]], air["Ozone"] > 60)
    >>> chances = risk.predict(air)

    References
    ----------
    Wood (2017), Generalized Additive Models, second edition.
    """

    fits_fractional_rows: ClassVar[bool] = True
    has_model: ClassVar[bool] = True

    def __init__(
        self,
        terms: object = None,
        interactions: object = "auto",
        *,
        family: object = None,
        search: bool = True,
        adapt: bool = True,
        select: bool = True,
        cautious: bool = False,
        reweight: bool = False,
        smoothing: object = "reml",
        design_effect: float = 1.0,
        basis: Basis | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.terms = terms
        self.interactions = interactions
        self.family = family
        self.search = search
        self.adapt = adapt
        self.select = select
        self.cautious = cautious
        self.reweight = reweight
        self.smoothing = smoothing
        self.design_effect = design_effect
        self.basis = basis
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        exposure: Any = None,
        event: Any = None,
    ) -> Self:
        """Fit as any smoother does.

        `exposure` is each row's time at risk, for a log link; predictions are then per unit of it. For
        `family="cox"`, y is the time and `event` is 1 where it ends in the event, 0 where it is censored.
        """
        self._exposure, self._event = exposure, event
        return super().fit(X, y, sample_weight, groups)

    def predict(self, X: Any, groups: Any = None, scale: str = "response") -> np.ndarray:
        """The fitted mean at each row of X or, with `scale="link"`, the sum of the effects."""
        if scale not in ("response", "link"):
            raise DataError(f"scale is {scale!r}. Give 'response' or 'link'.")
        if scale == "link" and groups is None:
            return self._predictor(self._query_features(X))
        means = super().predict(X, groups)
        return means if scale == "response" else self.model_.family.link(means)

    @property
    def chooses_smoothing(self) -> bool:
        return _is(self.smoothing, "reml")

    @property
    def chooses_pairs(self) -> bool:
        return self._plan().search and self.terms is None and self.basis is None

    @property
    def basis_(self) -> Basis:
        return self.model_.basis

    @property
    def fit_(self) -> PenalisedFit:
        return self.model_.fit

    @property
    def interactions_(self) -> list[Hashable]:
        """The pairs and triples of columns that were fitted."""
        return [self.basis_.label(joint) for joint in self.basis_.interactions]

    @property
    def residual_df(self) -> float:
        return max(len(self.y_) - self.fit_.edf, 1.0)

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
        """Each component at X, on the link scale. Each averages 0 in training."""
        queries = self._query_features(X)
        columns = self.edf_.index
        split = np.zeros((self.basis_.size, len(columns)))
        for position, own in enumerate(self.basis_.components.values()):
            split[own, position] = self.model_.coefficients[own]
        with serial_blas():
            effects = self._matrix(queries).times(split) - self._mean_row @ split
        return pd.DataFrame(effects, X.index if isinstance(X, pd.DataFrame) else None, columns)

    def effect_weights(self, X: Any, component: Any) -> Weights:
        """W with `W @ y` equal to `effects(X)[component]`. Its rows sum to 0."""
        queries = self._query_features(X)
        weights = self._working.effect_weights(self._matrix(queries, component))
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
            rows = self._matrix(queries, component)[:]
            return rows @ self.model_.bias_covariance() @ rows.T

    def frozen(self, copies: float = 1.0) -> "Additive":
        smoothing = copies * self.fit_.smoothing
        return Additive(family=self.model_.family, basis=self.basis_, smoothing=smoothing, n_jobs=self.n_jobs)

    def stated_interactions(self, features: Features) -> list[tuple[Hashable, ...]]:
        if self.terms is None and self.basis is None and self._plan().interactions == ():
            return []
        basis = self.basis or self._plan().basis(features, Shapes(features))
        pairs = {pair for joint in basis.interactions for pair in combinations(joint, 2)}
        return [tuple(basis.columns[position].name for position in pair) for pair in sorted(pairs)]

    @property
    def tunes_itself(self) -> bool:
        return self.chooses_smoothing and self.design_effect == 1

    def model_for(self, features: Features, outcome: Outcome, family: Family, copies: int) -> Model:
        own = self.__sklearn_clone__().set_params(cautious=True)
        if self.design_effect != 1:
            outcome = replace(outcome, design_effect=copies * self._checked_design_effect())
        own._fit_outcome(features, outcome, family)
        if (reweighted := self.reweighted(own.model_, own._training, outcome)) is not outcome:
            own._fit_outcome(features, reweighted, family)
        if self.chooses_smoothing:
            return own.model_
        return fit_model(own.basis_, own._training, own.outcome_, family, copies * own.model_.smoothing)

    def reweighted(self, model: Model, matrix: BasisMatrix, outcome: Outcome) -> Outcome:
        if not (self.reweight and model.family.is_linear):
            return outcome
        relative = noise_weights(outcome.y, WorkingModel(model, matrix, outcome, None).held_out_predictions())
        if relative is None:
            return outcome
        return replace(outcome, weight=outcome.weight * relative / np.mean(outcome.weight * relative))

    def _checked_design_effect(self) -> float:
        if not (isinstance(self.design_effect, Real) and 1 <= float(self.design_effect) < np.inf):
            raise DataError(f"design_effect is {self.design_effect!r}. Give a number, 1 or more.")
        return float(self.design_effect)

    def _plan(self) -> Plan:
        is_off = self.interactions is False or self.interactions is None
        stated = () if is_off or _is(self.interactions, "auto") else self.interactions
        stated = "all" if stated is True else stated
        search = self.search and not is_off and not _is(stated, "all")
        return Plan(self.terms, stated, search, self.select, self.adapt, self.cautious)

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        family, effect = as_family(self.family), self._checked_design_effect()
        family.check(y)
        outcome = Outcome(y, sample_weight, self._offset(family), self._events(family), None, effect)
        with serial_blas():
            self._fit_outcome(features, outcome, family)
            if (reweighted := self.reweighted(self.model_, self._training, outcome)) is not outcome:
                self._fit_outcome(features, reweighted, family)

    def _fit_outcome(self, features: Features, outcome: Outcome, family: Family) -> None:
        plan, shapes = self._plan(), Shapes(features)
        basis = self.basis or plan.basis(features, shapes)
        values = Features.like(basis.columns, features).values
        if self.chooses_smoothing:
            free = shapes if self.terms is None and self.basis is None else None
            model, matrix = tuned_model(basis, values, outcome, family, plan, free, self.n_jobs)
        else:
            matrix = basis.matrix(values, self.n_jobs)
            model = fit_model(basis, matrix, outcome, family, self._given_smoothing(basis), exact=True)
        self.model_, self.outcome_, self.sample_weight_, self._training = (
            model,
            outcome,
            outcome.weight,
            matrix,
        )
        for name in ("_working", "_mean_row"):
            self.__dict__.pop(name, None)

    def _offset(self, family: Family) -> np.ndarray | None:
        if self._exposure is None:
            return None
        if not family.has_log_link:
            raise DataError("An exposure needs a family with a log link, such as 'poisson'.")
        exposure = per_row(self._exposure, "exposure", len(self._kept))
        wrong = (exposure <= 0) & self._kept
        refuse_rows(pd.Series(exposure, name="exposure"), wrong, "is 0 or less", "Leave out those rows.")
        return np.log(exposure[self._kept])

    def _events(self, family: Family) -> np.ndarray | None:
        if isinstance(family, Cox) != (self._event is not None):
            raise DataError("family='cox' needs event=, and no other family takes it.")
        if self._event is None:
            return None
        event = per_row(self._event, "event", len(self._kept))
        refuse_rows(
            pd.Series(event, name="event"), (event != 0) & (event != 1), "is not 0 or 1", "Recode it."
        )
        return event[self._kept]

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
        return BasisMatrix(partial(_centred_rows, self.basis_, self._mean_row, own), values, len(own))

    @cached_property
    def _mean_row(self) -> np.ndarray:
        return self._training.transposed_times(self.sample_weight_) / self.sample_weight_.sum()

    @cached_property
    def _working(self) -> WorkingModel:
        return WorkingModel(self.model_, self._training, self.outcome_, self.groups_)

    def _predictor(self, queries: Features) -> np.ndarray:
        with serial_blas():
            return self._matrix(queries).times(self.model_.coefficients)

    def _predict(self, queries: Features) -> np.ndarray:
        return self.model_.family.mean(self._predictor(queries))

    def _weights(self, queries: Features) -> Weights:
        return self._working.weights(self._matrix(queries))

    def _held_out_weights(self) -> Weights:
        return self._working.held_out_weights()

    def _held_out_predictions(self) -> np.ndarray:
        return self._working.held_out_predictions()

    def _weights_without(self, queries: Features, groups: np.ndarray) -> Weights:
        return self._working.weights(self._matrix(queries), groups)

    def _predict_without(self, queries: Features, groups: np.ndarray) -> np.ndarray:
        return self._working.predict_without(self._matrix(queries), groups)

    def __sklearn_clone__(self) -> Self:
        # pyGAM terms have `get_params`, but cannot be rebuilt from it as scikit-learn would.
        return type(self)(**copy.deepcopy(self.get_params(deep=False)))


def _is(option: Any, word: str) -> bool:
    return isinstance(option, str) and option == word


def _centred_rows(basis: Basis, mean_row: np.ndarray, own: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (basis.rows(values) - mean_row) * own
