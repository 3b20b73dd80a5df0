"""The default estimator: imputation targeted so that it is doubly robust."""

import numpy as np

from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Totals
from gapsmooth.smoothers.weights import Weights
from gapsmooth.survey.amounts import allowing_for_unseen_tail, correction_variance, tempered
from gapsmooth.survey.bounds import within_bounds
from gapsmooth.survey.estimator import Compare, Estimator, level_probabilities
from gapsmooth.survey.item import ImputedItem
from gapsmooth.survey.learning import Fitted, Lend, learn
from gapsmooth.survey.levels import learn_levels
from gapsmooth.survey.targeting import Targeted, target


class TargetedItem(ImputedItem):
    """The learner and the response model are fitted once, to the first draw of the predictors' gaps."""

    method = "targeted"
    # For an amount whose learner is a smoother. The first draw sets it for the others.
    correction_variance = 0.0

    def _fit(self) -> Fitted:
        sample, learner = self.sample, self.learner
        learned = (
            learn(learner, sample, sample.answers) if sample.levels is None else learn_levels(learner, sample)
        )
        self.scores = learned.predicted
        if not sample.has_many_levels:
            self.scores = [np.clip(predicted, *sample.bounds) for predicted in self.scores]
        self.estimators = [
            TargetedEstimator(self, draw, None if draw else learned.lend) for draw in range(len(self.scores))
        ]
        return learned.model


class TargetedEstimator(Estimator):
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

    def __init__(self, item: TargetedItem, draw: int, lend: Lend | None) -> None:
        self._item, self._draw = item, draw
        sample = self.sample = item.sample
        self.predicted, self.probability = item.scores[draw], item.probabilities[draw]
        donors, outcomes = sample.donors, sample.outcomes_of(sample.y)
        self.targeted = Targeted(self.predicted, np.ones(donors.sum()), np.zeros(donors.sum()))
        if sample.has_gaps:
            # A respondent who was sure to respond still has a say where no other has.
            self.targeted = target(sample, self.predicted, np.maximum(1 / self.probability[donors] - 1, 1e-6))
        self.influence = self.factor = self.targeted.factor
        if lend is not None and sample.has_gaps:
            # y also reaches the total through m, unless the donors' weights already balance the smoother's.
            imbalance = sample.weight.copy()
            imbalance[donors] *= 1 - self.factor
            lent = lend(imbalance, sample.answers - self.targeted.fitted[donors, 0])
            self.influence = self.factor + self.targeted.slope * lent / sample.weight[donors]
        imputed = self.targeted.fitted[sample.missing]
        if item.amount:
            if lend is not None:
                item.correction_variance = correction_variance(sample, self.targeted, self.influence, lend)
            imputed = tempered(sample, self.predicted, self.targeted.fitted, item.correction_variance)
            self.influence = allowing_for_unseen_tail(sample, self.targeted, self.influence)
        if not sample.has_many_levels:
            imputed = within_bounds(sample, imputed[:, 0])[:, None]
        self.filled = self.with_imputed(outcomes, imputed)

    def totals(self, domains: Domains, shift: np.ndarray | float) -> Totals:
        residuals = (self.filled - self.targeted.fitted)[self.sample.donors]
        return self._totals(domains, self.filled + shift, residuals, *self._factors(targeted=True))

    def _law(self) -> tuple[Weights | np.ndarray, np.ndarray]:
        """Each row's distribution of y, and the values it is on."""
        sample = self.sample
        if sample.levels is None:
            return self._item.donor_weights[self._draw], sample.answers
        means = self.with_imputed(self.targeted.fitted, self.filled[sample.missing])
        return level_probabilities(sample.levels, means), sample.levels

    def _factors(self, targeted: bool) -> tuple[np.ndarray, np.ndarray]:
        """What multiplies a residual, in the estimate and in its variance, by whether it is from m*."""
        if targeted:
            return 1 / self.probability[self.sample.donors], self.influence
        return self.targeted.factor, self.targeted.factor

    def compared_totals(self, domains: Domains, points: np.ndarray, compare: Compare) -> Totals:
        observed, expected = self.compared(domains, points, compare, *self._law())
        filled = self.with_imputed(observed, expected[self.sample.missing])
        factors = self._factors(targeted=self.sample.levels is not None)
        return self._totals(domains, filled, (observed - expected)[self.sample.donors], *factors)

    def donor_counts(self, weight: np.ndarray) -> np.ndarray:
        sample, (law, support) = self.sample, self._law()
        own = weight[sample.donors] * self._factors(targeted=sample.levels is not None)[0]
        borrowed = weight.copy()
        borrowed[sample.donors] -= own
        shares = law.T @ borrowed
        if sample.levels is None:
            return own + shares
        level = np.searchsorted(support, sample.answers)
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
