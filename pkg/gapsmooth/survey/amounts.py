"""Care for a skewed amount, whose largest values a sample either lacks or counts too heavily."""

import numpy as np
from scipy.optimize import nnls

from gapsmooth.survey.learning import Lend
from gapsmooth.survey.sample import Sample
from gapsmooth.survey.targeting import Targeted


def allowing_for_unseen_tail(sample: Sample, targeted: Targeted, influence: np.ndarray) -> np.ndarray:
    """The donors' factors c, raised if the residuals understate the nonresponse variance Σ d² c (c - 1) e².

    That sum rests on a few heavily weighted respondents. When none of them happens to have a large value,
    the estimate and its variance are both too low. A line for the size of a residual, against the
    prediction, borrows from all respondents what theirs might have been.
    """
    fitted, unit = targeted.fitted[sample.donors, 0], sample.answers.mean()
    errors = np.abs(sample.answers - fitted) / (1 - targeted.leverage) / unit
    line = np.column_stack([np.ones(len(errors)), np.maximum(fitted / unit, 0)])
    # Weighted as if the spread grew with the prediction, or the largest few would set the line.
    spread = line.sum(axis=1)
    size = np.maximum(line @ nnls(line / spread[:, None], errors / spread)[0], 0.1 * errors.mean())
    excess = np.maximum(influence * (influence - 1), 0)
    load = excess * (sample.weight[sample.donors] / sample.weight.max()) ** 2
    if not (seen := load @ errors**2) > 0:
        return influence
    expected = load @ size**2 * np.sum(errors**2 / size) / size.sum()
    return np.copysign(np.sqrt(influence**2 + max(expected / seen - 1, 0) * excess), influence)


def correction_variance(sample: Sample, targeted: Targeted, influence: np.ndarray, lend: Lend) -> float:
    """The variance of what targeting adds to the total of the learner's own predictions."""
    errors, weight = sample.answers - targeted.fitted[sample.donors, 0], sample.weight[sample.donors]
    added = weight * (influence - 1) - lend(sample.weight * sample.missing, errors)
    return float(np.sum(np.bincount(sample.units[sample.donors], added * errors) ** 2))


def tempered(sample: Sample, predicted: np.ndarray, fitted: np.ndarray, variance: float) -> np.ndarray:
    """The nonrespondents' `fitted` values, with the correction c to their total cut to c · c² / (c² + v).

    One large answer with a large weight can be all of c, and is then all of its variance v too. A correction
    that the sample supports is kept nearly whole, so the estimate stays doubly robust.
    """
    weight, predicted, fitted = (values[sample.missing] for values in (sample.weight, predicted, fitted))
    correction, size = weight @ (fitted - predicted)[:, 0], weight @ predicted[:, 0]
    if not (variance > 0 and size > 0):
        return fitted
    return fitted - predicted * (correction * variance / (correction**2 + variance) / size)
