"""What each smoother needs for its intervals to cover. Only this and `tuning` ask which one is held.

A smoother tuned to predict well has a bias as large as its standard error, so W y ± t se misses too often.
"""

from collections.abc import Callable, Hashable
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.base import clone

from gapsmooth.curves.fits import AdditiveFit, Fit, WeightedFit
from gapsmooth.curves.sample import Sample
from gapsmooth.data.features import Features
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.kernel.estimator import Kernel
from gapsmooth.smoothers.linear import Linear

# Gives an unfitted additive model, tuned on first use.
Pilot = Callable[[], Any]


@singledispatch
def with_intervals(fitted: Smoother, sample: Sample, pilot: Pilot) -> Fit:
    """The fit to report for a smoother fitted to `sample`.

    By default it is the smoother's own curve, and its squared bias is counted in its variance. The bias is
    what its weights do to an additive curve fitted to the same data. For a forest, whose weights depend on
    y, that also holds most of the noise from the placing of splits, which W diag(e²) W' misses.
    """
    smooth = AdditiveFit(sample.fitted(pilot()), sample)
    return WeightedFit(sample, fitted.weights, _residuals(fitted, sample), smooth.df, smooth)


@with_intervals.register
def _(fitted: Additive, sample: Sample, pilot: Pilot) -> Fit:
    return AdditiveFit(fitted, sample)


@with_intervals.register
def _(fitted: Linear, sample: Sample, pilot: Pilot) -> Fit:
    residuals = _residuals(fitted, sample)
    return WeightedFit(sample, fitted.weights, residuals, max(len(sample.y) - len(fitted.coef_) - 1, 1))


@with_intervals.register
def _(fitted: Kernel, sample: Sample, pilot: Pilot) -> Fit:
    """A local quadratic at a bandwidth tuned for a lower degree has little bias left."""
    if fitted.degree == 2:
        return with_intervals.dispatch(Smoother)(fitted, sample, pilot)
    quadratic = sample.fitted(less_biased(fitted))
    return WeightedFit(sample, quadratic.weights, _residuals(fitted, sample), len(sample.y) - 1)


@singledispatch
def less_biased(fitted: Smoother) -> Smoother:
    """An unfitted smoother with the same tuning whose curve is the one to report."""
    return fitted


@less_biased.register
def _(fitted: Kernel) -> Smoother:
    return frozen(fitted, 1.0).set_params(degree=2)


@singledispatch
def frozen(fitted: Smoother, copies: float) -> Smoother:
    """An unfitted smoother with this one's tuning, for data in which `copies` rows stand for each row."""
    raise NotImplementedError


@frozen.register
def _(fitted: Additive, copies: float) -> Smoother:
    return Additive(basis=fitted.basis_, smoothing=copies * fitted.fit_.smoothing, n_jobs=fitted.n_jobs)


@frozen.register
def _(fitted: Kernel, copies: float) -> Smoother:
    return clone(fitted).set_params(bandwidth=fitted.bandwidth_, start=None)


@frozen.register
def _(fitted: Linear, copies: float) -> Smoother:
    return Linear()


@singledispatch
def required_pairs(learner: Smoother, features: Features) -> list[tuple[Hashable, ...]]:
    """The interactions that the user put in the analysis, which the imputer must hold too."""
    return []


@required_pairs.register
def _(learner: Additive, features: Features) -> list[tuple[Hashable, ...]]:
    return learner.stated_interactions(features)


def can_freeze(learner: Smoother) -> bool:
    return frozen.dispatch(type(learner)) is not frozen.dispatch(Smoother)


def _residuals(fitted: Smoother, sample: Sample) -> np.ndarray:
    centred = sample.y - sample.y[0]
    return centred - fitted.held_out_weights() @ centred
