"""Estimands that are not made of totals: each is fitted to one domain's weighted rows."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gapsmooth.design.replicates import Replicates
from gapsmooth.estimands.influence import Influence
from gapsmooth.estimands.results import Request

CELLS_IN_A_BATCH = 2**22


class Fitted(NamedTuple):
    """The estimates, each row's influence on them, and the estimates under each row of other weights."""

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
            batches = _batches(design.replicates, rows, request.width)
            shifts.append(np.vstack([fitted.refit(batch) for batch in batches]) - fitted.estimate)
    spread = request.domains.spread(scores)
    return Influence(design, np.concatenate(estimates), spread, np.hstack(shifts) if shifts else None)


def _batches(replicates: Replicates, rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """The rows' weights in a few replicates at a time: those of a whole jackknife need not fit in memory."""
    each, size = replicates.each(), max(CELLS_IN_A_BATCH // max(len(rows), width**2), 1)
    while batch := [weights[rows] for weights in islice(each, size)]:
        yield np.array(batch)
