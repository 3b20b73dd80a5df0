"""The probabilities of an item's levels, from one model for them all."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from gapsmooth.smoothers.stack import convex_mix
from gapsmooth.survey.donors import DonorForest
from gapsmooth.survey.learning import Learned, learn, with_a_column
from gapsmooth.survey.sample import SKETCH_STREAM, Sample
from gapsmooth.survey.sketch import Sketch

# Enough for a few coefficients of each level, whose totals targeting then makes exact.
MOST_LOGIT_ROWS = 4_000


def learn_levels(learner: BaseEstimator, sample: Sample) -> Learned:
    """Predictions of the item's outcomes: its mean if it has two levels, else each level's probability."""
    levels = sample.levels
    assert levels is not None
    codes = np.searchsorted(levels, sample.answers)
    if sample.has_many_levels:
        return (
            learn(learner, sample, codes) if is_classifier(learner) else _multinomial(learner, sample, codes)
        )
    learned = learn(learner, sample, codes)
    return replace(learned, predicted=[levels[0] + np.ptp(levels) * p[:, -1:] for p in learned.predicted])


def _multinomial(learner: BaseEstimator, sample: Sample, codes: np.ndarray) -> Learned:
    """A multinomial logit of reduced rank, mixed with a forest's shares by their held-out error.

    The learner predicts a few scores of the levels, however many levels there are, and the logits are
    linear in those predictions.
    """
    sketch = Sketch(replace(sample, features=with_a_column(sample.features)))
    targets = sketch.level_scores[codes]
    fits = [learn(learner, sample, score) for score in targets.T]
    indexes = [np.hstack(parts) for parts in zip(*(fit.predicted for fit in fits), strict=True)]
    outcomes, forest = sample.outcomes_of(sample.answers), DonorForest(sample, indexes[0], targets)
    logits = _logit_shares(sample, codes, indexes)
    leaves = sample.over_draws(
        lambda x, rows, draw: forest.weights(x, indexes[draw][rows], sample.folds[rows]) @ outcomes
    )
    roots = np.sqrt(sample.weight[sample.donors])[:, None]
    errors = [(roots * (outcomes - shares[0][sample.donors])).ravel() for shares in (logits, leaves)]
    smooth, rough = convex_mix(np.column_stack(errors))
    mixed = [smooth * logit + rough * leaf for logit, leaf in zip(logits, leaves, strict=True)]
    return Learned([fit.model for fit in fits], mixed)


def _logit_shares(sample: Sample, codes: np.ndarray, indexes: list[np.ndarray]) -> list[np.ndarray]:
    shares = [np.zeros((len(sample.y), codes.max() + 1)) for _ in indexes]
    index, folds = indexes[0][sample.donors], sample.folds[sample.donors]
    chosen = sample.generator(SKETCH_STREAM, 1).permutation(len(codes))[:MOST_LOGIT_ROWS]
    for fold in np.unique(sample.folds):
        training, own = chosen[folds[chosen] != fold], sample.folds == fold
        if np.ptp(codes[training]) == 0:
            for share in shares:
                share[own, codes[training][0]] = 1
            continue
        # Scores have variance 1, so the default ridge is a weak prior. A fit that stops early still serves.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(solver="newton-cholesky", tol=1e-3).fit(
                index[training], codes[training]
            )
        for share, version in zip(shares, indexes, strict=True):
            share[np.ix_(own, model.classes_)] = model.predict_proba(version[own])
    return shares
