"""One tuning of the learner for all completed samples.

That is as accurate as tuning each, much faster, and keeps tuning noise out of the between variance.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache, singledispatch
from itertools import combinations

import numpy as np
from sklearn.base import clone

from gapsmooth.curves.fits import AdditiveFit
from gapsmooth.curves.sample import Completions, Learner, Sample
from gapsmooth.models.basis import Basis
from gapsmooth.models.building import Shapes
from gapsmooth.models.plan import Plan
from gapsmooth.models.reml import halving_smoothing, variance_floors
from gapsmooth.models.screening import linked_triples
from gapsmooth.runtime.threads import thread_map
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.kernel.estimator import Kernel
from gapsmooth.smoothers.pls.estimator import KernelPLS

MOST_TRIALS = 5
TRIAL_ROWS = 50_000
TRIPLES_TRIED = 3
# In twice the restricted log likelihood.
TRIPLE_GAIN = 10.0
# A surface in three columns is shrunk so hard that its bias would outgrow the allowance.
TRIPLE_LOOSENING = 4.0


@dataclass(frozen=True)
class Trials:
    """The few completed samples on which a learner is tuned."""

    completions: Completions
    threads: int

    def fits(self, learner: Learner, most: int = MOST_TRIALS) -> list[Learner]:
        count = min(most, self.completions.m, 1 + TRIAL_ROWS // len(self.completions.sample.y))
        return list(
            thread_map(lambda k: self.completions[k].fitted(learner), range(count), self.threads, "Tuning")
        )


@singledispatch
def tuned_for_all(learner: Smoother, trials: Trials) -> Smoother:
    """The unfitted smoother for every completed sample. By default each sample tunes its own."""
    return learner


@tuned_for_all.register
def _(learner: Additive, trials: Trials) -> Smoother:
    first = trials.completions[0]
    if first.design is not None and learner.design_effect == 1:
        effect = AdditiveFit(first.fitted(learner), first).design_effect
        learner = clone(learner).set_params(design_effect=effect)
    if not learner.chooses_smoothing:
        given = first.fitted(learner)
        return clone(learner).set_params(basis=given.basis_, smoothing=given.fit_.smoothing)
    fits = trials.fits(learner)
    basis = fits[0].basis_
    if learner.chooses_pairs:
        basis = _with_triples(learner, _common_pairs(fits), first)
    learner = clone(learner).set_params(basis=basis)
    if any(fit.basis_.penalty_names != basis.penalty_names for fit in fits):
        fits = trials.fits(learner)
    return learner.set_params(smoothing=_relaxed_smoothing(fits))


@tuned_for_all.register
def _(learner: Kernel, trials: Trials) -> Smoother:
    bandwidth = np.median([fit.bandwidth_ for fit in trials.fits(learner)], axis=0)
    return clone(learner).set_params(bandwidth=bandwidth, start=None)


@tuned_for_all.register
def _(learner: KernelPLS, trials: Trials) -> Smoother:
    (fit,) = trials.fits(learner, 1)
    return clone(learner).set_params(bandwidth=fit.bandwidth_ or "cv", n_components=fit.n_components_ or "cv")


def _relaxed_smoothing(fits: list[Additive]) -> np.ndarray:
    """REML's mean variance for each term of one basis, raised so that less bias is left."""
    basis, first = fits[0].basis_, fits[0]
    sizes = np.array([len(block.columns) for block in basis.blocks for _ in block.penalties], dtype=int)
    variances = np.mean([1 / fit.fit_.smoothing for fit in fits], axis=0)
    if (sizes > 2).any():
        variances[sizes > 1] *= TRIPLE_LOOSENING
    floors = variance_floors(sizes > 1, len(first.y_)) / halving_smoothing(
        first.fit_.equations, basis.penalties
    )
    return 1 / (variances + floors)


def _common_pairs(fits: list[Additive]) -> list[tuple[int, ...]]:
    """The pairs found most often, no more than any one fit has. One find in five is put down to chance."""
    found = [[block.columns for block in fit.basis_.blocks if len(block.columns) == 2] for fit in fits]
    common = Counter(pair for own in found for pair in own).most_common(max(map(len, found)))
    return [pair for pair, count in common if count > len(fits) / MOST_TRIALS]


def _with_triples(learner: Additive, joint: list[tuple[int, ...]], sample: Sample) -> Basis:
    """The basis with these pairs, and with the triples that link two of them and clearly improve the fit."""
    shapes = Shapes(sample.features.without_unused_levels())

    def basis(sets: list[tuple[int, ...]]) -> Basis:
        named = [[sample.features.names[j] for j in own] for own in sets]
        return Plan(None, named, select=learner.select).basis(shapes.features, shapes)

    @cache
    def criterion(*sets: tuple[int, ...]) -> float:
        return sample.fitted(clone(learner).set_params(basis=basis(list(sets)))).fit_.criterion

    for triple in linked_triples(joint)[:TRIPLES_TRIED]:
        wider = [*joint, *combinations(triple, 2), triple]
        if criterion(*wider) < criterion(*joint) - TRIPLE_GAIN:
            joint = wider
    return basis(joint)
