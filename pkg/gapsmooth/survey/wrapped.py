"""scikit-learn estimators as learners, however they are wrapped."""

import inspect
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from gapsmooth.data.features import Features
from gapsmooth.errors import DataError
from gapsmooth.runtime.progress import track
from gapsmooth.survey.regressors import Coding


def weight_parameter(learner: BaseEstimator) -> str | None:
    """The argument of `fit` that brings sample weights to the model inside; None if it takes none."""
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{name}__{inner}"
    members = [member for _, member in getattr(learner, "estimators", ()) if member != "drop"]
    if members:
        return "sample_weight" if all(weight_parameter(m) == "sample_weight" for m in members) else None
    if has_fit_parameter(learner, "sample_weight"):
        return "sample_weight"
    # A search, or a transformed target, hands its keywords to the estimator that it holds.
    held = getattr(learner, "estimator", getattr(learner, "regressor", None))
    return None if held is None or not inspect.getfullargspec(learner.fit).varkw else weight_parameter(held)


def reads_names(learner: BaseEstimator | None) -> bool:
    parts = learner.get_params().values() if isinstance(learner, BaseEstimator) else ()
    return any(isinstance(part, ColumnTransformer) for part in parts)


@dataclass(frozen=True)
class FoldModels:
    """A copy of an estimator for each fold, fitted to the donors of the other folds.

    A classifier predicts the probabilities of `n_levels` codes.
    """

    learner: BaseEstimator
    models: dict[int, BaseEstimator]
    coding: Coding
    n_levels: int

    @classmethod
    def fit(
        cls,
        learner: BaseEstimator,
        features: Features,
        donors: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        folds: np.ndarray,
    ) -> "FoldModels":
        coding, parameter, models = Coding.of(features), weight_parameter(learner), {}
        table = _table(learner, features, coding)
        for fold in track(numbers := np.unique(folds), len(numbers), "Cross-fitting"):
            training = folds[donors] != fold
            options = {parameter: weight[training] / weight.mean()} if parameter else {}
            model = clone(learner)
            if is_classifier(learner) and np.ptp(y[training]) == 0:
                # The other folds may lack a rare answer, and most classifiers refuse a single class.
                model, options = DummyClassifier(), {}
            # Routing, if the user has it on, would refuse weights that no step has asked for.
            with config_context(enable_metadata_routing=False):
                models[fold] = model.fit(table[donors & (folds != fold)], y[training], **options)
        return cls(learner, models, coding, int(y.max()) + 1 if is_classifier(learner) else 1)

    def predict(self, features: Features, folds: np.ndarray) -> np.ndarray:
        """Rows by one prediction, or by the probability of each level."""
        table, predicted = _table(self.learner, features, self.coding), np.zeros((len(folds), self.n_levels))
        for fold, model in self.models.items():
            if not (own := folds == fold).any():
                continue
            if is_classifier(model):
                predicted[np.ix_(own, model.classes_)] = model.predict_proba(table[own])
            else:
                predicted[own, 0] = np.ravel(model.predict(table[own]))
        if not np.isfinite(predicted).all():
            raise DataError(f"{self.learner!r} predicted values that are not finite. Use another learner.")
        return predicted


def _table(learner: BaseEstimator, features: Features, coding: Coding) -> pd.DataFrame | np.ndarray:
    """A ColumnTransformer does its own coding, of named columns. Anything else gets numbers without gaps."""
    if not reads_names(learner):
        return coding.matrix(features, ranks=False)
    return pd.DataFrame(
        {
            column.name: pd.Categorical.from_codes(
                np.nan_to_num(values, nan=-1).astype(int), pd.Index(column.levels), column.kind == "ordered"
            )
            if column.is_categorical
            else values
            for column, values in zip(features.columns, features.values.T, strict=True)
        }
    )
