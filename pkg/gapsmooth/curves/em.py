"""The EM algorithm on fractional rows."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gapsmooth.curves.corrections import frozen, less_biased
from gapsmooth.curves.pooled import PooledFits
from gapsmooth.curves.sample import Sample
from gapsmooth.data.features import Features
from gapsmooth.errors import GapsmoothWarning
from gapsmooth.multiple.predictor_gaps import draws_without_outcome
from gapsmooth.runtime.progress import track
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother

COPIES = 30
MOST_STEPS = 50
# In residual standard deviations.
SETTLED = 0.003
LEAST_FRACTION = 1e-4
LEAST_SCALE = 0.1
ROWS_COMPARED = 100
# The share of them at which the two curves may be over a standard error apart.
MOST_APART = 1 / 3
NO_INTERVAL = (
    "No interval: the EM curve is far from that of the imputations, whose variance it would borrow. That "
    "happens when the covariates all but determine the outcome. Use missing='multiple'."
)


def fit_by_em(
    frame: pd.DataFrame,
    sample: Sample,
    pairs: Sequence[Sequence[Hashable]],
    tuned: Smoother,
    example: Sample,
    random_state: int,
) -> Smoother:
    """The smoother fitted to fractional rows at the fixed point of EM.

    Each incomplete row i becomes 30 copies x_ik, drawn from the law of its missing covariates given its
    observed ones, which a compatible chain estimates. Then

        E: f_ik ∝ N(y_i; r(x_ik), c s(x_ik)²), with Σ_k f_ik = 1;
        M: r smooths y over all copies with weights f_ik, and c is the mean squared standardised residual.

    The smoothing and the shape s of the noise are those of `tuned`, the fit to the completed `example`.
    """
    counts = np.where(sample.incomplete, COPIES, 1)
    owner, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
    copies = _drawn_copies(frame, sample, owner, pairs, random_state)
    y, weight = sample.y[owner], sample.weight[owner]

    sizes = np.abs(example.y - tuned.held_out_weights() @ example.y)
    shape = Additive(interactions=False).fit(example.features, sizes, example.weight).predict(copies)
    scale = np.maximum(shape, LEAST_SCALE * sizes.mean() or 1.0)
    fitted, variance = tuned.predict(copies), np.pi / 2
    for _ in track(range(MOST_STEPS), MOST_STEPS, "EM"):
        log_density = -0.5 * ((y - fitted) / scale) ** 2 / variance - np.log(scale)
        fraction = np.exp(log_density - np.maximum.reduceat(log_density, starts)[owner])
        fraction[fraction < LEAST_FRACTION] = 0
        share = weight * fraction / np.add.reduceat(fraction, starts)[owner]
        current = frozen(tuned, np.count_nonzero(share) / len(counts)).fit(copies, y, share)
        previous, fitted = fitted, current.predict(copies)
        variance = max(np.average(((y - fitted) / scale) ** 2, weights=share), 1e-12)
        if np.average(((fitted - previous) / scale) ** 2, weights=share) < SETTLED**2 * variance:
            break
    else:
        message = f"EM had not settled after {MOST_STEPS} steps. Compare the curve with missing='multiple'."
        warnings.warn(message, GapsmoothWarning, stacklevel=3)
    final = less_biased(current)
    return final if final is current else final.fit(copies, y, share)


def strays(centre: Smoother, pooled: PooledFits, example: Sample) -> bool:
    """Whether the EM curve is too far from the imputations' curve to share its variance."""
    queries = example.features.take(np.linspace(0, len(example.y) - 1, ROWS_COMPARED).astype(np.intp))
    combined = pooled.at(queries, False)[0]
    return bool(np.mean(np.abs(centre.predict(queries) - combined.estimate) > combined.se) > MOST_APART)


def _drawn_copies(
    frame: pd.DataFrame, sample: Sample, owner: np.ndarray, pairs: Sequence[Sequence[Hashable]], seed: int
) -> Features:
    """The covariates of the rows `owner`, with each gap drawn given the other covariates alone."""
    x, y = sample.features.names, sample.outcome.name
    return replace(
        sample.features, values=draws_without_outcome(frame, x, y, pairs, sample.rows[owner], seed)
    )
