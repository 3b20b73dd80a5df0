"""The probability of responding."""

import math

import numpy as np

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.models.basis import Basis, Block
from gapsmooth.models.families import as_family
from gapsmooth.models.fitting import Model, fit_model
from gapsmooth.models.margins import Slope
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.smoothers.additive.working import WorkingModel
from gapsmooth.smoothers.forest import Forest
from gapsmooth.smoothers.stack import convex_mix
from gapsmooth.survey.learning import forest_size, with_a_column
from gapsmooth.survey.regressors import Coding
from gapsmooth.survey.sample import Sample

# No respondent stands for more than twenty, unless response is rare throughout.
FLOOR = 0.05


def floor_for(response_rate: float) -> float:
    """The lowest probability allowed, which caps the weight of any one respondent."""
    return min(FLOOR, response_rate / 10)


def ridge_logistic(matrix: BasisMatrix, outcome: Outcome, apart: int = 0) -> Model:
    """For a matrix that begins with ones. REML shrinks the slopes together, but the last `apart` singly."""
    size = matrix.shape[1] - 1
    blocks = [Block((Slope(j),), {"line": np.ones(1)}, shared=j < size - apart) for j in range(size)]
    return fit_model(Basis(tuple(map(Column, range(size))), blocks), matrix, outcome, as_family("binomial"))


def response_probabilities(sample: Sample, predicted: list[np.ndarray]) -> list[np.ndarray]:
    """For each draw of the predictors' gaps, each row's probability as the other folds estimate it.

    A logistic regression on ranks follows smooth trends, which a forest flattens, and the forest finds the
    rest. They are mixed by their held-out error. Both also see the item's `predicted` value.
    """
    sampled, folds = sample.sampled, sample.folds
    r = sample.donors[sampled].astype(float)
    if r.all():
        return [np.ones(len(sampled)) for _ in predicted]
    # Minor predictors' gaps are left aside: they could only make the weights uneven.
    minor = [] if sample.minor is None else Coding.of(sample.minor).blocks(sample.minor, ranks=True)
    fixed = np.hstack([np.ones((len(sampled), 1)), *minor])

    def inputs(features: Features, m: np.ndarray) -> Features:
        return with_a_column(
            features.joined(Column("(prediction)"), m[:, 0]) if m.shape[1] == 1 else features
        )

    def regressors(features: Features, rows: np.ndarray) -> BasisMatrix:
        return BasisMatrix.of(np.hstack([fixed[rows], coding.matrix(features, ranks=True)]))

    def both(features: Features, rows: np.ndarray, draw: int) -> np.ndarray:
        features = inputs(features, predicted[draw][rows])
        smooth = logistic.predict_without(
            regressors(features, rows), np.where(sampled[rows], folds[rows], -1)
        )
        return np.column_stack([smooth, forest.predict(features, folds[rows])])

    training = inputs(sample.features, predicted[0]).take(sampled)
    coding = Coding.of(training)
    # Where interviewers lose whole PSUs, the rows of one tell little more than a single row would.
    outcome = Outcome(r, np.ones(len(r)), design_effect=sample.design_effect(r, sampled))
    matrix = regressors(training, sampled)
    logistic = WorkingModel(ridge_logistic(matrix, outcome), matrix, outcome, folds[sampled])
    forest = Forest(
        forest_size(len(r)), math.isqrt(len(r)), random_state=sample.random_state, n_jobs=sample.n_jobs
    )
    forest.fit(training, r, groups=folds[sampled])
    found = sample.over_draws(both)
    mix = convex_mix(r[:, None] - found[0][sampled])
    return [np.where(sampled, np.maximum(pair @ mix, floor_for(r.mean())), 1.0) for pair in found]
