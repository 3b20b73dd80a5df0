"""A curve against mgcv, coxph or lm on each completed sample, and its pooling against mice."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.curves.curve import Curve
from gapsmooth.curves.fits import Fits
from gapsmooth.curves.model_fits import ModelFits
from gapsmooth.curves.sample import CurveRows
from gapsmooth.data.features import Features
from gapsmooth.data.frames import as_frame
from gapsmooth.errors import DataError, GapsmoothWarning
from gapsmooth.models.families import Family
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement
from gapsmooth.r.checks.pooling import compare_pooling
from gapsmooth.r.checks.targets import MOST_ROWS
from gapsmooth.r.columns import Parts
from gapsmooth.r.designs_out import describe_design
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.linear import Linear

POINTS = 8
LEVEL = 0.95
R_LINKS = {"Logit": "logit", "Probit": "probit", "CLogLog": "cloglog", "Cauchy": "cauchit", "Log": "log"}
R_LINKS |= {"Identity": "identity", "Sqrt": "sqrt", "InversePower": "inverse", "InverseSquared": "1/mu^2"}
CANONICAL_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "cox": "log"}
SCORING_TOLERANCE = 1e-6
SLOW_SCORING = "With this link the fit converges only linearly, so figures were compared to 1e-6."
FIXED_SMOOTHING = (
    "{} was given gapsmooth's basis and smoothing parameters, and did not choose its own. The sampling "
    "variance is the sandwich made from its fit."
)
OWN_WITHIN = (
    "R has no counterpart for the allowance for bias, the simultaneous band, or the fewer degrees of freedom "
    "of a point that rests on few rows. pool.scalar was given gapsmooth's within-imputation variance, which "
    "includes that allowance, and the limits were compared on Barnard and Rubin's degrees of freedom."
)


def check_curve(curve: Curve, at: Any, agreement: Agreement) -> None:
    assert curve.origin is not None
    completions, (learner, estimator) = curve.origin.source, curve.origin.arguments
    fits, first = estimator.fits, completions[0]
    points = _some_rows(first.features) if at is None else as_frame(at)
    if len(points) > MOST_ROWS:
        raise DataError(f"at= has {len(points):,} rows; a check takes at most {MOST_ROWS}. Give fewer.")
    agreement.title = f"Curve of {curve.y}"
    queries = Features.like(first.features.columns, points)
    # Fits are pooled on their own scale: the link's, if they have one.
    scale = "response" if fits.family.is_linear else "link"
    with warnings.catch_warnings(action="ignore", category=GapsmoothWarning):
        means = curve.predict(points)["estimate"]
    values, unit = fits.at(queries, False), np.std(first.y) if fits.family.is_linear else 1.0
    ours = estimator.table(values._replace(df=np.inf), estimator.scale(scale, False), None, LEVEL, False)
    ours = ours.drop(columns="supported").set_axis(pd.Index([f"point {label}" for label in points.index]))

    described = _described(fits.family)
    if (
        CANONICAL_LINKS.get(described["name"]) != described["link"]
        and agreement.tolerance < SCORING_TOLERANCE
    ):
        agreement.tolerance = SCORING_TOLERANCE
        agreement.note(SLOW_SCORING)

    function, found = None, []
    for sample in completions:
        function, parts = _refit(learner, fits, sample, queries, agreement)
        found.append(parts)
    estimates = np.array(
        [parts.get("estimate", own) for parts, own in zip(found, values.estimates, strict=True)]
    )
    if function and completions.m > 1:
        rows = [f"imputation {number + 1}: {row}" for number in range(completions.m) for row in ours.index]
        agreement.compare("fit", rows, values.estimates.ravel(), estimates.ravel(), function, unit)
    if function and all("variance" in parts for parts in found):
        variance = np.mean([parts["variance"] for parts in found], axis=0)
        agreement.compare("sampling variance", ours.index, values.variance, variance, function)

    if values.centre is not None:
        agreement.note("R has no counterpart for the EM curve. Its variance was checked.")
        ours = ours[["se", "df", "fmi"]]
    elif fits.family.is_linear and not estimator.family.is_linear:
        agreement.note(
            "The curve and its limits are clipped to the outcome's range. Its variance was checked."
        )
        ours = ours[["se", "df", "fmi"]]
    elif scale == "link":
        theirs = worker.call("check_mean", eta=estimates.mean(axis=0), family=described)
        agreement.compare("mean", ours.index, means, theirs, "linkinv")
    if completions.m > 1:
        combined = estimator.pooled(values, estimator.scale(scale, False)).combined
        within = np.tile(combined.within, (completions.m, 1))
        complete_df = np.full(len(points), estimator.complete_df)
        compare_pooling(ours, estimates, within, complete_df, LEVEL, False, agreement)
        agreement.note(OWN_WITHIN)
    elif function and "estimate" in ours:
        agreement.compare("estimate", ours.index, ours["estimate"], estimates[0], function, unit)
        agreement.note(
            "With one sample there is nothing to pool. Standard errors and limits were not compared."
        )


def _refit(
    learner: Smoother, fits: Fits, sample: CurveRows, queries: Features, agreement: Agreement
) -> tuple[str | None, Parts]:
    """The R function that refitted this sample, and what it found; or None, with the reason noted."""
    if isinstance(fits, ModelFits):
        return _refit_model(fits, sample, queries, agreement)
    if (
        isinstance(learner, Linear)
        and not np.isnan(np.vstack([sample.features.values, queries.values])).any()
    ):
        factors = np.array([column.is_categorical for column in queries.columns])
        data = {"y": sample.y, "weights": sample.weight, "x": sample.features.values, "new": queries.values}
        if (found := worker.call("check_lm", **data, factors=factors)) is not None:
            return "lm", found
    agreement.note(
        f"R has no exact counterpart for this {type(learner).__name__} fit, which was taken as it is."
    )
    return None, {}


def _refit_model(
    fits: ModelFits, sample: CurveRows, queries: Features, agreement: Agreement
) -> tuple[str | None, Parts]:
    if fits.basis.size > len(sample):
        agreement.note("R cannot fit more coefficients than rows, so the fits were taken as they are.")
        return None, {}
    _, model, matrix, outcome, _ = fits.tuning.refit(sample)
    new = fits.basis.rows(Features.like(fits.basis.columns, queries).values) - fits.reference
    data = {
        "y": outcome.y,
        "weights": outcome.weight,
        "x": matrix[:],
        "new": new,
        "penalty": model.fit.precision,
    }
    data |= {
        "design": None if sample.design is None else describe_design(sample.design),
        "rows": sample.rows + 1,
    }
    data["clusters"] = sample.clusters
    function = "gam" if outcome.event is None else "coxph"
    agreement.note(FIXED_SMOOTHING.format(function))
    if outcome.event is not None:
        return function, worker.call("check_coxph", **data, event=outcome.event)
    offset = outcome.with_offset(np.zeros(len(sample)))
    return function, worker.call("check_gam", **data, offset=offset, family=_described(model.family))


def _described(family: Family) -> Parts:
    """A family in R's words."""
    law = getattr(family, "law", None)
    if law is None:
        return {"name": family.name, "link": "identity" if family.is_linear else "log"}
    if (link := R_LINKS.get(type(law.link).__name__)) is None:
        raise DataError(
            f"R has no counterpart for the link {type(law.link).__name__}, so it cannot be checked."
        )
    extra = getattr(law, "alpha", getattr(law, "var_power", 0))
    return {"name": family.name, "link": link, "parameter": float(extra)}


def _some_rows(features: Features) -> pd.DataFrame:
    values = features.values[np.linspace(0, len(features) - 1, POINTS).astype(int)]
    columns = {}
    for column, own in zip(features.columns, values.T, strict=True):
        levels = [
            None if np.isnan(code) else column.levels[int(code)] for code in own if column.is_categorical
        ]
        columns[column.name] = pd.Series(levels, dtype=object) if column.is_categorical else own
    return pd.DataFrame(columns)
