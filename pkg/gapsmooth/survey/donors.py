"""Each row's distribution of the item, as weights on the respondents of the other folds."""

import numpy as np

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.smoothers.forest.trees import HeldOut, grow_trees
from gapsmooth.smoothers.forest.weights import ForestWeights
from gapsmooth.survey.learning import forest_size, with_a_column
from gapsmooth.survey.sample import Sample

LEAF = 5


class DonorForest:
    """A forest of the donors' `targets`, on the predictors and on the learner's `predicted` values."""

    def __init__(self, sample: Sample, predicted: np.ndarray, targets: np.ndarray) -> None:
        self._sample, self._weight = sample, np.ones(len(targets))
        features = _joined(sample.features, predicted).take(sample.donors)
        n_columns = len(features.columns)
        self._groves = grow_trees(
            features,
            targets,
            self._weight,
            n_trees=forest_size(len(targets)),
            min_leaf=min(LEAF, len(targets)),
            max_features=(n_columns + 1) // 2,
            always_try=range(n_columns - predicted.shape[1], n_columns),
            groups=sample.folds[sample.donors],
            random_state=sample.random_state,
            n_jobs=sample.n_jobs,
        )

    def weights(self, features: Features, predicted: np.ndarray, folds: np.ndarray) -> ForestWeights:
        """These rows by donors."""
        sample, training = self._sample, self._sample.folds[self._sample.donors]
        held_out = HeldOut(training, np.where(folds <= training.max(), folds, -1))
        return ForestWeights(
            self._groves, self._weight, _joined(features, predicted), held_out=held_out, n_jobs=sample.n_jobs
        )


def _joined(features: Features, predicted: np.ndarray) -> Features:
    for number, values in enumerate(predicted.T):
        features = features.joined(Column(f"(prediction {number})"), values)
    return with_a_column(features)
