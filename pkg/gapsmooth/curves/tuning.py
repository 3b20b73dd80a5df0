"""One choice of terms and smoothing for all the completed samples.

That is as accurate as tuning each, much faster, and keeps tuning noise out of the between variance.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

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

    def influence(self) -> np.ndarray:
        return self.model.influence(self.matrix, self.outcome)

    def covariance(self) -> np.ndarray:
        """The sampling covariance of the coefficients."""
        if self.sample.design is None:
            return self.model.sandwich(self.matrix, self.outcome)
        return self.sample.covariance(self.influence())


@dataclass(frozen=True)
class Tuning:
    """The terms of `model`, and the `smoothing` to give them in each completed sample."""

    learner: Smoother
    model: Model
    smoothing: np.ndarray
    design_effect: float

    def refit(self, sample: CurveRows) -> Refit:
        basis, outcome = self.model.basis, sample.outcome(self.design_effect)
        matrix = basis.matrix(Features.like(basis.columns, sample.features).values)
        model = fit_model(basis, matrix, outcome, self.model.family, self.smoothing, self.model, exact=True)
        if (reweighted := self.learner.reweighted(model, matrix, outcome)) is not outcome:
            model = model.refit(matrix, reweighted)
        return Refit(sample, model, matrix, reweighted)


def trial_count(completions: Completions) -> int:
    return min(MOST_TRIALS, completions.m, 1 + TRIAL_ROWS // len(completions.sample))


def tuning_for(learner: Smoother, completions: Completions, family: Family) -> Tuning:
    """The learner's model of a few completed samples together, whose rows count for one sample's."""
    copies = trial_count(completions)
    stack = completions.stacked(copies)
    outcome = stack.outcome(copies * design_effect(completions[0], family))
    model = learner.model_for(stack.features.without_unused_levels(), outcome, family, copies)
    return Tuning(learner, model, model.smoothing / copies, len(stack) / copies / model.fit.equations.count)


def design_effect(sample: CurveRows, family: Family) -> float:
    """How much more a rough curve's coefficients vary under the design than with independent rows."""
    if sample.design is None:
        return 1.0
    features, outcome = sample.features.without_unused_levels(), sample.outcome()
    model = select_model(features, outcome, family, Plan(search=False, adapt=False))
    # The first whitened coefficient is the level of the curve, which no smoothing touches.
    matrix, root = model.basis.matrix(features.values), model.fit.root[:, 1:]
    independent = model.scale * np.sum(root * (model.fit.equations.gram @ root))
    if not independent > 0:
        return 1.0
    whitened = model.influence(matrix, outcome) @ np.linalg.inv(model.fit.root).T[:, 1:]
    return max(float(sample.covariance(whitened).trace() / independent), 1.0)


def with_free_pair(tuning: Tuning, completions: Completions, pair: tuple[int, int]) -> Tuning:
    """The same model, in which the effect of each of two columns may differ freely with the other.

    A search drops a small interaction, and REML shrinks one, so either would report a difference between
    subgroups as surer and smaller than it is. Here the product of the two lines has a prior worth one row,
    and any curved part of the interaction is smoothed as usual.
    """
    copies, model = trial_count(completions), tuning.model
    stack = completions.stacked(copies)
    features, outcome = (
        Features.like(model.basis.columns, stack.features),
        stack.outcome(copies * tuning.design_effect),
    )
    shapes, basis, smoothing = Shapes(features), model.basis, tuning.smoothing
    if not set(pair) <= shapes.shapes.keys():
        return tuning
    surface, product = shapes.interaction(*pair), shapes.interaction(*pair, size=1)
    if len(smoothing) and surface.size > product.size and pair not in basis.interactions:
        basis = basis.extended([surface])
        plan = Plan(search=False, adapt=False, cautious=True)
        wider = tuned_model(basis, features.values, outcome, model.family, plan, None, 1)[0]
        smoothing = np.append(smoothing, wider.smoothing[len(smoothing) :] / copies)
    basis = basis.extended([replace(product, penalties={"free": np.ones(product.size)})])
    smoothing = np.append(smoothing, model.fit.equations.gram[0, 0] / len(stack))
    wider = fit_model(basis, basis.matrix(features.values), outcome, model.family, smoothing * copies)
    return replace(tuning, model=wider, smoothing=smoothing)
