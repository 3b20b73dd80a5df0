"""Rubin's rules against mice and mitools, and imputations against mice's reading of them."""

from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.estimands.origin import Origin
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.multiple.rubin import ALL_BETWEEN
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement, compare_covariances
from gapsmooth.r.checks.targets import MOST_COVARIANCES
from gapsmooth.r.columns import Parts, describe_column
from gapsmooth.r.imputations import describe_imputations

ALL_ALIKE = (
    "Where every imputation gives the same estimate, gapsmooth keeps the complete-data degrees of freedom "
    "and an fmi of 0. mice lowers the one and raises the other."
)
OWN_LIMITS = (
    "The limits of quantiles, variances, rare shares and figures on another scale keep their own shape, and "
    "are not compared with mice's symmetric ones."
)
NONE_WITHIN = (
    "Where there is no variance within the imputations, as in a census, gapsmooth has m - 1 degrees of "
    "freedom. mice has none, and so no interval."
)


def check_pooled(pooled: Any, origin: Origin, agreement: Agreement) -> None:
    index = pooled.index
    orders = [
        np.arange(len(index)) if p.index.equals(index) else p.index.get_indexer(index) for p in origin.source
    ]
    pairs = list(zip(origin.source, orders, strict=True))
    estimates, variances, df = (
        np.array([values[order] for values, order in zip(column, orders, strict=True)])
        for column in zip(*((part.estimate, part.se**2, part.df) for part in origin.source), strict=True)
    )
    complete_df = (
        df.min(axis=0) if origin.options["df"] is None else np.full(len(index), origin.options["df"])
    )
    table = pooled.to_frame()
    logit = pooled.interval == "logit"
    if pooled.own_limits.any():
        table.loc[pooled.own_limits, ["lower", "upper"]] = np.nan
        agreement.note(OWN_LIMITS)
    compare_pooling(table, estimates, variances, complete_df, pooled.level, logit, agreement)

    joint = np.flatnonzero(np.isfinite(estimates + variances).all(axis=0))[:MOST_COVARIANCES]
    if len(joint) > 1:
        within = [part.cov.to_numpy()[np.ix_(order[joint], order[joint])] for part, order in pairs]
        theirs = worker.call("check_joint_pooling", estimates=estimates[:, joint], within=within)
        ours = pooled.cov.to_numpy()[np.ix_(joint, joint)]
        compare_covariances(agreement, index[joint], ours, theirs, "MIcombine", np.sqrt(np.diag(theirs)))


def compare_pooling(
    ours: pd.DataFrame,
    estimates: np.ndarray,
    variances: np.ndarray,
    complete_df: np.ndarray,
    level: float,
    logit: bool,
    agreement: Agreement,
) -> None:
    """Each column of `ours` against pool.scalar on m by k estimates and variances."""
    found: Parts = worker.call(
        "check_pooling", estimates=estimates, variances=variances, df=complete_df, level=level, logit=logit
    )
    varies = np.ptp(estimates, axis=0) > 1e-7 * found["se"]
    census = (
        varies & (variances.mean(axis=0) < (1 - ALL_BETWEEN) * found["se"] ** 2) & np.isfinite(complete_df)
    )
    same_df = varies & ~census
    bounded = same_df & ~np.isnan(complete_df) & (not logit or (found["estimate"] % 1 != 0))
    bounded &= ours["lower"].notna().to_numpy() if "lower" in ours else True
    comparable = {"df": same_df, "fmi": same_df, "lower": bounded, "upper": bounded}
    for name in ("estimate", "se", "df", "fmi", "lower", "upper"):
        if name in ours:
            scale = {"df": 0.0, "fmi": 1.0}.get(name, found["se"])
            mask = comparable.get(name, True)
            agreement.compare(
                name, ours.index, ours[name].to_numpy(), found[name], "pool.scalar", scale, mask
            )
    if not varies.all():
        agreement.note(ALL_ALIKE)
    if census.any():
        agreement.note(NONE_WITHIN)


def check_imputations(imputations: Imputations, agreement: Agreement) -> None:
    """That mice completes the table as we do. A category counts as its code, and text as its length."""
    agreement.note(
        "Imputations are random, so R cannot repeat them. gapsmooth.r.mice() makes mice's own to compare."
    )
    if not imputations.cells:
        return
    labels = list(imputations.cells)
    shown = Imputations(imputations.data[labels].reset_index(drop=True), imputations.cells, imputations.m, "")
    rows = [f"{label}, imputation {number + 1}" for number in range(imputations.m) for label in labels]
    ours = [_mean(frame[label]) for frame in imputations for label in labels]
    theirs = worker.call("completed_means", parts=describe_imputations(shown))
    agreement.compare("completed mean", rows, ours, theirs, "complete")


def _mean(series: pd.Series) -> float:
    parts = describe_column(series.dropna())
    if parts["kind"] == "integer64":
        return series.dropna().astype(float).mean()
    return series.dropna().map(len).mean() if parts["kind"] == "character" else parts["values"].mean()
