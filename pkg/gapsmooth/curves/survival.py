"""The chance of surviving to a time, from a proportional hazards curve."""

import numpy as np

from gapsmooth.curves.fits import Fits, Values
from gapsmooth.curves.scales import WIDEST_LOG, Scale
from gapsmooth.curves.tuning import Refit
from gapsmooth.data.features import Features
from gapsmooth.errors import DataError
from gapsmooth.models.cox import RiskSets
from gapsmooth.runtime.threads import serial_blas


def log_cumulative_hazards(fits: Fits, queries: Features, times: np.ndarray) -> Values:
    """log Λ₀(t) + η(x) for each query at each time, with the error of the baseline Λ₀ counted."""
    sample, tuning, m = fits.completions.sample, fits.tuning, fits.completions.m
    if tuning is None or fits.family.name != "cox":
        raise DataError("survival() needs a curve whose outcome is a Survival(time, event).")
    time, event = sample.usable().outcomes.T
    first, last = time[event == 1].min(), time.max()
    if len(times) == 0 or not ((times >= first) & (times <= last)).all():
        raise DataError(f"Give times from the first event, {first:g}, to the end of follow-up, {last:g}.")
    basis = tuning.model.basis
    rows = basis.rows(Features.like(basis.columns, queries).values)
    with serial_blas():
        each = [_one_sample(tuning.refit(completed), rows, times) for completed in fits.completions]
    estimates, variance, allowance = np.array(each).reshape(m, 3, -1).swapaxes(0, 1)
    size = estimates.shape[1]
    return Values(
        estimates, variance.mean(axis=0), allowance.mean(axis=0), np.zeros(size), np.ones(size, bool)
    )


def _one_sample(refit: Refit, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The estimate, its variance and its allowance for bias, each as queries by times."""
    model, outcome = refit.model, refit.outcome
    sets = RiskSets(outcome, model.family.mean(model.fitted(refit.matrix, outcome)))
    reached = np.unique(outcome.y[sets.events > 0])[sets.time - 1, None] <= times
    steps = reached * (sets.weight / sets.total)[:, None]
    baseline = steps.sum(axis=0)
    # A row moves the baseline by its own event, and by its presence in the risk sets of others.
    per_risk = reached / sets.total[:, None]
    ties = np.maximum(np.bincount(sets.time, minlength=sets.size), 1)[:, None]
    own = (outcome.weight * sets.events)[:, None] * (sets.by_time(per_risk) / ties)[sets.last]
    on_baseline = (own - sets.risk[:, None] * sets.accumulated(per_risk)) / baseline
    covariance = refit.sample.covariance(np.hstack([refit.influence(), on_baseline]))
    bias, size = refit.bias_covariance(), model.basis.size
    figures = np.empty((3, len(rows), len(times)))
    for place, mean_row in enumerate((steps / baseline).T @ sets.means(refit.matrix)):
        gradient, last = rows - mean_row, size + place
        figures[0, :, place] = np.log(baseline[place]) + rows @ model.coefficients
        figures[1, :, place] = np.einsum("ij,ij->i", gradient @ covariance[:size, :size], gradient)
        figures[1, :, place] += 2 * gradient @ covariance[:size, last] + covariance[last, last]
        figures[2, :, place] = np.einsum("ij,ij->i", gradient @ bias, gradient)
    return figures


def _survival(log_hazard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hazard = np.exp(np.minimum(log_hazard, WIDEST_LOG))
    return np.exp(-hazard), -hazard * np.exp(-hazard)


SURVIVAL_SCALE = Scale(lambda values: (values, np.ones_like(values)), _survival)
