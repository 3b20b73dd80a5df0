"""An imputed fit in words and pictures."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gapsmooth.estimands.design import Design
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.report.summary import Summary
from gapsmooth.survey.bounds import plausible_range
from gapsmooth.survey.diagnostics import Diagnostics
from gapsmooth.survey.draws import balanced_draws
from gapsmooth.survey.item import ImputedItem

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(design: Design, item: ImputedItem, found: Diagnostics, mean: Estimate) -> Summary:
    sample, asked = item.sample, found.respondents + found.nonrespondents
    rows = f"{asked:,}"
    for count, why in ((np.sum(~sample.sampled), "of zero weight"), (np.sum(~item.eligible), "not eligible")):
        rows += f", besides {count:,} {why}" if count else ""
    facts = {
        "Design": repr(design),
        "Rows": rows,
        "Response": (
            f"{found.respondents:,} observed, {found.nonrespondents:,} imputed: "
            f"{found.respondents / asked:.1%}, or {found.response_rate:.1%} weighted"
        ),
        "Method": f"{item.method}, with {item.learner_name}",
        "Predictors": ", ".join(map(str, sample.predictors)) or "none",
    }
    if sample.left_out:
        facts["Left out"] = "; ".join(f"{label} ({why})" for label, why in sample.left_out.items())
    if sample.drawn:
        facts["Gaps drawn"] = f"{', '.join(map(str, sample.drawn))} ({len(item.estimators)} times)"
    ends = zip(("at least", "at most"), plausible_range(sample.answers, sample.bounds), strict=True)
    limits = [f"{side} {end:.6g}" for side, end in ends if np.isfinite(end)]
    if sample.levels is None and limits:
        facts["Bounds"] = f"imputed values are {' and '.join(limits)}, if the totals allow"
    facts["Held-out fit"] = f"R² = {found.held_out_r2:.3f}"
    if found.nonrespondents:
        facts |= _response_facts(item, found) | _variance_facts(mean)
    cautions = found.cautions()
    if item.method == "plugin" and found.nonrespondents:
        cautions.append(
            "The plug-in interval does not count the learner's bias, and can cover far under 95%."
        )
    return Summary(f"Imputation of {item.label}", facts, [mean], cautions)


def _response_facts(item: ImputedItem, found: Diagnostics) -> dict[str, str]:
    sample = item.sample
    lowest = [
        np.quantile(item.probability[rows & sample.sampled], 0.01) for rows in (sample.donors, sample.missing)
    ]
    facts = {
        "Overlap": (
            f"99% of response probabilities exceed {lowest[0]:.2f} among respondents, "
            f"{lowest[1]:.2f} among nonrespondents; {found.unsupported.sum():,} rows are unsupported"
        ),
        "Weights": (
            f"{found.effective_respondents:,.0f} effective respondents; "
            f"the largest holds {found.largest_weight_share:.1%} of the weight"
        ),
    }
    if found.psu_gap_share is not None:
        facts["Gaps by PSU"] = (
            f"the worst has {found.psu_gap_share:.1%} of the gaps, {found.psu_weight_share:.1%} of the weight"
        )
    if not item.column.is_categorical:
        observed, imputed = (
            np.average(item.filled[rows, 0], weights=sample.weight[rows])
            for rows in (sample.donors, sample.missing)
        )
        facts["Means"] = f"{observed:.5g} observed, {imputed:.5g} imputed"
    return facts


def _variance_facts(mean: Estimate) -> dict[str, str]:
    variance = np.sum(mean.se**2)
    if not variance > 0 or mean.nonresponse_variance is None or mean.naive_se is None:
        return {}
    share = min(np.sum(mean.nonresponse_variance) / variance, 1.0)
    facts = {"Variance": f"{1 - share:.0%} from sampling, {share:.0%} from nonresponse"}
    if len(mean) == 1:
        facts["Standard error"] = (
            f"{mean.se[0]:.3g}; {mean.naive_se[0]:.3g} if imputed values passed for observed"
        )
    return facts


def plot_fit(item: ImputedItem, found: Diagnostics) -> "Figure":
    from gapsmooth.report.survey_plots import plot_imputation

    sample = item.sample
    rows = pd.DataFrame({"value": sample.y, "weight": sample.weight, "probability": item.probability})
    rows["imputed"], rows["unsupported"], rows["final_weight"] = sample.missing, False, np.nan
    if sample.missing.any():
        rows.loc[sample.missing, "value"] = balanced_draws(item)
        rows.loc[sample.missing, "unsupported"] = found.unsupported
    rows.loc[sample.donors, "final_weight"] = sample.weight[sample.donors] * item.factor
    if sample.levels is None:
        rows["predicted"] = item.predicted[:, 0]
    else:
        names = item.column.levels
        rows["level"] = rows["value"].map(lambda code: str(names[int(code)]) if names else f"{code:g}")
    if sample.psu is not None:
        rows["psu"] = sample.psu
    return plot_imputation(rows[sample.sampled], str(item.label))
