"""Weights that make the observed rows stand for the gaps, so that a mean survives a wrong trend."""

import numpy as np

from gapsmooth.models.families import Family, as_family
from gapsmooth.models.outcome import Outcome
from gapsmooth.multiple.sampler.donors import DonorWeights
from gapsmooth.multiple.sampler.setting import CLEAR_EVIDENCE, Effort, Setting, evidence_of_terms
from gapsmooth.multiple.table import Variable

# Weights are flattened until they are worth this many donors, or three quarters of them. The bootstrap of a
# mean that rests on fewer understates its variance.
LEAST_WORTH = 100


def donor_weights(
    setting: Setting, variable: Variable, design_weights: np.ndarray | None
) -> DonorWeights | None:
    """Each observed row's odds of being a gap, times its design weight; None if all are equal."""
    setting, rows = setting.at(Effort(curves=3)), np.union1d(variable.observed, variable.holes)
    outcome = Outcome(1.0 * np.isin(rows, variable.holes), np.ones(len(rows)))
    log_weights = np.zeros(len(variable.observed))
    # Least squares is the quicker way to see that gaps fall at random.
    if evidence_of_terms(setting.select(rows, outcome, Family())[0]) > CLEAR_EVIDENCE / 2:
        model, _ = setting.select(rows, outcome, as_family("binomial"))
        log_weights += model.predictor(setting.values[variable.observed])
    if design_weights is not None:
        log_weights += np.log(design_weights[variable.observed])
    if np.ptp(log_weights) == 0:
        return None
    log_weights -= log_weights.max()
    for power in np.linspace(1, 0, 21):
        own = np.exp(power * log_weights) + 1e-12
        if own.sum() ** 2 / (own @ own) >= min(LEAST_WORTH, 0.75 * len(own)):
            break
    weights = np.ones(len(variable.values)) if design_weights is None else design_weights**power
    weights[variable.observed] = own
    return DonorWeights(weights, len(variable.holes))
