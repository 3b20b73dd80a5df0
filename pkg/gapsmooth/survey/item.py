"""An imputed item as the estimands see it, pooled over the draws of its predictors' gaps."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from gapsmooth.data.columns import Column
from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Item, Totals
from gapsmooth.estimands.quantiles import made_monotone
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.weights import Weights
from gapsmooth.survey.donors import DonorForest
from gapsmooth.survey.estimator import Compare, Estimator
from gapsmooth.survey.learning import Fitted, learner_name
from gapsmooth.survey.regressors import rank_scores
from gapsmooth.survey.response import response_probabilities
from gapsmooth.survey.sample import Sample


class ImputedItem:
    """An item with its models fitted. It meets `estimands.items.Item`.

    Attributes
    ----------
    estimators
        One for each draw of the predictors' gaps. `filled` and `factor` are their means.
    scores
        For each draw, the predictions that the models of response and of donors may use.
    learner, learner_name
        The unfitted learner, and the fitted one in words.
    """

    method: str
    estimators: list[Estimator]
    scores: list[np.ndarray]
    shift: np.ndarray | None = None

    def __init__(self, sample: Sample, learner: BaseEstimator) -> None:
        self.sample, self.learner = sample, learner
        self._model: Fitted | None = self._fit()
        self.learner_name = learner_name(self._model, sample)

    def _fit(self) -> Fitted:
        """Set `scores` and `estimators`."""
        raise NotImplementedError

    def release_learner(self) -> None:
        """Free the fitted learner, which no estimate needs and which is most of an item's memory."""
        self._model = None

    def fitted_learner(self) -> Fitted:
        with serial_blas():
            self._model = self._fit() if self._model is None else self._model
        return self._model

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

    @property
    def amount(self) -> bool:
        return self.sample.is_amount and self.sample.has_gaps

    @cached_property
    def observed(self) -> np.ndarray:
        return self.sample.on_all_rows(self.sample.y, np.nan)

    @cached_property
    def imputed(self) -> np.ndarray:
        return self.sample.on_all_rows(self.sample.missing, False)

    @cached_property
    def filled(self) -> np.ndarray:
        return np.mean([estimator.filled for estimator in self.estimators], axis=0)

    @cached_property
    def factor(self) -> np.ndarray:
        return np.mean([estimator.factor for estimator in self.estimators], axis=0)

    @property
    def is_linear(self) -> bool:
        """Whether the total is Σ d `factor` y. A bound may move it from there, or an amount's tempering."""
        sample = self.sample
        held = (
            np.isin(estimator.filled[sample.missing], sample.bounds).any() for estimator in self.estimators
        )
        return sample.has_many_levels or not (self.amount or any(held))

    @property
    def predicted(self) -> np.ndarray:
        return self.estimators[0].predicted

    @cached_property
    def probabilities(self) -> list[np.ndarray]:
        return response_probabilities(self.sample, self.scores)

    @property
    def probability(self) -> np.ndarray:
        """The estimated probability of responding; 1 for rows of zero weight."""
        return self.probabilities[0]

    @cached_property
    def donor_weights(self) -> list[Weights]:
        """For each draw, eligible rows by donors: the distribution of y given the predictors."""
        # Ranks, so that a few extreme values do not decide every split.
        forest = DonorForest(self.sample, self.scores[0], rank_scores(self.sample.answers))
        versions = zip(self.sample.versions(), self.scores, strict=True)
        return [forest.weights(features, scores, self.sample.folds) for features, scores in versions]

    def shifted(self, shift: float) -> Self:
        """The item with every imputed mean moved by `shift`, as far as its bounds allow. Affects `totals`."""
        item, current = copy.copy(self), self.filled
        item.shift = (np.clip(current + shift, *self.sample.bounds) - current) * self.sample.missing[:, None]
        return item

    def totals(self, domains: Domains) -> Totals:
        shift = 0.0 if self.shift is None else self.shift
        return self._pooled(lambda estimator: estimator.totals(domains, shift))

    def level_totals(self, domains: Domains, levels: np.ndarray) -> Totals:
        return self._compared(domains, np.tile(levels, (domains.count, 1)), np.equal)

    def cumulative_totals(self, domains: Domains, thresholds: np.ndarray) -> Totals:
        return self._compared(domains, thresholds, np.less_equal)

    def function_totals(self, domains: Domains, function: Callable[[np.ndarray, int], np.ndarray]) -> Totals:
        numbers = np.arange(domains.count, dtype=float)[:, None]
        return self._compared(domains, numbers, lambda y, number: function(y, int(number)))

    def distribution(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = np.zeros(len(self.eligible), dtype=bool)
        inside[rows] = True
        weight = self.sample.weight * inside[self.eligible]
        values, position = np.unique(self.sample.answers, return_inverse=True)
        by_donor = np.mean([estimator.donor_counts(weight) for estimator in self.estimators], axis=0)
        counts = np.bincount(position, by_donor)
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

    def _compared(self, domains: Domains, points: np.ndarray, compare: Compare) -> Totals:
        return self._pooled(lambda estimator: estimator.compared_totals(domains, points, compare))

    def _pooled(self, totals_of: Callable[[Estimator], Totals]) -> Totals:
        """Rubin's rules, with the first draw's scores standing for the variance within draws."""
        first, m = totals_of(self.estimators[0]), len(self.estimators)
        if m == 1:
            return first
        found, completed = [first.estimate], first.naive
        for other in map(totals_of, self.estimators[1:]):
            found.append(other.estimate)
            completed = None if completed is None else completed + other.naive
        estimates = np.array(found)
        between = (estimates - estimates.mean(axis=0)) * np.sqrt((1 + 1 / m) / (m - 1))
        naive = None if completed is None else completed / m
        return replace(first, estimate=estimates.mean(axis=0), between=between, naive=naive)
