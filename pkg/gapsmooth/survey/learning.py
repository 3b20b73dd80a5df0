"""Predictions of an item that have seen nothing of the row's own fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.errors import DataError
from gapsmooth.models.basis import Basis
from gapsmooth.models.building import Shapes
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.forest import Forest
from gapsmooth.smoothers.linear import Linear
from gapsmooth.smoothers.seeding import seeded_copy
from gapsmooth.smoothers.stack import Stack
from gapsmooth.survey.factor import FACTOR_NAME
from gapsmooth.survey.linked import lend, predict
from gapsmooth.survey.sample import Sample
from gapsmooth.survey.sketch import MOST_SCORES
from gapsmooth.survey.wrapped import FoldModels, weight_parameter

Fitted: TypeAlias = BaseEstimator | list[BaseEstimator]
Lend: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
# The search for interactions takes longest, and a forest finds them well in rows times predictors past this.
MOST_SEARCHED_CELLS = 100_000
# With fewer respondents for each predictor it finds pairs by chance, whose held-out error looks too good.
ROWS_TO_SEARCH = 10


@dataclass(frozen=True)
class Learned:
    """A fitted `model`, and its predictions (rows by outcomes) under each draw of the predictors' gaps.

    For a smoother, `lend` multiplies by W', the derivative of the first draw's predictions in the answers.
    """

    model: Fitted
    predicted: list[np.ndarray]
    lend: Lend | None = None


def forest_size(n_rows: int) -> int:
    """Fewer trees for more rows, over which their noise averages out."""
    return int(np.clip(1_000_000 / n_rows, 50, 150))


def prepared_learner(learner: BaseEstimator | None, sample: Sample, method: str) -> BaseEstimator:
    """An unfitted copy, with the call's seed and threads."""
    if learner is None:
        learner = Stack([Forest(), Additive()]) if method == "plugin" else _default_learner(sample)
    is_estimator = not isinstance(learner, type) and hasattr(learner, "__sklearn_tags__")
    classifies = is_estimator and is_classifier(learner) and hasattr(learner, "predict_proba")
    if not (is_estimator and is_regressor(learner)) and not (classifies and sample.levels is not None):
        raise DataError(
            f"learner is {learner!r}. Give a smoother such as Forest(), or a scikit-learn regressor. "
            "An item of categories may also take a classifier that has predict_proba."
        )
    return seeded_copy(learner if sample.features.columns else Linear(), sample.random_state, sample.n_jobs)


def _default_learner(sample: Sample) -> Smoother:
    features, n_donors = sample.features, len(sample.answers)
    cells = features.values.size * (MOST_SCORES if sample.has_many_levels else 1)
    search = cells <= MOST_SEARCHED_CELLS and n_donors >= ROWS_TO_SEARCH * len(features.columns)
    # Fine detail averages out of a total, and the forest finds what is left of it.
    additive = partial(
        Additive, adapt=False, search=search, family=None if sample.levels is None else "binomial"
    )
    if sample.has_many_levels:
        return additive(family=None)
    members = [Forest(forest_size(n_donors)), additive()]
    if sample.is_amount:
        members.append(additive(family="gamma" if sample.answers.all() else "tweedie"))
    if FACTOR_NAME in features.names:
        # Among its many near copies, a curve along the factor would be hard to tell from noise.
        shapes = Shapes(features.take(sample.donors)).only([features.position(FACTOR_NAME)])
        members.append(additive(basis=Basis(features.columns, shapes.main_effects())))
    return Stack(members)


def with_a_column(features: Features) -> Features:
    """A constant if there is no predictor, so that any learner gives the mean."""
    return features if features.columns else features.joined(Column("(constant)"), np.zeros(len(features)))


def learn(learner: BaseEstimator, sample: Sample, y: np.ndarray) -> Learned:
    """Cross-fit a prepared learner to the donors' `y`.

    It takes the design weights, or a few huge units taken with certainty would decide the fit for everyone.
    """
    features, donors, folds = with_a_column(sample.features), sample.donors, sample.folds
    if not isinstance(learner, Smoother):
        models = FoldModels.fit(learner, features, donors, y, sample.weight[donors], folds)
        return Learned(learner, sample.over_draws(lambda x, rows, _: models.predict(x, folds[rows])))
    smoother = clone(learner).fit(features.take(donors), y, sample.weight[donors], folds[donors])
    if isinstance(smoother, Stack):
        # Its members are asked one by one, and know the folds by the stack's own numbers.
        numbers = np.full(folds.max() + 1, -1)
        numbers[folds[donors]] = smoother.groups_
        folds = numbers[folds]
    predicted = sample.over_draws(
        lambda x, rows, _: predict(smoother, with_a_column(x), folds[rows])[:, None]
    )
    return Learned(smoother, predicted, partial(lend, smoother, features, folds))


def learner_name(model: Fitted, sample: Sample) -> str:
    if isinstance(model, list):
        return f"a multinomial logit and a forest on {learner_name(model[0], sample)}"
    if isinstance(model, Stack):
        shares = zip(model.mix_, model.members_, strict=True)
        return " + ".join(f"{share:.0%} {learner_name(member, sample)}" for share, member in shares)
    if isinstance(model, Additive) and list(model.basis_.components) == [FACTOR_NAME]:
        return "a curve in the common factor"
    if isinstance(model, Additive) and not model.model_.family.is_linear:
        return f"Additive ({model.model_.family.name})"
    unweighted = weight_parameter(model) is None and np.ptp(sample.weight[sample.donors]) > 0
    return type(model).__name__ + (", which takes no weights" if unweighted else "")
