"""A curve in words and tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gapsmooth.curves import effects
from gapsmooth.curves.estimator import Estimator
from gapsmooth.curves.fits import Fits
from gapsmooth.curves.significance import effect_test
from gapsmooth.curves.sweeps import Sweep
from gapsmooth.report.summary import Summary, Table


def tests(estimator: Estimator, sweeps: Sequence[Sweep]) -> pd.DataFrame:
    table = pd.DataFrame([effect_test(estimator, sweep) for sweep in sweeps])
    table.insert(
        0, "n_missing", [np.isnan(sweep.observed.values[:, sweep.position]).sum() for sweep in sweeps]
    )
    return table


def summary(
    estimator: Estimator, sweeps: Sequence[Sweep], subgroups: Sequence[Sweep] | None, average: bool,
    level: float, facts: Mapping[str, str], cautions: Sequence[str],
) -> Summary:  # fmt: skip
    kind = {"response": "Differences", "link": "Differences on the link scale"}.get(
        effects.usual_scale(estimator), f"{estimator.family.ratio}s".capitalize()
    )
    where = "averaged over the sample" if average else "adjusted for the other covariates"
    limits = f"; {100 * level:g}% limits" if estimator.offered else ""
    tables = [
        Table("Effect of each covariate", _shown_tests(estimator, sweeps)),
        Table(f"{kind}, {where}{limits}", _shown_effects(estimator, sweeps, average, level)),
    ]
    if subgroups is not None:
        by = subgroups[0].observed.names[subgroups[0].by or 0]
        tables += [
            Table(
                f"Does the effect differ by {by}?",
                _shown_tests(estimator, subgroups).drop(columns="n_missing"),
            ),
            Table(f"{kind} by {by}{limits}", _shown_effects(estimator, subgroups, average, level)),
        ]
    title = f"Curve of {estimator.fits.completions.sample.response.name}"
    return Summary(title, facts, [table for table in tables if len(table.frame)], cautions)


def model_facts(fits: Fits) -> dict[str, str]:
    """What the curve is, and which interactions it holds."""
    response, facts = fits.completions.sample.response, {}
    if not response.family.is_linear:
        kind = "proportional hazards" if response.family.name == "cox" else f"{response.family.name} family"
        facts["Curve"] = f"{response.meaning} ({kind})"
    if fits.tuning is not None and len((basis := fits.tuning.model.basis).columns) > 1:
        joint = [" × ".join(str(basis.columns[j].name) for j in own) for own in basis.interactions]
        shrunk = any(block.shared for block in basis.blocks)
        facts["Interactions"] = (
            ", ".join(joint or ["none"]) + shrunk * "; lines may differ slightly by subgroup"
        )
    return facts


def _shown_tests(estimator: Estimator, sweeps: Sequence[Sweep]) -> pd.DataFrame:
    table = tests(estimator, sweeps).round({"fmi": 2, "statistic": 1})
    rounding = 1e-6 * estimator.fits.completions[0].y.std() * estimator.fits.family.is_linear
    table["span"] = table["span"].mask(table["span"] < rounding, 0).map("{:.3g}".format)
    table["p_value"] = ["<0.0001" if p < 1e-4 else f"{p:.4f}" for p in table["p_value"]]
    return table if estimator.offered else table[["n_missing", "span"]]


def _shown_effects(
    estimator: Estimator, sweeps: Sequence[Sweep], average: bool, level: float
) -> pd.DataFrame:
    table = effects.comparisons(estimator, sweeps, average, None, level)
    shown = ["estimate", "lower", "upper"] if estimator.offered else ["estimate"]
    words = table[shown].map("{:.4g}".format)
    return words if table["supported"].all() else words.assign(supported=table["supported"])
