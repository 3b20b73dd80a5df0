"""The law of a category given other columns, and that of an amount which is often exactly one value."""

from functools import partial

import numpy as np
from scipy.special import expit

from gapsmooth.data.levels import commonest_levels
from gapsmooth.models.families import as_family
from gapsmooth.models.fitting import Model, fit_model
from gapsmooth.multiple.forest_donors import MOST_LEVELS
from gapsmooth.multiple.sampler.amounts import Amounts
from gapsmooth.multiple.sampler.donors import DonorWeights, Pools
from gapsmooth.multiple.sampler.setting import Setting, evidence
from gapsmooth.multiple.sampler.target import Target
from gapsmooth.multiple.sampler.trend import Expanded, Trend
from gapsmooth.multiple.table import FEWEST_OBSERVED

# The levels after these few share the terms of the last, and are spared a search of their own.
SEARCHED_LEVELS = 2


def modelled_levels(x: np.ndarray) -> np.ndarray:
    """The values that get a model: commonest first, without the last and without the very rare."""
    values, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    common = commonest_levels(codes)[: len(values) - 1]
    return values[common[(counts[common] >= FEWEST_OBSERVED) | (common == common[:1])]]


def level_models(setting: Setting, rows: np.ndarray, x: np.ndarray, levels: np.ndarray) -> list[Model]:
    """Logistic models of the first level, then of the next among the other rows, and so on."""
    models: list[Model] = []
    for level in levels:
        outcome = setting.outcome(rows, 1.0 * (x == level))
        if len(models) < SEARCHED_LEVELS:
            models.append(setting.select(rows, outcome, as_family("binomial"))[0])
        else:
            basis = models[-1].basis
            models.append(
                fit_model(
                    basis,
                    basis.matrix(setting.values[rows]),
                    outcome,
                    models[-1].family,
                    steps=setting.effort.steps,
                )
            )
        rows, x = rows[x != level], x[x != level]
    return models


