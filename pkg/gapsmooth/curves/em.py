"""The EM algorithm on fractional rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gapsmooth.curves.fits import Fits
from gapsmooth.curves.model_fits import ModelFits
from gapsmooth.curves.pooled import pooled
from gapsmooth.curves.sample import CurveRows
from gapsmooth.curves.scales import level_scale
from gapsmooth.curves.weight_fits import WeightFits
from gapsmooth.data.features import Features
from gapsmooth.errors import DataError, caution
from gapsmooth.models.families import Family
from gapsmooth.multiple.predictor_gaps import draws_without_outcome
from gapsmooth.runtime.progress import track
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother

FAMILIES = ("gaussian", "binomial", "poisson", "negative_binomial")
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


def check_em(learner: Smoother, family: Family) -> None:
    if not learner.fits_fractional_rows:
        raise DataError("missing='em' takes Additive, Kernel or Linear. For other learners, use 'multiple'.")
    if learner.get_params().get("reweight"):
        raise DataError("missing='em' cannot reweight rows. Use missing='multiple', or leave reweight off.")
    if family.name not in FAMILIES:
        raise DataError(f"missing='em' has no law for a {family.name} outcome. Use missing='multiple'.")


def fit_by_em(
    frame: pd.DataFrame, fits: ModelFits | WeightFits, pairs: Sequence[Sequence[Hashable]], seed: int
) -> Fits:
    """The fits to the imputations, centred on the curve of fractional rows at the fixed point of EM.

    Each incomplete row i becomes 30 copies x_ik, drawn from the law of its missing covariates given its
    observed ones, which a compatible chain estimates. Then

        E: f_ik ∝ the likelihood of y_i at r(x_ik), with Σ_k f_ik = 1;
        M: r smooths y over all copies with weights f_ik, at the smoothing chosen on the imputations.

    A continuous y is N(r, c s²): s is the shape of the noise in the first imputation, and c is estimated.
    """
    sample = fits.completions.sample.usable()
    owner = np.repeat(np.arange(len(sample)), np.where(sample.incomplete, COPIES, 1))
    copies, names = sample.take(owner), sample.features.names
    drawn = draws_without_outcome(frame, names, sample.response.y, pairs, copies.rows, seed)
    copies = replace(copies, features=replace(copies.features, values=drawn))
    with serial_blas():
        return fits.centred(copies, lambda refit, start: _iterate(copies, owner, fits, refit, start))


def strays(fits: Fits) -> bool:
    """Whether the EM curve is too far from the imputations' curve to share its variance."""
    example = fits.completions[0].features
    values = fits.at(example.take(np.linspace(0, len(example) - 1, ROWS_COMPARED).astype(np.intp)), False)
    plain, _ = pooled(values._replace(centre=None), np.inf, level_scale("link", fits.family, fits.family))
    return bool(np.mean(np.abs(values.centre - plain.estimate) > plain.se) > MOST_APART)


def _iterate(
    copies: CurveRows,
    owner: np.ndarray,
    fits: Fits,
    refit: Callable[[np.ndarray], np.ndarray],
    eta: np.ndarray,
) -> None:
    """`refit` is the M step: it takes the copies' weights, and gives the curve at them on the link scale."""
    outcome, family = copies.outcome(), copies.response.family
    family = fits.family if fits.family.name == family.name else family
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    weight = outcome.weight / outcome.weight[starts].mean()
    scale, variance = _noise_shape(fits, copies.features) if family.is_linear else 1.0, np.pi / 2
    for _ in track(range(MOST_STEPS), MOST_STEPS, "EM"):
        if family.is_linear:
            log_density = -0.5 * ((outcome.y - eta) / scale) ** 2 / variance - np.log(scale)
        else:
            log_density = family.log_density(
                outcome.y, outcome.with_offset(_linked(eta, fits.family, family))
            )
        fraction = np.exp(log_density - np.maximum.reduceat(log_density, starts)[owner])
        fraction[fraction < LEAST_FRACTION] = 0
        share = weight * fraction / np.add.reduceat(fraction, starts)[owner]
        previous, eta = eta, refit(share)
        if family.is_linear:
            variance = max(np.average(((outcome.y - eta) / scale) ** 2, weights=share), 1e-12)
        if np.average(((eta - previous) / scale) ** 2, weights=share) < SETTLED**2 * variance:
            return
    caution(f"EM had not settled after {MOST_STEPS} steps. Compare the curve with missing='multiple'.")


def _linked(eta: np.ndarray, fitted: Family, stated: Family) -> np.ndarray:
    """A smoother without a link gives the mean itself, which may stray to where the outcome has no law."""
    if not fitted.is_linear:
        return eta
    return stated.link(
        np.clip(eta, LEAST_FRACTION, 1 - LEAST_FRACTION if stated.name == "binomial" else None)
    )


def _noise_shape(fits: Fits, queries: Features) -> np.ndarray:
    example, sizes = fits.completions[0], np.abs(fits.residuals().steps)
    shape = Additive(interactions=False).fit(example.features, sizes, example.weight).predict(queries)
    return np.maximum(shape, LEAST_SCALE * sizes.mean() or 1.0)
