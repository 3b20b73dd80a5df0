"""Correlations, standardised figures, tests of tables, inequality and models, on complete columns."""

from typing import Any

import numpy as np

from gapsmooth.design.domains import read_mask
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.glm import model_arrays, read_family
from gapsmooth.estimands.table import Table
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement, compare_covariances
from gapsmooth.r.checks.estimates import OWN_DF, counts_df_as_r
from gapsmooth.r.checks.expressions import of_totals
from gapsmooth.r.checks.targets import MOST_COVARIANCES, Targets

# R's glm stops when the deviance does, which leaves about half the digits of a coefficient.
ITERATED = 1e-6
LINKS = {
    "Identity": "identity",
    "Logit": "logit",
    "Probit": "probit",
    "Cauchy": "cauchit",
    "CLogLog": "cloglog",
    "Log": "log",
    "Sqrt": "sqrt",
    "InversePower": "inverse",
    "InverseSquared": "1/mu^2",
}


def check_function_of_totals(estimate: Estimate, targets: Targets, agreement: Agreement) -> None:
    known = np.flatnonzero(~np.isnan(targets.intended.se[targets.rows]))
    for start in range(0, len(known), MOST_COVARIANCES):
        places = known[start : start + MOST_COVARIANCES]
        rows, scale, columns = targets.rows[places], targets.scale[places], list[np.ndarray]()
        expressions = [of_totals(targets, row, columns) for row in rows]
        design = targets.design_parts(agreement)
        found = worker.call(
            "check_expressions", design=design, columns=np.column_stack(columns), expressions=expressions
        )
        _compare(estimate, rows, found["estimate"], found["cov"], "svytotal, svycontrast", scale, agreement)
    if len(known) < len(targets.rows):
        agreement.note("Rows with no standard error were not checked.")


def _compare(
    estimate: Estimate,
    rows: np.ndarray,
    values: np.ndarray,
    cov: np.ndarray,
    function: str,
    scale: np.ndarray,
    agreement: Agreement,
) -> None:
    labels = estimate.index[rows]
    agreement.compare("estimate", labels, estimate.estimate[rows], values, function, scale)
    agreement.compare("se", labels, estimate.se[rows], np.sqrt(np.abs(np.diag(cov))), function, scale)
    compare_covariances(agreement, labels, estimate.cov.to_numpy()[np.ix_(rows, rows)], cov, function, scale)


def check_association(table: Table, targets: Targets, agreement: Agreement) -> None:
    """`targets` are those of the table's cells."""
    cells = table.cells
    starts = np.flatnonzero(~cells.index.droplevel([-2, -1]).duplicated()) if targets.by else np.zeros(1, int)
    for start in starts[:MOST_COVARIANCES]:
        ours, members = table._test_of(start + np.arange(len(cells) // len(starts))), targets.members(start)
        if ours.isna().any():
            agreement.note("A table that has one row, one column or one PSU has no test.")
            continue
        a, b = (item.observed[members] for item in targets.items)
        target = {"rows": np.flatnonzero(members) + 1, "y": a, "x": b}
        theirs = worker.call("check_association", design=targets.design_parts(agreement), target=target)
        same_df = np.isclose(ours.df2 / ours.df1, theirs[2] / theirs[1]) or _counts_df_as_r(targets)
        labels = [(*cells.index[start][:-2], name) for name in ours.index]
        agreement.compare(
            "test", labels, ours, theirs, "svychisq", [0, 0, 0, 1e-4], [True, True, same_df, same_df]
        )
        if not same_df:
            agreement.note(OWN_DF)


def _counts_df_as_r(targets: Targets) -> bool:
    return targets.is_whole_sample and counts_df_as_r(targets.design)


def check_inequality(estimate: Estimate, targets: Targets, agreement: Agreement) -> None:
    y, design, rows = targets.item.observed, targets.design, targets.rows
    domains = [np.flatnonzero(targets.members(row)) + 1 for row in rows]
    if targets.estimand == "gini":
        found = worker.call("check_gini", design=targets.design_parts(agreement), y=y, domains=domains)
    else:
        among, setters = targets.options["among"], design.in_sample & ~np.isnan(y)
        setters &= targets.scope.asked.get(targets.item.label, True)
        setters &= True if among is None else read_mask(design.frame, among, setters)
        share = targets.options["share"]
        found = worker.call(
            "check_poverty", y=y, weights=design.weights, setters=setters, share=share, domains=domains
        )
        agreement.compare("line", ["poverty line"], estimate.extra["line"], found["line"], "arpt")
    function = "gini" if targets.estimand == "gini" else "arpr"
    agreement.compare(
        "estimate", targets.labels, estimate.estimate[rows], found["estimate"], function, targets.scale
    )
    if found.get("se") is None:
        agreement.note("laeken has no linearised standard error, so that was not compared.")
    else:
        has_se = ~np.isnan(targets.intended.se[rows])
        agreement.compare(
            "se", targets.labels, estimate.se[rows], found["se"], "withReplicates", targets.scale, has_se
        )


def check_glm(estimate: Estimate, targets: Targets, agreement: Agreement) -> None:
    options, family = targets.options, read_family(targets.options["family"])
    if (link := LINKS.get(type(family.link).__name__)) is None:
        agreement.note(f"R's glm has no {type(family.link).__name__} link.")
        return
    model = model_arrays(targets.scope, targets.call.arguments[0], family, options["exposure"])
    width, own = len(model.names), agreement.part()
    if (type(family).__name__, link) != ("Gaussian", "identity"):
        own.tolerance = max(own.tolerance, ITERATED)
        agreement.note(
            f"The model is fitted by iteration, and was compared at a tolerance of {own.tolerance:g}."
        )
    agreement.note("R was given the model's columns, and did not read the formula.")
    for start in range(0, len(estimate), width)[:MOST_COVARIANCES]:
        rows, kept = start + np.arange(width), targets.members(start)[model.rows]
        if np.isnan(targets.intended.se[rows]).any():
            agreement.note("Rows with no standard error were not checked.")
            continue
        variance: dict[str, Any] = {name: getattr(family, name, None) for name in ("var_power", "alpha")}
        found = worker.call(
            "check_glm",
            design=targets.design_parts(agreement),
            target={"rows": model.rows[kept] + 1, "y": model.y[kept]},
            x=model.x[kept],
            offset=model.offset[kept],
            family={"name": type(family).__name__, "link": link, **variance},
        )
        _compare(estimate, rows, found["estimate"], found["cov"], "svyglm", targets.intended.se[rows], own)
        df = estimate.df[rows]
        same_df = df[0] == found["df"][0] or (
            _counts_df_as_r(targets) and options["df"] is None and df[0] > 0
        )
        own.compare("df", estimate.index[rows], df, found["df"], "svyglm", comparable=same_df)
        if not same_df:
            agreement.note(OWN_DF)
        if 1 < width <= df[0] + width - 1 and options["df"] is None:
            ours = estimate.wald_test(np.eye(len(estimate))[rows[1:]])
            labels = [f"all but {estimate.index[start]}: {name}" for name in ("statistic", "p_value")]
            own.compare(
                "test", labels, ours.iloc[[0, 3]], found["test"], "regTermTest", [0, 1], [True, same_df]
            )
    agreement.include(own)
