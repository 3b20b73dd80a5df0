"""Estimates after imputation, against survey on the completed and on the linearised values."""

from dataclasses import replace

import numpy as np

from gapsmooth.data.columns import numeric_values
from gapsmooth.design.domains import Domains
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.influence import Influence
from gapsmooth.estimands.items import Totals
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement
from gapsmooth.r.checks.targets import LEAST_SE, Targets
from gapsmooth.r.columns import Parts
from gapsmooth.survey.fit import ImputedFit

NO_COUNTERPART = (
    "R has no counterpart for the imputed values themselves, for the linearised values, or for the intervals "
    "after imputation. It recomputed what follows from those values."
)
CORRECTED = (
    "Outside the planned domains, and for a distribution function, the estimate adds a correction to the "
    "completed file's, and differs from it."
)
FPC_TERM = (
    "A finite-population correction must not shrink the variance due to nonresponse, so gapsmooth adds a "
    "term that R lacks. The sampling variance is se² without it."
)


def check_fit(fit: ImputedFit, agreement: Agreement) -> None:
    """The total and the mean, and the total again from the file that `completed` gives."""
    agreement.title = "Imputed fit"
    total = fit.total()
    for name, estimate in (("total", total), ("mean", fit.mean())):
        own = agreement.part()
        check_imputed_estimate(estimate, targets := Targets(estimate, own), own)
        agreement.include(own, name)
    item = fit.item
    if item.sample.levels is not None:
        agreement.note("completed() draws categories at random, so R was given their imputed probabilities.")
        return
    rows = np.flatnonzero(item.eligible & fit.design.in_sample)
    values = numeric_values(fit.completed()[item.label].iloc[rows])
    found = worker.call(
        "check_estimates",
        design=targets.design_parts(agreement),
        statistic="svytotal",
        targets=[{"rows": rows + 1, "y": values, "df": np.inf, "deff": "replace"}],
        level=total.level,
    )
    row = f"total: {item.label}, from completed()"
    agreement.compare("estimate", [row], total.estimate, found["estimate"], "svytotal", total.se)


def check_imputed_estimate(estimate: Estimate, targets: Targets, agreement: Agreement) -> None:
    if (
        targets.estimand not in ("total", "mean", "ratio", "proportion", "cdf")
        or targets.options.get("standardize") is not None
    ):
        agreement.note(
            "R has no counterpart for this doubly robust estimate. Check the mean(), proportion() or cdf() "
            "that it is made from, or the same analysis of the fit's imputations."
        )
        return
    design, rows, labels = targets.design, targets.rows, targets.labels
    sides, added, corrected = [], [], []
    for members, value in targets:
        top, bottom = _totals(targets, members, value)
        added.append(_added_variance(targets, top, bottom))
        sides.append({"top": _describe(top), "bottom": None if bottom is None else _describe(bottom)})
        corrected.append(any(_is_corrected(side, design.weights) for side in (top, bottom)))
    found = worker.call("check_scores", design=targets.design_parts(agreement), targets=sides)

    # On the whole sample a total, mean or ratio must be the completed file's: nothing excuses it there.
    whole = not targets.by and targets.options["where"] is None
    exact = ~np.array(corrected) | (whole and targets.estimand in ("total", "mean"))
    intended = targets.intended
    offered, size = ~np.isnan(intended.se[rows]), LEAST_SE * np.abs(intended.estimate[rows])
    assert estimate.naive_se is not None
    function = "svytotal" if targets.estimand == "total" else "svytotal, svycontrast"
    scale = np.fmax(intended.se[rows], size)
    agreement.compare("estimate", labels, estimate.estimate[rows], found["completed"], function, scale, exact)
    naive = estimate.naive_se[rows]
    agreement.compare("naive_se", labels, naive, found["naive_se"], function, scale, offered)
    sampling = estimate.se[rows] ** 2 - np.array(added)
    agreement.compare("sampling variance", labels, sampling, found["se"] ** 2, function, scale**2, offered)
    agreement.note(NO_COUNTERPART)
    for applies, note in ((not exact.all(), CORRECTED), (any(added), FPC_TERM)):
        if applies:
            agreement.note(note)


def _totals(targets: Targets, members: np.ndarray, value: float | None) -> tuple[Totals, Totals | None]:
    item, domain = targets.item, Domains(members.astype(np.intp) - 1, 1)
    if value is None:
        top = item.totals(domain)
    elif targets.estimand == "cdf":
        top = item.cumulative_totals(domain, np.array([[value]]))
    else:
        top = item.level_totals(domain, np.array([value]))
    if targets.denominator is not None:
        return top, targets.denominator.totals(domain)
    ones = domain.spread(np.ones((len(members), 1)))
    return top, None if targets.estimand == "total" else Totals(targets.design.weights @ ones, ones)


def _added_variance(targets: Targets, top: Totals, bottom: Totals | None) -> float:
    """The part of the variance that is not the design variance of the scores."""
    linear = Influence.of(targets.design, targets.item, top)
    if bottom is not None:
        linear = linear.over(Influence.of(targets.design, targets.denominator or targets.item, bottom))
    whole, sampling = (
        part.variances().total.diagonal() for part in (linear, replace(linear, nonresponse=()))
    )
    return (whole - sampling).item()


def _describe(totals: Totals) -> Parts:
    completed = totals.scores if totals.naive is None else totals.naive
    return {
        "estimate": totals.estimate,
        "linearised": totals.scores.toarray(),
        "completed": completed.toarray(),
    }


def _is_corrected(totals: Totals | None, weights: np.ndarray) -> bool:
    if totals is None or totals.naive is None:
        return False
    return bool(np.abs(weights @ totals.naive - totals.estimate) > 1e-10 * (weights @ abs(totals.naive)))
