"""Estimates from complete columns, and contrasts, against survey."""

import numpy as np

from gapsmooth.estimands.contrasts import read_contrasts
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.intervals import logit_limits
from gapsmooth.estimands.origin import Origin
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement, compare_covariances
from gapsmooth.r.checks.targets import MOST_COVARIANCES, MOST_ROWS, Targets
from gapsmooth.r.columns import Parts

FUNCTIONS = {"total": "svytotal", "ratio": "svyratio", "quantile": "svyquantile"}
# A standard error below this share of its estimate is compared on that scale, where rounding ends.
LEAST_SE = 1e-4
LARGEST_MATRIX = 5000
OWN_DF = (
    "R's degf() counts PSUs less strata, or the rank of the replicates. gapsmooth's degrees of freedom "
    "differ for domains, for strata taken whole, and where df= was given. R's limits use gapsmooth's."
)


def check_estimate(estimate: Estimate, targets: Targets, agreement: Agreement) -> None:
    rows, labels, estimand = targets.rows, targets.labels, targets.estimand
    function, is_quantile = FUNCTIONS.get(estimand, "svymean"), estimand == "quantile"
    # Whether a figure is withheld or widened on purpose is read from a new copy, which nobody has altered.
    intended = targets.repeated()
    noted = intended.index.isin(intended.notes.index)[rows]
    has_cov = not is_quantile and len(estimate) <= LARGEST_MATRIX
    joint = np.flatnonzero(~noted & has_cov)[:MOST_COVARIANCES]
    found = worker.call(
        "check_estimates",
        design=targets.design_parts(agreement),
        statistic=function,
        targets=[
            _describe(targets, *target, df) for target, df in zip(targets, intended.df[rows], strict=True)
        ],
        level=estimate.level,
        logit=estimate.interval == "logit",
        joint=joint + 1,
    )
    for note in dict.fromkeys(intended.notes):
        agreement.note(f"Where gapsmooth says this, R's figure may differ: {note}")
    size = np.abs(intended.estimate[rows])
    scale = np.fmax(intended.se[rows], LEAST_SE * size)
    has_se = ~np.isnan(intended.se[rows]) & (found["se"] > 0 if is_quantile else True)
    agreement.compare(
        "estimate", labels, estimate.estimate[rows], found["estimate"], function, scale, ~np.isnan(size)
    )
    agreement.compare("se", labels, estimate.se[rows], found["se"], function, scale, has_se)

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


def counts_df_as_r(design: Design) -> bool:
    if design.replicates is not None:
        return design.df == design.replicates.rank() - 1
    first = design.stages[0]
    certain = design.probabilities is not None and (design.inclusion == 1).any()
    return not (design.df_is_stated or certain) and bool(first.share.all())


def check_contrast(estimate: Estimate, origin: Origin, agreement: Agreement) -> None:
    source = origin.source
    matrix = read_contrasts(source.index, origin.arguments, origin.options.get("reference"))[0]
    rows = np.flatnonzero(~np.isnan(estimate.se))[:MOST_ROWS]
    if len(rows) < len(estimate):
        agreement.note(
            f"{len(rows)} of {len(estimate):,} contrasts were checked: the first with a standard error."
        )
    if len(rows):
        used = np.unique(matrix[rows].indices)
        found = worker.call(
            "check_contrasts",
            estimate=source.estimate[used],
            cov=source.cov.to_numpy()[np.ix_(used, used)],
            contrasts=matrix[rows][:, used].toarray(),
        )
        scale = LEAST_SE * (abs(matrix[rows]) @ np.nan_to_num(np.abs(source.estimate)))
        for name in ("estimate", "se"):
            agreement.compare(
                name, estimate.index[rows], getattr(estimate, name)[rows], found[name], "svycontrast", scale
            )
    agreement.note(
        "survey has no Welch degrees of freedom, so those of a contrast and its limits were not compared."
    )


def _describe(targets: Targets, members: np.ndarray, value: float | None, df: float) -> Parts:
    """The domain's rows, and on them the variable and any denominator."""
    y = targets.item.observed[members]
    if value is not None and targets.estimand != "quantile":
        y = 1.0 * (y <= value if targets.estimand == "cdf" else y == value)
    x = None if targets.denominator is None else targets.denominator.observed[members]
    return {"rows": np.flatnonzero(members) + 1, "y": y, "x": x, "q": value, "df": df}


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
