"""One choice of terms and smoothing for all the completed samples.

That is as accurate as tuning each, much faster, and keeps tuning noise out of the between variance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gapsmooth.curves.clusters import cluster_influence, term_effects, varies_within, with_intercepts
from gapsmooth.curves.freedom import Units
from gapsmooth.curves.sample import Completions, CurveRows
from gapsmooth.data.features import Features
from gapsmooth.models.building import Shapes
from gapsmooth.models.families import Family
from gapsmooth.models.fitting import Model, fit_model
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.selection import Plan, select_model, tuned_model
from gapsmooth.smoothers.base import Smoother

# Five samples average away four fifths of the imputer's noise. A large table has little to begin with.
MOST_TRIALS = 5
TRIAL_ROWS = 50_000


class Refit(NamedTuple):
    """The tuned model on one completed sample."""

    sample: CurveRows
    model: Model
    matrix: BasisMatrix
    outcome: Outcome
    noise: np.ndarray | None

    def influence(self) -> np.ndarray:
        if (clusters := self.sample.clusters) is None:
            return self.model.influence(self.matrix, self.outcome)
        return cluster_influence(self.model, self.matrix, self.outcome, clusters)

    def covariance(self) -> np.ndarray:
        """The sampling covariance of the coefficients."""
        if self.sample.design is None:
            return self.model.sandwich(self.matrix, self.outcome)
        return self.sample.covariance(self.influence())

    def units(self) -> Units | None:
        """None for clusters, whose degrees of freedom are the design's, and for a variance that is known."""
        is_known = (
            self.sample.design is None and self.model.family.name == "binomial" and self.outcome.is_whole
        )
        if is_known or self.sample.clusters is not None:
            return None
        return Units.of(self.model, self.matrix, self.outcome)

    def bias_covariance(self) -> np.ndarray:
        return self.model.bias_covariance(self.noise)


@dataclass(frozen=True)
class Tuning:
    """The terms of `model`, and the `smoothing` to give them in each completed sample.

    Under clustering, `noise` takes the place of the model's scale, with a value for each coefficient.
    """

    learner: Smoother
    model: Model
    smoothing: np.ndarray
    design_effect: float
    noise: np.ndarray | None = None

    def refit(self, sample: CurveRows) -> Refit:
        basis, outcome = self.model.basis, sample.outcome(self.design_effect)
        matrix = basis.matrix(Features.like(basis.columns, sample.features).values)
        model = fit_model(basis, matrix, outcome, self.model.family, self.smoothing, self.model, exact=True)
        if (reweighted := self.learner.reweighted(model, matrix, outcome)) is not outcome:
            model = model.refit(matrix, reweighted)
        return Refit(sample, model, matrix, reweighted, self.noise)


def trial_count(completions: Completions) -> int:
    return min(MOST_TRIALS, completions.m, 1 + TRIAL_ROWS // len(completions.sample))


def tuning_for(learner: Smoother, completions: Completions, family: Family) -> Tuning:
    """The learner's model of a few completed samples together, whose rows count for one sample's."""
    return _tuning(learner, completions, family, partial(learner.model_for, copies=trial_count(completions)))


def with_free_pair(tuning: Tuning, completions: Completions, pair: tuple[int, int]) -> Tuning:
    """The same model, in which the effect of each of two columns may differ freely with the other.

    A search drops a small interaction, and REML shrinks one, so either would report a difference between
    subgroups as surer and smaller than it is. Here the product of the two lines has a prior worth one row,
    and any curved part of the interaction is smoothed as usual.
    """
    copies, basis = trial_count(completions), tuning.model.basis
    stack = completions.stacked(copies)
    shapes = Shapes(Features.like(basis.columns, stack.features))
    if not set(pair) <= shapes.shapes.keys():
        return tuning
    surface, product = shapes.interaction(*pair), shapes.interaction(*pair, size=1)

    def with_surface(features: Features, outcome: Outcome, family: Family) -> Model:
        plan = Plan(search=False, adapt=False, cautious=True)
        return tuned_model(basis.extended([surface]), shapes.features.values, outcome, family, plan, None, 1)[
            0
        ]

    if tuning.learner.tunes_itself and surface.size > product.size and pair not in basis.interactions:
        tuning = _tuning(tuning.learner, completions, tuning.model.family, with_surface)
    model, noise = tuning.model, tuning.noise
    wider = model.basis.extended([replace(product, penalties={"free": np.ones(product.size)})])
    smoothing = np.append(tuning.smoothing, model.fit.equations.gram[0, 0] / len(stack))
    outcome = stack.outcome(copies * tuning.design_effect)
    model = fit_model(wider, wider.matrix(shapes.features.values), outcome, model.family, smoothing * copies)
    noise = None if noise is None else np.append(noise, np.full(product.size, noise[0]))
    return replace(tuning, model=model, smoothing=smoothing, noise=noise)


def _tuning(
    learner: Smoother,
    completions: Completions,
    family: Family,
    tune: Callable[[Features, Outcome, Family], Model],
) -> Tuning:
    """Under clustering, terms and their prior variances are chosen with a random intercept for each cluster.

    Otherwise a covariate that whole clusters share would be given a curve through their noise. The fit itself
    has no intercepts, so that it estimates the population's regression, whatever the clusters.
    """
    copies, first = trial_count(completions), completions[0]
    stack = completions.stacked(copies)
    features, clusters = stack.features.without_unused_levels(), stack.clusters
    if clusters is not None and not (learner.tunes_itself and varies_within(stack.y, clusters)):
        clusters = None
    rough = None if first.design is None else _rough_model(first, family)
    effect = 1.0 if rough is None else _design_effect(rough, first, clusters is not None)
    outcome = stack.outcome(copies * effect)
    if rough is None or clusters is None:
        model = tune(features, outcome, family)
        return Tuning(learner, model, model.smoothing / copies, len(first) / model.fit.equations.count)
    eta = rough.predictor(Features.like(rough.basis.columns, features).values)
    grouped, grouped_family = with_intercepts(outcome, family, clusters, eta)
    mixed = tune(features, grouped, grouped_family)
    matrix = mixed.basis.matrix(Features.like(mixed.basis.columns, features).values)
    smoothing = mixed.smoothing * term_effects(mixed, matrix, grouped)
    model = fit_model(mixed.basis, matrix, outcome, family, smoothing)
    growth = np.divide(
        model.fit.precision, mixed.fit.precision, np.ones(model.basis.size), where=mixed.fit.precision > 0
    )
    return Tuning(learner, model, smoothing / copies, effect, mixed.scale / copies * growth)


def _rough_model(sample: CurveRows, family: Family) -> Model:
    return select_model(sample.features, sample.outcome(), family, Plan(search=False, adapt=False))


def _design_effect(rough: Model, sample: CurveRows, clusters_apart: bool) -> float:
    """How much more a rough curve's coefficients vary than the model supposes of independent rows.

    With `clusters_apart`, the effect of any clusters is left to be counted term by term.
    """
    # The first whitened coefficient is the level of the curve, which no smoothing touches.
    matrix, root = rough.basis.matrix(sample.features.values), rough.fit.root
    supposed = rough.scale * np.sum(root[:, 1:] * (rough.fit.equations.gram @ root[:, 1:]))
    if not supposed > 0:
        return 1.0
    whitened = rough.influence(matrix, sample.outcome()) @ np.linalg.inv(root).T[:, 1:]
    spread = np.square(whitened).sum() if clusters_apart else sample.covariance(whitened).trace()
    return max(float(spread / supposed), 1.0)
