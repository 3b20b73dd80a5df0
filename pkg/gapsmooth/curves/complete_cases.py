"""Whether the complete rows can stand for all."""

import numpy as np

from gapsmooth.curves.sample import CurveRows
from gapsmooth.smoothers.additive.smoother import Additive

# The bias of complete cases, in standard errors, grows with this statistic, and is slight below it.
LARGEST_T = 3.0
CAUTION = "Complete cases are biased, and their intervals too, if the chance of a gap depends on the outcome."
NO_INTERVAL = (
    "No interval: rows with gaps differ from the others in the outcome, so the curve of the complete cases "
    "may be biased. Use missing='multiple'. If you know that the gaps depend on the covariates alone, drop "
    "those rows yourself."
)


def gaps_follow_outcome(sample: CurveRows) -> bool:
    """Whether having a gap and the outcome covary, once the complete covariates are taken out of both."""
    missing = np.isnan(sample.features.values)
    if not missing.any():
        return False
    complete = sample.features.select(np.flatnonzero(~missing.any(axis=0)).tolist())

    def residuals(target: np.ndarray) -> np.ndarray:
        if not complete.columns:
            return target - np.average(target, weights=sample.weight)
        return target - Additive(interactions=False).fit(complete, target, sample.weight).predict(complete)

    gaps = sample.weight * residuals(sample.incomplete * 1.0)
    terms = np.column_stack([gaps * residuals(outcome.copy()) for outcome in sample.outcomes.T])
    centred = terms - np.outer(sample.weight, terms.sum(axis=0) / sample.weight.sum())
    return bool((terms.sum(axis=0) ** 2 > LARGEST_T**2 * sample.covariance(centred).diagonal()).any())
