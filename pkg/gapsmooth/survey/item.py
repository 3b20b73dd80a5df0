"""What the two imputed estimators share: an item as the estimands see it."""

import copy
from collections.abc import Hashable
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Item, Totals
from gapsmooth.estimands.quantiles import made_monotone
from gapsmooth.runtime.progress import track
from gapsmooth.smoothers.forest import Forest
from gapsmooth.smoothers.weights import Weights
from gapsmooth.survey.learning import eligible_weights, learn, outcome_features
from gapsmooth.survey.regressors import rank_shares
from gapsmooth.survey.response import response_probability
from gapsmooth.survey.sample import JITTER_STREAM, Sample

JITTER = 0.35
DONOR_TREES = 100


class ImputedItem:
    """An item with its learner fitted. It meets `design.items.Item`.

    Attributes
    ----------
    outcomes
        What the learner predicts, for donors: y itself, or an indicator of each level if there are over two.
    predicted
        The learner's prediction of each outcome on the eligible rows, held out for donors.
    weights
        The operator behind `predicted`, where there is one outcome and the learner is a smoother.
    filled
        The outcomes on the eligible rows, with valid imputed means where they are missing.
    factor
        For donors, the respondent weight over the design weight.
    """

    method: str
    filled: np.ndarray
    factor: np.ndarray
    shift: np.ndarray | None = None

    def __init__(self, sample: Sample, learner: Any, weight: np.ndarray | None) -> None:
        self.sample = sample
        self.outcomes = self.outcomes_of(sample.y[sample.donors])
        self.models, predicted = [], []
        for outcome in track(
            self.outcomes.T, self.outcomes.shape[1], "Fitting" if self.outcomes.shape[1] > 1 else None
        ):
            learned = learn(learner, sample, outcome, weight)
            self.models.append(learned.model)
            predicted.append(learned.predicted)
        self.predicted = np.column_stack(predicted)
        self.weights = learned.weights if len(predicted) == 1 else None

    @property
    def label(self) -> Hashable:
        return self.sample.column.name

    @property
    def column(self) -> Column:
        # A shifted item is a number, even if it began as two categories.
        return self.sample.column if self.shift is None else Column(self.label)

    @property
    def eligible(self) -> np.ndarray:
        return self.sample.eligible

    @cached_property
    def observed(self) -> np.ndarray:
        return self.sample.on_all_rows(self.sample.y, np.nan)

    @cached_property
    def imputed(self) -> np.ndarray:
        return self.sample.on_all_rows(self.sample.missing, False)

    def outcomes_of(self, y: np.ndarray) -> np.ndarray:
        levels = self.sample.levels
        return y[:, None] if levels is None or len(levels) <= 2 else (y[:, None] == levels).astype(float)

    def with_imputed(self, observed: np.ndarray, imputed: np.ndarray) -> np.ndarray:
        filled = observed.astype(float)
        filled[self.sample.missing] = imputed
        return filled

    def level_probabilities(self, means: np.ndarray) -> np.ndarray:
        """Predicted outcomes of an item with levels, as one column for each level."""
        levels: Any = self.sample.levels
        if len(levels) > 2:
            return means
        upper = (means - levels[0]) / (levels[-1] - levels[0] or 1.0)
        return np.hstack([1 - upper, upper])[:, : len(levels)]

    @cached_property
    def scored_features(self) -> Features:
        """The predictors and the learner's prediction, for the models that follow it.

        A held-out prediction carries a faint trace of the row's own y and response, which a tree could
        isolate where predictors are discrete. Noise of a third of a residual drowns it.
        """
        sample, features = self.sample, self.sample.features
        rng = sample.generator(JITTER_STREAM)
        for column in np.argsort(-self.predicted.var(axis=0), kind="stable")[:3]:
            predicted = self.predicted[:, column]
            error = np.abs(self.outcomes[:, column] - predicted[sample.donors]).mean()
            jitter = np.zeros(len(predicted))
            jitter[sample.sampled] = rng.normal(0, JITTER * error, sample.sampled.sum())
            features = features.joined(Column(f"(prediction {column})"), predicted + jitter)
        return features

    @cached_property
    def probability(self) -> np.ndarray:
        """The estimated probability of responding; 1 for rows of zero weight."""
        sample, probability = self.sample, np.ones(len(self.sample.y))
        features, responded = self.scored_features.take(sample.sampled), sample.donors[sample.sampled]
        probability[sample.sampled] = response_probability(
            features, responded, sample.random_state, sample.n_jobs
        )
        return probability

    @cached_property
    def donor_weights(self) -> Weights:
        """Eligible rows by donors: the distribution of y given the predictors, held out for donors."""
        sample, features = self.sample, outcome_features(self.sample, self.scored_features)
        scores = self.scored_features.names[len(sample.features.columns) :]
        forest = Forest(
            DONOR_TREES, always_try=scores, random_state=sample.random_state, n_jobs=sample.n_jobs
        )
        # Ranks, so that a few extreme values do not decide every split.
        ranks = rank_shares(sample.y[sample.donors])
        return eligible_weights(forest.fit(features.take(sample.donors), ranks), features, sample.donors)

    def shifted(self, shift: float) -> Self:
        """The item with every imputed mean moved by `shift`, as far as its bounds allow. Affects `totals`."""
        item, current = copy.copy(self), self.filled
        item.shift = (np.clip(current + shift, *self.sample.bounds) - current) * self.sample.missing[:, None]
        return item

    def with_shift(self, filled: np.ndarray) -> np.ndarray:
        return filled if self.shift is None else filled + self.shift

    def level_totals(self, domains: Domains, levels: np.ndarray) -> Totals:
        return self._indicator_totals(domains, np.tile(levels, (domains.count, 1)), np.equal)

    def cumulative_totals(self, domains: Domains, thresholds: np.ndarray) -> Totals:
        return self._indicator_totals(domains, thresholds, np.less_equal)

    def distribution(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = np.zeros(len(self.eligible), dtype=bool)
        inside[rows] = True
        weight = self.sample.weight * inside[self.eligible]
        values, position = np.unique(self.sample.y[self.sample.donors], return_inverse=True)
        counts = np.bincount(position, self._donor_counts(weight))
        if (counts < 0).any():
            counts = np.diff(made_monotone(np.clip(np.cumsum(counts), 0, weight.sum())), prepend=0)
        return values[counts > 0], counts[counts > 0]

    def nonresponse_overlap(self, other: Item) -> float:
        """Σ (r - p)(r' - p') over what Σ u u' would count if the two items always went missing together."""
        if not isinstance(other, ImputedItem):
            return 0.0
        both = self.eligible & other.eligible
        (r, p), (s, q) = (
            (item.sample.donors[both[item.eligible]], item.probability[both[item.eligible]])
            for item in (self, other)
        )
        sampled = self.sample.sampled[both[self.eligible]]
        together = np.sum(r * s * np.sqrt((1 - p) * (1 - q)))
        return float(np.clip(((r - p) * (s - q))[sampled].sum() / together, -1, 1)) if together else 0.0

    def spread(self, domains: Domains, values: np.ndarray) -> sparse.csr_array:
        return domains.spread(self.sample.on_all_rows(values, 0.0))

    def weighted_sums(self, values: sparse.csr_array) -> np.ndarray:
        return values.T @ self.sample.on_all_rows(self.sample.weight, 0.0)

    def totals(self, domains: Domains) -> Totals:
        raise NotImplementedError

    def _indicator_totals(self, domains: Domains, points: np.ndarray, compare: np.ufunc) -> Totals:
        """Totals of compare(y, t), for `points` t of shape (domains, q)."""
        raise NotImplementedError

    def _donor_counts(self, weight: np.ndarray) -> np.ndarray:
        """How much of the rows' `weight` each donor's value stands for."""
        raise NotImplementedError

    def _indicators(
        self, domains: Domains, points: np.ndarray, compare: np.ufunc, law: Any, support: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's indicators at its domain's points: as observed, and as `law` on `support` expects."""
        own = points[domains.codes[self.eligible]]
        expected = np.zeros(own.shape)
        for point in np.unique(points[~np.isnan(points)]):
            rows, places = np.nonzero(own == point)
            expected[rows, places] = (law @ compare(support, point).astype(float))[rows]
        return compare(self.sample.y[:, None], own).astype(float), expected
