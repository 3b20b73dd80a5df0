"""The default estimator: imputation targeted so that it is doubly robust."""

from typing import Any

import numpy as np

from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Totals
from gapsmooth.survey.bounds import within_bounds
from gapsmooth.survey.item import ImputedItem
from gapsmooth.survey.sample import Sample
from gapsmooth.survey.targeting import Targeted, target


class TargetedItem(ImputedItem):
    """With design weight d, response indicator r, response probability p and targeted prediction m*,

        total = Σ d (m* + r (y - m*) / p),
        variance = V(ỹ + r (c - 1) e) + Σ f d² r c (c - 1) e²,

    where ỹ is the completed item, e = (y - m*) / (1 - h) with h the leverage in the targeting regression,
    V is the design variance of a total and f the inclusion probability. Overall and in planned domains the
    total equals Σ d ỹ, and Σ d r g y with g = 1/p calibrated on the targeting columns. d c is the derivative
    of the total in a respondent's y: with the smoother's weights W and the targeting slope b,

        d c = d g + b W' d (1 - r g).

    A distribution function applies the same formula to 1(y <= t), with g for 1/p and c, and a forest's donor
    weights for m*.
    """

    method = "targeted"

    def __init__(self, sample: Sample, learner: Any) -> None:
        # Unweighted, a few huge units taken with certainty would decide the fit for everyone else.
        super().__init__(sample, learner, sample.weight[sample.donors])
        many_levels = self.outcomes.shape[1] > 1
        if many_levels:
            floored = np.maximum(self.predicted, 1e-9)
            self.predicted = floored / floored.sum(axis=1, keepdims=True)
        else:
            self.predicted = np.clip(self.predicted, *sample.bounds)
        if (sample.missing & sample.sampled).any():
            self.targeted = target(sample, self.outcomes, self.predicted, self.probability)
        else:
            self.targeted = Targeted(
                self.predicted, np.ones(len(self.outcomes)), np.zeros(len(self.outcomes))
            )
        self.factor, fitted = self.targeted.factor, self.targeted.fitted
        self.influence = self.factor
        if self.weights is not None:
            # y also reaches the total through m, unless the donors' weights already balance the smoother's.
            imbalance = sample.weight.copy()
            imbalance[sample.donors] *= 1 - self.factor
            lent = self.weights.T @ imbalance / sample.weight[sample.donors]
            self.influence, self.weights = self.factor + self.targeted.slope * lent, None
        imputed = (
            fitted[sample.missing]
            if many_levels
            else within_bounds(sample, fitted[sample.missing, 0])[:, None]
        )
        self.filled = self.with_imputed(self.outcomes_of(sample.y), imputed)

    def totals(self, domains: Domains) -> Totals:
        residuals = self.outcomes - self.targeted.fitted[self.sample.donors]
        return self._totals(domains, self.with_shift(self.filled), residuals, *self._factors(targeted=True))

    def _law(self) -> tuple[Any, np.ndarray]:
        """Each row's distribution of y, and the values it is on."""
        sample = self.sample
        if sample.levels is None:
            return self.donor_weights, sample.y[sample.donors]
        means = self.with_imputed(self.targeted.fitted, self.filled[sample.missing])
        return self.level_probabilities(means), sample.levels

    def _factors(self, targeted: bool) -> tuple[np.ndarray, np.ndarray]:
        """What multiplies a residual, in the estimate and in its variance, by whether it is from m*."""
        if targeted:
            return 1 / self.probability[self.sample.donors], self.influence
        return self.factor, self.factor

    def _indicator_totals(self, domains: Domains, points: np.ndarray, compare: np.ufunc) -> Totals:
        observed, expected = self._indicators(domains, points, compare, *self._law())
        filled = self.with_imputed(observed, expected[self.sample.missing])
        factors = self._factors(targeted=self.sample.levels is not None)
        return self._totals(domains, filled, (observed - expected)[self.sample.donors], *factors)

    def _donor_counts(self, weight: np.ndarray) -> np.ndarray:
        sample, (law, support) = self.sample, self._law()
        own = weight[sample.donors] * self._factors(targeted=sample.levels is not None)[0]
        borrowed = weight.copy()
        borrowed[sample.donors] -= own
        shares = law.T @ borrowed
        if sample.levels is None:
            return own + shares
        level = np.searchsorted(support, sample.y[sample.donors])
        return own + (shares / np.bincount(level))[level]

    def _totals(
        self,
        domains: Domains,
        filled: np.ndarray,
        residuals: np.ndarray,
        expansion: np.ndarray,
        influence: np.ndarray,
    ) -> Totals:
        donors, factor = self.sample.donors, influence[:, None]
        unshrunk = residuals / (1 - self.targeted.leverage[:, None])
        point, scores, nonresponse = filled.copy(), filled.copy(), np.zeros_like(filled)
        point[donors] += (expansion[:, None] - 1) * residuals
        scores[donors] += (factor - 1) * unshrunk
        nonresponse[donors] = np.sqrt(np.maximum(factor * (factor - 1), 0)) * unshrunk
        return Totals(
            self.weighted_sums(self.spread(domains, point)),
            *(self.spread(domains, values) for values in (scores, nonresponse, filled)),
        )
