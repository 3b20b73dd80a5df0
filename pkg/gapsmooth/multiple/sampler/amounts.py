"""The law of a number, or of an ordered category, given other columns."""

from typing import NamedTuple

import numpy as np

from gapsmooth.models.families import Family
from gapsmooth.models.fitting import Model
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.multiple.forest_donors import waves
from gapsmooth.multiple.sampler.donors import DonorWeights, Pools
from gapsmooth.multiple.sampler.scales import (
    Scale,
    Steps,
    censored_scale,
    expected_scores,
    has_logarithm,
    log_likelihood,
    normal_scores,
    truncated_normal,
)
from gapsmooth.multiple.sampler.setting import Setting, evidence
from gapsmooth.multiple.sampler.target import Target
from gapsmooth.multiple.sampler.trend import Trend

# Ties are heavy if one value holds this share of the rows.
HEAVY_TIES = 0.1
# Values that correlate this well with their normal scores have no other scale worth trying.
NEARLY_NORMAL = 0.997
# Those that correlate less than this would mislead a search on their own scale.
ROUGHLY_NORMAL = 0.95


class Scaled(NamedTuple):
    """A model of x on some scale, its basis rows, and its `evidence` as if it were a model of `scores`."""

    scale: Scale
    model: Model
    matrix: BasisMatrix
    scores: np.ndarray
    evidence: float


def best_scale(setting: Setting, rows: np.ndarray, x: np.ndarray, first: Scale | None = None) -> Scaled:
    """The model on the scale that fits best. The comparison uses terms chosen on a scale like `first`."""
    agreement = np.corrcoef(np.sort(x), expected_scores(len(x)))[0, 1]
    options = [Scale.linear(x)]
    if agreement < NEARLY_NORMAL:
        options += [Scale.linear(x, logged=True)] if has_logarithm(x) and np.median(x) < x.mean() else []
        options += [Scale.normal_scores(x)]
    if first is None:
        start = 0 if agreement > ROUGHLY_NORMAL else len(options) - 1
    else:
        start = (
            0 if first.is_linear else min(1, len(options) - 1) if len(first.knots) == 2 else len(options) - 1
        )
    outcomes = [setting.outcome(rows, scale.forward(x)) for scale in options]
    chosen, matrix = setting.select(rows, outcomes[start], Family())
    if len(options) == 1:
        return Scaled(options[0], chosen, matrix, outcomes[0].y, evidence(chosen, matrix, outcomes[0]))
    retune = setting.effort.curves > 0
    models = [chosen if k == start else chosen.refit(matrix, own, retune) for k, own in enumerate(outcomes)]
    # Rounded values would tie, and look more sharply foretold than they are.
    blurred = x + np.diff(np.unique(x)).min() * (np.random.default_rng(0).random(len(x)) - 0.5)
    blurred = np.maximum(blurred, x.min() / 2) if x.min() > 0 else blurred
    fits = [
        log_likelihood(scale, blurred, model.fitted(matrix, outcome)) - model.edf
        for scale, model, outcome in zip(options, models, outcomes, strict=True)
    ]
    # Each knot is a parameter, and the comparison has a noise of about n^(1/4).
    costs = [len(scale.knots) / 2 + len(x) ** 0.25 * (not scale.is_linear) for scale in options]
    best = int(np.argmax(np.subtract(fits, costs)))
    as_scores = evidence(models[-1], matrix, outcomes[-1]) + 2 * (fits[best] - fits[-1])
    return Scaled(options[best], models[best], matrix, outcomes[-1].y, as_scores)


def has_heavy_ties(x: np.ndarray) -> bool:
    return np.unique(x, return_counts=True)[1].max() > max(HEAVY_TIES * len(x), 2)


