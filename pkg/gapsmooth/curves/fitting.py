"""Fit one learner to every completed sample."""

from sklearn.base import clone

from gapsmooth.curves.fits import Fits
from gapsmooth.curves.model_fits import ModelFits
from gapsmooth.curves.sample import Completions
from gapsmooth.curves.tuning import trial_count, tuning_for
from gapsmooth.curves.weight_fits import WeightFits
from gapsmooth.errors import DataError
from gapsmooth.models.families import Family
from gapsmooth.multiple.chains import threads_for
from gapsmooth.runtime.threads import serial_blas, thread_map
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Learner, Smoother


def fit_all(learner: Smoother, completions: Completions, n_jobs: int | None) -> ModelFits | WeightFits:
    """As a model with the outcome's link, if the learner is one; otherwise by its weights."""
    family, learner = completions.sample.response.family, clone(learner)
    threads = min(threads_for(completions.sample.features.values.size, n_jobs), completions.m)
    if "n_jobs" in learner.get_params(deep=False):
        learner.set_params(n_jobs=1 if threads > 1 else n_jobs)
    if learner.has_model and not (family.is_linear and learner.has_unbiased_weights):
        return _model_fits(learner, completions, family, threads)

    def fit_copies(learner: Learner, most: int = trial_count(completions)) -> list[Learner]:
        numbers = range(min(most, trial_count(completions)))
        return list(thread_map(lambda k: completions[k].fitted(learner), numbers, threads, "Tuning"))

    with serial_blas():
        tuned = learner.tuned_on(fit_copies)
    return WeightFits.of(
        completions, tuned, threads, lambda: _model_fits(Additive(n_jobs=1), completions, Family(), threads)
    )


def complete_df(fits: Fits) -> float:
    first = fits.completions[0]
    df = fits.df if first.design is None else first.design_df
    if not df > 0:
        raise DataError(
            "The design has no degrees of freedom, so a curve has no variance. Check its clusters."
        )
    return df


def _model_fits(learner: Smoother, completions: Completions, family: Family, threads: int) -> ModelFits:
    with serial_blas():
        return ModelFits.of(completions, tuning_for(learner, completions, family), threads)
