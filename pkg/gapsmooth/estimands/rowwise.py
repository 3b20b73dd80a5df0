"""Estimands that are not made of totals: each is fitted to one domain's weighted rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gapsmooth.estimands.influence import Influence
from gapsmooth.estimands.results import Request


class Fitted(NamedTuple):
    """The estimates, each row's influence on them, and the estimates as a function of other weights."""

    estimate: np.ndarray
    scores: np.ndarray
    refit: Callable[[np.ndarray], np.ndarray]


def fit_domains(request: Request, fit: Callable[[np.ndarray, int], Fitted]) -> Influence:
    """`fit` takes the positions of a domain's rows, and its number."""
    design, estimates, shifts = request.design, [], []
    scores = np.zeros((len(design.weights), request.width))
    for number, rows in enumerate(request.domains.members()):
        fitted = fit(rows, number)
        estimates.append(fitted.estimate)
        scores[rows] = fitted.scores
        if design.replicates is not None:
            shifts.append(
                [fitted.refit(weights[rows]) - fitted.estimate for weights in design.replicates.each()]
            )
    spread = request.domains.spread(scores)
    return Influence(design, np.concatenate(estimates), spread, np.hstack(shifts) if shifts else None)