class Choices:
    """A row takes the first of the `levels` whose logistic model says yes.

    If none does, it takes one of the other values in proportion to their counts. With trees, a model says
    yes if a donor's rank under its own model is below the row's chance: a like donor gives its own level.
    """

    def __init__(self, setting: Setting, target: Target, levels: np.ndarray | None = None) -> None:
        self._target = target
        rows, x = target.seen(setting.values)
        self.levels = modelled_levels(x) if levels is None else levels
        self.trends = [
            Trend(model, setting.clusters) for model in level_models(setting, rows, x, self.levels)
        ]
        self.pools = Pools(setting.features.columns, list(setting.shapes.shapes), target.observed)

    def gain(self, own: Setting, plain: Setting) -> float:
        (rows, x), total = self._target.seen(own.values), 0.0
        for level, trend, simple in zip(
            self.levels, self.trends, level_models(plain, rows, x, self.levels), strict=True
        ):
            outcome = own.outcome(rows, 1.0 * (x == level))
            total += evidence(trend.model, trend.model.basis.matrix(own.values[rows]), outcome)
            total -= evidence(simple, simple.basis.matrix(plain.values[rows]), outcome)
            rows, x = rows[x != level], x[x != level]
        return total

    def left_to_trees(self, values: np.ndarray, rng: np.random.Generator) -> float:
        self.update(values, rng)
        rows, x = self._target.seen(values)
        return self.pools.explained(values, rows, self.trends[0].fitted, self._surprises(rows, x), rng)

    def prepare(
        self, values: np.ndarray, weights: DonorWeights | None, rng: np.random.Generator, final: bool
    ) -> None:
        self.pools.weigh(weights)
        if not final:
            return
        rows, x = left, rest = self._target.seen(values)
        for level, trend in zip(self.levels, self.trends, strict=True):
            trend.loosen(values[left], trend.outcome(left, 1.0 * (rest == level)))
            left, rest = left[rest != level], rest[rest != level]
        if self.trends:
            self.update(values, rng)
            for trend in self.trends:
                trend.confine(values, rows, keeps_curves=False)
            self.pools.tune(values, rows, self.trends[0].fitted, self._surprises(rows, x), rng)

    def update(self, values: np.ndarray, rng: np.random.Generator, kept: bool = True) -> None:
        rows, x = left, rest = self._target.seen(values)
        matrices: dict[int, Expanded] = {}
        self._shifts = np.zeros(len(self.levels))
        for place, (level, trend) in enumerate(zip(self.levels, self.trends, strict=True)):
            if (key := id(trend.model.basis)) not in matrices:
                matrices[key] = trend.expand(values, self._target.needed)
            chosen = rest == level
            trend.redraw(matrices[key], left, trend.outcome(left, 1.0 * chosen), rng)
            if not self.pools.leaf:
                self._shifts[place] = _shift(trend.fitted[left], chosen, self.pools.weight[left], rng)
            left, rest = left[~chosen], rest[~chosen]
        self._others = rest if len(rest) else x
        self._masses = np.cumsum(rng.standard_exponential(len(self._others)))
        if self.pools.leaf:
            self._donors = x, [expit(trend.fitted[rows]) for trend in self.trends]
            self.pools.update(
                values, rows, self.trends[0].fitted, partial(self._surprises, rows, x), rng, kept
            )

    def refresh(self, values: np.ndarray, rows: np.ndarray) -> None:
        for trend in self.trends:
            trend.refresh(values, rows)

    def propose(
        self, values: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        shape, log_odds = (len(rows), count), [t.at(values, rows) for t in self.trends]
        drawn = self._others[self._masses.searchsorted(rng.random(shape) * self._masses[-1])]
        ranks = rng.random((len(self.levels), *shape))
        if self.pools.leaf:
            donors = self.pools.pick(values, rows, log_odds[0], count, rng)[0]
            theirs, reached = self._donors[0][donors], np.ones(shape, dtype=bool)
            for level, chances, rank in zip(self.levels, self._donors[1], ranks, strict=True):
                chance = chances[donors]
                rank[reached] = np.where(theirs == level, rank * chance, chance + rank * (1 - chance))[
                    reached
                ]
                reached &= theirs != level
            drawn = np.where(reached, theirs, drawn)
        for place in reversed(range(len(self.levels))):
            chance = expit(log_odds[place] + self._shifts[place])
            drawn = np.where(ranks[place] < chance[:, None], self.levels[place], drawn)
        return drawn

    def between(self, rows: np.ndarray, low: np.ndarray, high: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        values = self._target.support.values
        return values[np.minimum(values.searchsorted(low), len(values) - 1)]

    def _surprises(self, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        """For the commonest levels: whether each row has it, less its chance."""
        left, columns = np.ones(len(rows)), []
        for level, trend in zip(self.levels[:MOST_LEVELS], self.trends, strict=False):
            chance = expit(trend.fitted[rows])
            columns.append((x == level) - left * chance)
            left = left * (1 - chance)
        return np.column_stack(columns)


class Hurdle:
    """First whether x is the one value at which it piles up, as incomes do at 0. If not, then how much."""

    def __init__(self, setting: Setting, target: Target, spike: float) -> None:
        self.spike = spike
        self.choices, self.amounts = (
            Choices(setting, target, np.array([spike])),
            Amounts(setting, target, spike),
        )

    def gain(self, own: Setting, plain: Setting) -> float:
        return self.choices.gain(own, plain) + self.amounts.gain(own, plain)

    def left_to_trees(self, values: np.ndarray, rng: np.random.Generator) -> float:
        return max(self.choices.left_to_trees(values, rng), self.amounts.left_to_trees(values, rng))

    def prepare(
        self, values: np.ndarray, weights: DonorWeights | None, rng: np.random.Generator, final: bool
    ) -> None:
        self.choices.prepare(values, weights, rng, final)
        self.amounts.prepare(values, weights, rng, final)

    def update(self, values: np.ndarray, rng: np.random.Generator, kept: bool = True) -> None:
        self.choices.update(values, rng, kept)
        self.amounts.update(values, rng, kept)

    def refresh(self, values: np.ndarray, rows: np.ndarray) -> None:
        self.choices.refresh(values, rows)
        self.amounts.refresh(values, rows)

    def propose(
        self, values: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        at_spike = self.choices.propose(values, rows, count, rng) == self.spike
        return np.where(at_spike, self.spike, self.amounts.propose(values, rows, count, rng))

    def between(self, rows: np.ndarray, low: np.ndarray, high: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return self.amounts.between(rows, low, high, uniform)


def _shift(log_odds: np.ndarray, chosen: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> float:
    """The step in log odds towards the share among rows that are weighted to stand for the gaps."""
    if len(weight) == 0 or weight.min() == weight.max():
        return 0.0
    chance, weight = expit(log_odds), weight * (weight.sum() / (weight @ weight))
    # Where few rows of the level are expected, their absence says little, and the model prevails.
    information = weight @ (chance * (1 - chance)) + FEWEST_OBSERVED
    return float((weight * rng.standard_exponential(len(weight))) @ (chosen - chance) / information)
