"""The probability of responding."""

import math

import numpy as np

from gapsmooth.data.columns import Column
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
    sampled, folds = sample.sampled, sample.folds[sample.sampled]
    r, probabilities = sample.donors[sampled].astype(float), [np.ones(len(sampled)) for _ in predicted]
    if r.all():
        return probabilities
    versions = (
        with_a_column(features.joined(Column("(prediction)"), m[:, 0]) if m.shape[1] == 1 else features).take(
            sampled
        )
        for features, m in zip(sample.versions(), predicted, strict=True)
    )
    fixed = np.ones((len(r), 1))
    if sample.minor is not None:
        minor = sample.minor.take(sampled)
        fixed = np.hstack([fixed, Coding.of(minor).matrix(minor, ranks=True)])
    # Where interviewers lose whole PSUs, the rows of one tell little more than a single row would.
    outcome = Outcome(r, np.ones(len(r)), design_effect=sample.design_effect(r, sampled))
    forest = Forest(
        forest_size(len(r)), math.isqrt(len(r)), random_state=sample.random_state, n_jobs=sample.n_jobs
    )
    for draw, features in enumerate(versions):
        if draw == 0:
            coding = Coding.of(features)
            forest.fit(features, r, groups=folds)
        matrix = BasisMatrix.of(np.hstack([fixed, coding.matrix(features, ranks=True)]))
        if draw == 0:
            logistic = WorkingModel(ridge_logistic(matrix, outcome), matrix, outcome, folds)
        both = np.column_stack([logistic.predict_without(matrix, folds), forest.predict(features, folds)])
        if draw == 0:
            mix = convex_mix(r[:, None] - both)
        probabilities[draw][sampled] = np.maximum(both @ mix, floor_for(r.mean()))
    return probabilities
