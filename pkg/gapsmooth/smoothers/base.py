"""What every smoother shares: input checks, zero weights, and the range of the data."""

from collections.abc import Hashable
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gapsmooth.data.columns import numeric_values
from gapsmooth.data.features import Features
from gapsmooth.data.frames import as_frame, is_frame, refuse_rows
from gapsmooth.errors import DataError
from gapsmooth.models.families import Family
from gapsmooth.models.fitting import Model
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.smoothers.folds import fold_of_groups, rows_by_fold
from gapsmooth.smoothers.padded import PaddedWeights
from gapsmooth.smoothers.weights import Weights

# A query this far outside a column's observed range, as a share of that range, is unsupported.
RANGE_MARGIN = 0.05

Learner = TypeVar("Learner", bound="Smoother")


class FitCopies(Protocol):
    """Fits a learner to each of the first few completed copies of one table, and to at least one."""

    def __call__(self, learner: Learner, most: int = ...) -> list[Learner]: ...


class Smoother(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor whose prediction is `weights(X) @ y`.

    A subclass supplies `_fit`, `_weights` and `_held_out_weights`. It sees checked `Features`, at
    least two rows, and positive sample weights with mean 1. Predictors may be missing, in training
    and in queries; an unordered level that training lacks reaches it as missing.

    It may also say how to keep its tuning (`frozen`, `tuned_on`), how to lessen its bias (`less_biased`),
    and how to leave out groups of rows without fitting again (`_weights_without`).

    Attributes
    ----------
    features_, y_, sample_weight_
        The training rows of positive weight, as `_fit` received them.
    groups_
        The group of each of those rows, numbered from 0; or None.
    """

    # Whether `frozen` holds for a table whose rows are split into weighted copies, as in EM.
    fits_fractional_rows: ClassVar[bool] = False
    # Whether it offers `model_for`, and so takes any family.
    has_model: ClassVar[bool] = False
    # Whether its weights alone give a least-squares curve its intervals, with no need of that model.
    has_unbiased_weights: ClassVar[bool] = False

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        raise NotImplementedError

    def _weights(self, queries: Features) -> Weights:
        raise NotImplementedError

    def _held_out_weights(self) -> Weights:
        raise NotImplementedError

    def _predict(self, queries: Features) -> np.ndarray:
        return self._weights(queries) @ self.y_

    def _weights_without(self, queries: Features, groups: np.ndarray) -> Weights:
        """Weights that put nothing on each query's own group; -1 is no group. By default, from refits."""
        assert self.groups_ is not None
        fold_of, parts = fold_of_groups(self.groups_), []
        for fold, own in rows_by_fold(fold_of[groups]).items():
            weight = self.sample_weight_ * (fold_of[self.groups_] != fold)
            fitted = self if fold < 0 else self.frozen().fit(self.features_, self.y_, weight)
            asked = queries.take(own)
            parts.append((own, self._weights(asked) if fitted is self else fitted.weights(asked)))
        return PaddedWeights(parts, np.ones(len(self.y_), dtype=bool))

    def _predict_without(self, queries: Features, groups: np.ndarray) -> np.ndarray:
        return self._weighted_outcomes(self._weights_without(queries, groups))

    def _held_out_predictions(self) -> np.ndarray:
        return self._weighted_outcomes(self._held_out_weights())

    def _weighted_outcomes(self, weights: Weights) -> np.ndarray:
        """W y, taken about the median so that a large origin costs no digits."""
        centre = np.median(self.y_)
        return centre + weights @ (self.y_ - centre)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to an array or a frame. Only the ratios of `sample_weight` matter; 0 drops the row.

        `groups` has a label for each row, such as its cluster. Groups are then held out whole.
        """
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        features = self._training_features(X)
        target = per_row(y, "y", len(features))
        weight = np.ones(len(features))
        if sample_weight is not None:
            weight = per_row(sample_weight, "sample_weight", len(features))
            refuse_rows(pd.Series(weight, name="sample_weight"), weight < 0, "is negative", "Use 0 or more.")
        kept = weight > 0
        if kept.sum() < 2:
            raise DataError(f"Got {kept.sum()} sample(s) whose weight is not zero; a smoother needs 2.")
        self._kept, self._dropped = kept, features.take(~kept)
        self.groups_: np.ndarray | None = None
        if groups is not None:
            self._set_groups(_group_labels(groups, len(kept)))
        if not kept.all():
            features, target, weight = features.take(kept), target[kept], weight[kept]
        weight = weight / weight.max()
        self.features_ = features.without_unused_levels()
        self.y_, self.sample_weight_ = target, weight / weight.mean()
        self._fit(self.features_, self.y_, self.sample_weight_)
        return self

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """The fitted mean at each row of X. Given `groups`, no row is predicted from its own group."""
        queries = self._query_features(X)
        if groups is None:
            return self._predict(queries)
        return self._predict_without(queries, self._group_codes(groups, len(queries)))

    def weights(self, X: Any, groups: Any = None) -> Weights:
        """W, queries by training rows, with `W @ y` equal to `predict(X, groups)`."""
        weights = self._flagged_weights(self._query_features(X), groups)
        if self._kept.all():
            return weights
        return PaddedWeights([(np.arange(weights.shape[0]), weights)], self._kept)

    def held_out_weights(self) -> Weights:
        """W for the training rows, each predicted without its own y, or without any y of its group."""
        check_is_fitted(self)
        if self.groups_ is None:
            weights = self._held_out_weights()
        else:
            weights = self._weights_without(self.features_, self.groups_)
        if self._kept.all():
            return weights
        dropped = self._flagged_weights(self._query_features(self._dropped), self._groups_of_dropped())
        parts = [(np.flatnonzero(self._kept), weights), (np.flatnonzero(~self._kept), dropped)]
        return PaddedWeights(parts, self._kept)

    def held_out_predictions(self) -> np.ndarray:
        """Each training row's prediction without its own y, or without any y of its group."""
        check_is_fitted(self)
        predicted = np.empty(len(self._kept))
        if self.groups_ is None:
            predicted[self._kept] = self._held_out_predictions()
        else:
            predicted[self._kept] = self._predict_without(self.features_, self.groups_)
        if not self._kept.all():
            predicted[~self._kept] = self.predict(self._dropped, self._groups_of_dropped())
        return predicted

    def frozen(self, copies: float = 1.0) -> "Smoother":
        """An unfitted smoother with this fit's tuning, for data in which `copies` rows stand for each row."""
        return clone(self)

    def tuned_on(self, fit_copies: FitCopies) -> "Smoother":
        """An unfitted smoother to fit to every completed copy of a table. By default each tunes its own.

        One tuning for all is as accurate, much faster, and keeps tuning noise out of the between variance.
        """
        return self

    def less_biased(self) -> "Smoother | None":
        """An unfitted smoother with this fit's tuning and a bias well under its standard error, if any."""
        return None

    @property
    def tunes_itself(self) -> bool:
        """Whether its model's smoothing is left wholly to the data and their design."""
        return False

    def model_for(self, features: Features, outcome: Outcome, family: Family, copies: int) -> Model:
        """Its regression model, tuned for intervals, of a table that stacks `copies` completed samples."""
        raise NotImplementedError

    def reweighted(self, model: Model, matrix: BasisMatrix, outcome: Outcome) -> Outcome:
        """The outcome with the weights that this smoother would give a second fit; itself if none is due."""
        return outcome

    def stated_interactions(self, features: Features) -> list[tuple[Hashable, ...]]:
        """The pairs of columns that the user put in the model, which an imputer must hold too."""
        return []

    @property
    def residual_df(self) -> float:
        """The degrees of freedom of a variance that is estimated from this fit's residuals."""
        return len(self.y_) - 1.0

    def _set_groups(self, labels: np.ndarray) -> None:
        self.groups_, known = pd.factorize(labels[self._kept])
        self._known_groups, self._dropped_groups = pd.Index(known), labels[~self._kept]
        if len(self.groups_) - np.bincount(self.groups_).max() < 2:
            raise DataError("Holding out the largest group leaves under 2 rows. Fit without groups.")

    def _groups_of_dropped(self) -> np.ndarray | None:
        return None if self.groups_ is None else self._dropped_groups

    def _group_codes(self, groups: Any, n_rows: int) -> np.ndarray:
        if self.groups_ is None:
            raise DataError("This smoother was fitted without groups. Pass groups= to fit as well.")
        return self._known_groups.get_indexer(_group_labels(groups, n_rows))

    def _flagged_weights(self, queries: Features, groups: Any = None) -> Weights:
        if groups is None:
            weights = self._weights(queries)
        else:
            weights = self._weights_without(queries, self._group_codes(groups, len(queries)))
        weights.supported = weights.supported & within_range(self.features_, queries)
        return weights

    def _training_features(self, X: Any) -> Features:
        if isinstance(X, Features):
            features = X
        elif is_frame(X):
            features = Features.from_frame(as_frame(X))
        else:
            return Features.from_array(self._checked_array(X, reset=True))
        if not features.columns:
            raise DataError("X has no columns; a smoother needs at least one predictor.")
        self.n_features_in_ = len(features.columns)
        self.__dict__.pop("feature_names_in_", None)
        if is_frame(X) and all(isinstance(name, str) for name in features.names):
            self.feature_names_in_ = np.array(features.names, dtype=object)
        return features

    def _query_features(self, X: Any) -> Features:
        """Frames are matched by column label, arrays by position."""
        check_is_fitted(self)
        columns = self.features_.columns
        if isinstance(X, Features):
            return Features.like(columns, X)
        names = self.features_.names
        if is_frame(X) and (names != list(range(len(names))) or set(names) <= set(X.columns)):
            return Features.like(columns, as_frame(X))
        if any(column.is_categorical for column in columns):
            raise DataError("This smoother was fitted to categories, so X must be a frame with its columns.")
        return Features(self._checked_array(X, reset=False), columns)

    def _checked_array(self, X: Any, reset: bool) -> np.ndarray:
        try:
            return validate_data(self, X, reset=reset, dtype=float, order="C", ensure_all_finite="allow-nan")
        except ValueError as error:
            raise DataError(str(error)) from None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "features_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def within_range(training: Features, queries: Features) -> np.ndarray:
    """Which queries lie in the range of every training column, and are missing only where it has gaps."""
    low, high = np.fmin.reduce(training.values), np.fmax.reduce(training.values)
    margin = RANGE_MARGIN * (high - low)
    outside = (queries.values < low - margin) | (queries.values > high + margin)
    unknown = np.isnan(queries.values) & ~np.isnan(training.values).any(axis=0)
    return ~(outside | unknown).any(axis=1)


def _group_labels(groups: Any, n_rows: int) -> np.ndarray:
    labels = np.asarray(groups)
    if labels.shape != (n_rows,) or pd.isna(labels).any():
        raise DataError(f"groups must hold one label, not missing, for each of the {n_rows:,} rows of X.")
    return labels


def per_row(values: Any, name: str, n_rows: int) -> np.ndarray:
    """One finite number for each row of X."""
    if not (isinstance(values, np.ndarray) and values.dtype == float and values.ndim == 1):
        series = values if isinstance(values, pd.Series) else pd.Series(column_or_1d(values, warn=True))
        values = numeric_values(series.rename(name))
    if len(values) != n_rows:
        raise DataError(f"{name} has {len(values):,} values but X has {n_rows:,} rows.")
    if not (finite := np.isfinite(values)).all():
        refuse_rows(pd.Series(values, name=name), ~finite, "is NaN or infinite", "Fit to the other rows.")
    return values