class Amounts:
    """x = back(trend + a donor's residual), for the rows whose x is not the value `without`.

    If ties are heavy, a row's z is drawn at each sweep from the interval that its value stands for.
    """

    def __init__(self, setting: Setting, target: Target, without: float = np.nan) -> None:
        self._target, self._without = target, without
        rows, x = target.seen(setting.values, without)
        self.scale: Scale | Steps
        if target.limits is not None:
            censored = ~np.isnan(target.limits[rows])
            self.scale = censored_scale(np.where(censored, target.limits[rows], x), censored)
            model, _ = setting.select(rows, setting.outcome(rows, self.scale.forward(x)), Family())
            self._scores, self._evidence = self.scale.forward(x), -np.inf
        elif has_heavy_ties(x) or setting.features.columns[target.position].is_categorical:
            self.scale, self._scores = Steps.of(x), normal_scores(x)
            model, matrix = setting.select(rows, outcome := setting.outcome(rows, self._scores), Family())
            self._evidence = evidence(model, matrix, outcome)
        else:
            self.scale, model, _, self._scores, self._evidence = best_scale(setting, rows, x)
        self.trend = Trend(model, setting.clusters)
        self.pools = Pools(setting.features.columns, list(setting.shapes.shapes), target.observed)

    def gain(self, own: Setting, plain: Setting) -> float:
        """Twice the log Bayes factor of the trend against the model that the `plain` setting gives."""
        rows, _ = self._target.seen(own.values, self._without)
        outcome = plain.outcome(rows, self._scores)
        return self._evidence - evidence(*plain.select(rows, outcome, Family()), outcome)

    def left_to_trees(self, values: np.ndarray, rng: np.random.Generator) -> float:
        """The share of what the trend leaves that trees can explain."""
        self.update(values, rng)
        rows = self._target.seen(values, self._without)[0]
        return self.pools.explained(values, rows, self.trend.fitted, self._waves()[:, :1], rng)

    def prepare(
        self, values: np.ndarray, weights: DonorWeights | None, rng: np.random.Generator, final: bool
    ) -> None:
        self.pools.weigh(weights)
        if not final:
            return
        rows, _ = self._target.seen(values, self._without)
        for _ in range(3 if isinstance(self.scale, Steps) else 1):
            self.update(values, rng)
        outcome = self.trend.outcome(rows, self.trend.fitted[rows] + self._residuals)
        self.trend.loosen(values[rows], outcome)
        self.trend.confine(values, rows, keeps_curves=isinstance(self.scale, Scale))
        self.pools.tune(values, rows, self.trend.fitted, self._waves(), rng)

    def update(self, values: np.ndarray, rng: np.random.Generator, kept: bool = True) -> None:
        (rows, x), trend = self._target.seen(values, self._without), self.trend
        matrix = trend.expand(values, self._target.needed)
        if isinstance(self.scale, Steps):
            trend.evaluate(matrix)
            ends = self.scale.interval(x, x)
            z = truncated_normal(trend.fitted[rows], np.sqrt(trend.scale), *ends, rng.random(len(x)))
        else:
            z = self.scale.forward(x)
        trend.redraw(matrix, rows, trend.outcome(rows, z), rng)
        self._residuals = z - trend.fitted[rows]
        self.pools.update(values, rows, trend.fitted, self._waves, rng, kept)

    def refresh(self, values: np.ndarray, rows: np.ndarray) -> None:
        self.trend.refresh(values, rows)

    def propose(
        self, values: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        trend = self.trend.at(values, rows)
        donors, pools = self.pools.pick(values, rows, trend, count, rng)
        residuals = self._residuals[donors] + self.pools.shortfall(self._residuals, rows, pools)
        if self._target.is_weighed:
            residuals = self._blurred(residuals, pools, rng)
        drawn = self.scale.back(trend[:, None] + residuals)
        return drawn if self._target.limits is not None else np.clip(drawn, *self._target.support.ends)

    def between(self, rows: np.ndarray, low: np.ndarray, high: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """Draws within bounds, where donors may never reach. Here alone the residual is taken as normal."""
        if isinstance(self.scale, Steps):
            ends = self.scale.interval(low, high)
        else:
            ends = self.scale.forward(low), self.scale.forward(high)
        z = truncated_normal(self.trend.fitted[rows], np.sqrt(self.trend.scale), *ends, uniform)
        return self.scale.back(z)

    def _waves(self) -> np.ndarray:
        ranks = np.empty(len(self._residuals))
        ranks[np.argsort(self._residuals)] = (np.arange(len(ranks)) + 0.5) / len(ranks)
        return waves(ranks)

    def _blurred(self, residuals: np.ndarray, pools: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An outcome may call for values between or beyond the donors. Pools keep mean and variance."""
        labels, own = self.pools.labels.ravel(), np.tile(self._residuals, len(self.pools.labels))
        sizes = np.maximum(np.bincount(labels, minlength=pools.max() + 1), 1)
        means = np.bincount(labels, own, len(sizes)) / sizes
        spreads = np.sqrt(np.bincount(labels, (own - means[labels]) ** 2, len(sizes)) / sizes)
        # The squared bandwidth of a kernel density, as a share of the variance.
        share = 1 / (1 + sizes**0.4)
        kept = np.sqrt(1 - share)
        noise = (spreads * np.sqrt(share))[pools] * rng.standard_normal(residuals.shape)
        return residuals * kept[pools] + (means * (1 - kept))[pools] + noise
