"""A fitted statsmodels model as an `Estimate`, with the degrees of freedom that complete data would have."""

from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.errors import DataError
from gapsmooth.estimands.estimate import Estimate

RESIDUAL_VARIANCE = "Residual Var"


def as_estimate(result: Any) -> Estimate:
    if not (hasattr(result, "params") and hasattr(result, "cov_params")):
        raise DataError(
            f"Cannot pool a {type(result).__name__}. Give fitted statsmodels results, or Estimates; "
            "Estimate(values, cov, df) wraps any other analysis."
        )
    try:
        cov = pd.DataFrame(result.cov_params())
    except ValueError as error:
        raise DataError(f"A fit has no covariance matrix ({error}). Check that it converged.") from error
    if is_mixed(result):
        return _mixed_model(result, cov.to_numpy())
    # Cox models and get_robustcov_results drop the names, by which rows are matched.
    names = getattr(getattr(result, "model", None), "exog_names", None) or ()
    index = pd.Index(names) if isinstance(cov.index, pd.RangeIndex) and len(names) == len(cov) else cov.index
    values = np.ravel(result.params, order="F")
    return Estimate(values, cov.to_numpy(), _complete_df(result), index=index, title="Coefficients")


def is_mixed(result: Any) -> bool:
    return hasattr(result, "fe_params") and hasattr(result, "cov_re")


def variance_rows(result: Any) -> np.ndarray:
    """Which rows of a mixed model's estimate are variances, rather than coefficients or covariances."""
    model = result.model
    row, column = np.tril_indices(model.k_re)
    return np.concatenate([np.zeros(model.k_fe), row == column, np.ones(model.k_vc + 1)]).astype(bool)


def _complete_df(result: Any) -> float:
    """Clustered errors rest on the clusters, and others on the residuals that give the scale, if any do."""
    model = getattr(result, "model", None)
    if clustered := getattr(result, "df_resid_inference", None):
        return clustered
    if (groups := getattr(model, "groups", None)) is not None and getattr(result, "cov_type", "") != "naive":
        return len(np.unique(groups)) - 1  # GEE, and Cox models with groups=.
    is_discrete = type(model).__module__.startswith(
        ("statsmodels.discrete", "statsmodels.miscmodels.ordinal")
    )
    if is_discrete or (hasattr(model, "family") and result.scale == 1):
        return np.inf
    return getattr(result, "df_resid", np.inf)


def _mixed_model(result: Any, cov: np.ndarray) -> Estimate:
    """The coefficients, then the variance components in the outcome's own units.

    statsmodels estimates each component as a ratio to the residual variance, which it profiles out. The
    delta method restores that variance, and with it the covariance of the components themselves.
    """
    model, k, scale = result.model, result.model.k_fe, result.scale
    ratios = np.asarray(result.params)[k:]
    slopes = np.array([_log_scale_slope(result, ratios, j) for j in range(len(ratios))])
    size = len(cov)
    # Given the ratios, the log of the scale is that of a chi-square, and independent of all else.
    joint = np.pad(cov, (0, 1))
    joint[size, size] = 2 / (model.nobs - k * model.reml)
    derivatives = np.eye(size + 1)
    derivatives[k:, k:size] = scale * (np.eye(len(ratios) + 1)[:, :-1] + np.outer([*ratios, 1], slopes))
    derivatives[k:, size] = scale * np.append(ratios, 1)
    joint = derivatives @ joint @ derivatives.T
    joint[:k, :k] = cov[:k, :k]  # Even if a component at 0 has no variance.
    joint[:k, k:] = joint[k:, :k] = 0

    # A term that is constant within groups is measured on the groups alone, and so is a random slope.
    between = np.all([np.ptp(block, axis=0) == 0 for block in model.exog_li], axis=0)
    within_df, between_df = (
        max(result.df_resid - model.n_groups + between.sum(), 1),
        model.n_groups - between.sum(),
    )
    names = getattr(result.params, "index", None)
    names = [*(model.data.param_names if names is None else names), RESIDUAL_VARIANCE]
    by_groups = between | np.isin(names[:k], getattr(model.data, "exog_re_names", None) or ())
    df = np.where([*by_groups, *np.ones(len(ratios)), False], max(between_df, 1), within_df)
    values = np.concatenate([np.asarray(result.fe_params), scale * ratios, [scale]])
    return Estimate(values, joint, df, index=names, title="Coefficients and variance components")


def _log_scale_slope(result: Any, ratios: np.ndarray, position: int) -> float:
    """How the log of the profiled residual variance moves with one ratio."""
    model, step = result.model, 1e-6 * max(abs(ratios[position]), 1e-2)
    moved = ratios + step * (np.arange(len(ratios)) == position)
    scales = []
    for own in (ratios, moved):
        lower = np.zeros((model.k_re, model.k_re))
        lower[np.tril_indices(model.k_re)] = own[: model.k_re2]
        cov_re = lower + np.tril(lower, -1).T
        scales.append(model.get_scale(np.asarray(result.fe_params), cov_re, own[model.k_re2 :]))
    return float(np.log(scales[1] / scales[0]) / step)
