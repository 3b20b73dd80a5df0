"""Estimates from complete columns against survey."""

import numpy as np

from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.intervals import logit_limits
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement, compare_covariances
from gapsmooth.r.checks.targets import MOST_COVARIANCES, Targets
from gapsmooth.r.columns import Parts

FUNCTIONS = {"total": "svytotal", "ratio": "svyratio", "quantile": "svyquantile"}
LARGEST_MATRIX = 5000
OWN_DF = (
    "R's degf() counts PSUs less strata, or the rank of the replicates. gapsmooth's degrees of freedom "
    "differ for domains, for strata taken whole, and where df= was given. R's limits use gapsmooth's."
)


def check_estimate(estimate: Estimate, targets: Targets, agreement: Agreement) -> None:
    rows, labels, estimand = targets.rows, targets.labels, targets.estimand
    function, is_quantile = FUNCTIONS.get(estimand, "svymean"), estimand == "quantile"
    intended = targets.intended
    noted = intended.index.isin(intended.notes.index)[rows]
    has_cov = not is_quantile and len(estimate) <= LARGEST_MATRIX
    joint = np.flatnonzero(~noted & has_cov)[:MOST_COVARIANCES]
    found = worker.call(
        "check_estimates",
        design=targets.design_parts(agreement),
        statistic=function,
        targets=[_describe(targets, row) for row in rows],
        level=estimate.level,
        logit=estimate.interval == "logit",
        joint=joint + 1,
    )
    for note in dict.fromkeys(intended.notes):
        agreement.note(f"Where gapsmooth says this, R's figure may differ: {note}")
    size = np.abs(intended.estimate[rows])
    scale = targets.scale
    has_se = ~np.isnan(intended.se[rows]) & (found["se"] > 0 if is_quantile else True)
    agreement.compare(
        "estimate", labels, estimate.estimate[rows], found["estimate"], function, scale, ~np.isnan(size)
    )
    agreement.compare("se", labels, estimate.se[rows], found["se"], function, scale, has_se)
    if function in ("svytotal", "svymean") and estimate.deff is not None and intended.deff is not None:
        has_deff = (intended.deff[rows] > 0) & (targets.design.probabilities is None)
        if targets.design.probabilities is not None:
            agreement.note(
                "For a design given by probabilities, survey has another formula for design effects."
            )
        agreement.compare("deff", labels, estimate.deff[rows], found["deff"], function, comparable=has_deff)

    plain, limit_function = ~noted, "confint"
    if is_quantile:
        plain &= has_se & (targets.options["interval"] == "survey")
        _note_quantiles(targets, found, agreement)
    elif estimate.interval == "logit":
        plain, limit_function = _with_logit_limits(intended, rows, plain, agreement), "svyciprop"
    for name in ("lower", "upper"):
        agreement.compare(
            name, labels, getattr(estimate, name)[rows], found[name], limit_function, scale, plain
        )
    compare_df(estimate, targets, found["df"], agreement)
    if found["cov"] is not None:
        ours = estimate.cov.to_numpy()[np.ix_(rows[joint], rows[joint])]
        compare_covariances(agreement, labels[joint], ours, found["cov"], "svycontrast", scale[joint])
    if not is_quantile and len(joint) < len(estimate) > 1:
        agreement.note(f"Covariances were checked among {len(joint)} of the rows.")


def _with_logit_limits(
    intended: Estimate, rows: np.ndarray, plain: np.ndarray, agreement: Agreement
) -> np.ndarray:
    """Those of the `plain` rows whose interval was not widened."""
    lower, upper = logit_limits(intended.estimate, intended.se, intended.df, intended.level)
    plain = plain & ((lower == intended.lower) & (upper == intended.upper))[rows]
    if not plain.all():
        agreement.note("With few cases, gapsmooth widens the logit interval to the binomial one; R does not.")
    return plain


def compare_df(estimate: Estimate, targets: Targets, theirs: np.ndarray, agreement: Agreement) -> None:
    ours = estimate.df[targets.rows]
    same_rule = targets.is_whole_sample and counts_df_as_r(targets.design) and not np.isnan(ours).any()
    agreement.compare("df", targets.labels, ours, theirs, "degf", comparable=same_rule or ours == theirs)
    if not same_rule and (ours != theirs).any():
        agreement.note(OWN_DF)


def counts_df_as_r(design: SampleDesign) -> bool:
    if design.replicates is not None:
        return design.df == design.replicates.rank() - 1
    first = design.stages[0]
    certain = design.probabilities is not None and (design.inclusion == 1).any()
    return not (design.df_is_stated or certain) and bool(first.share.all())


def _describe(targets: Targets, row: int) -> Parts:
    """The domain's rows, and on them the variable and any denominator."""
    members = targets.members(row)
    return {
        "rows": np.flatnonzero(members) + 1,
        "y": targets.outcome(row)[members],
        "x": None if targets.denominator is None else targets.denominator.observed[members],
        "q": targets.value(row) if targets.estimand == "quantile" else None,
        "df": targets.intended.df[row],
        "deff": targets.design.weights_expand or "replace",
    }


def _note_quantiles(targets: Targets, found: Parts, agreement: Agreement) -> None:
    if targets.options["interval"] != "survey":
        agreement.note(
            "R centres a quantile's interval on the share at the estimate; interval='survey' gives that."
        )
    if (found["unrounded"] != found["estimate"]).any():
        agreement.note(
            "Where the weights add up to q exactly, svyquantile's answer depends on rounding. R was asked "
            "for q - 1e-12, which gives the value that its rule defines."
        )
    if len(targets.rows) > 1:
        agreement.note("survey gives no covariance between quantiles that matches their standard errors.")
