"""`regress`: a regression curve from incomplete data."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.curves import em, treatments
from gapsmooth.curves.curve import Curve
from gapsmooth.curves.describing import model_facts
from gapsmooth.curves.estimator import Estimator
from gapsmooth.curves.fits import Fits
from gapsmooth.curves.fitting import complete_df, fit_all
from gapsmooth.curves.reading import read_table
from gapsmooth.curves.sample import Completions, CurveRows
from gapsmooth.curves.support import Support
from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import as_labels, listing
from gapsmooth.data.survival import Survival
from gapsmooth.errors import DataError, collect_cautions
from gapsmooth.estimands.origin import Origin
from gapsmooth.multiple.imputations import Imputations, frame_and_design
from gapsmooth.multiple.imputing import multiple_impute
from gapsmooth.multiple.rules import Bound, Rules
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother

METHODS = ("multiple", "em", "conditional_mean", "complete_case")


def regress(
    data: Any,
    y: Hashable | Survival,
    x: Any = None,
    learner: Smoother | None = None,
    missing: str = "multiple",
    m: int = 20,
    auxiliary: Any = None,
    *,
    family: object = None,
    exposure: Hashable | None = None,
    bounds: Mapping[Hashable, Sequence[Bound]] | None = None,
    sums: Mapping[Hashable, Sequence[Hashable]] | None = None,
    derived: Mapping[Hashable, Callable[[pd.DataFrame], Any]] | None = None,
    within: Mapping[Hashable, Hashable] | None = None,
    eligible: Mapping[Hashable, Hashable] | None = None,
    n_iter: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Curve:
    """Estimate r(x) = E[y | x] from a frame, a `Design` or `Imputations`, with values missing at random.

    The learner is fitted to each of m completed samples, giving r_t(x) with variance U_t(x). Then, on the
    scale of the family's link,

        r(x) = mean r_t(x),    variance = mean U_t(x) + (1 + 1/m) Σ (r_t(x) - r(x))² / (m - 1).

    Under a design, fits are weighted, and U_t and the complete-data degrees of freedom are the design's.

    Parameters
    ----------
    y
        The outcome: a number, a column with two values, or `Survival(time, event)` for proportional hazards.
    x
        The covariates. By default, every column but identifiers, the design's and the auxiliary ones.
    learner
        Any smoother; `Additive()` by default. `Additive` and `Linear` fit on the scale of the link. The
        others estimate the mean itself, and take neither an exposure nor survival.
    missing
        "multiple" imputes compatibly with a nonlinear curve. "em" fits one curve to fractionally weighted
        rows, and takes its variance from the imputations. "conditional_mean" (biased, with no interval)
        and "complete_case" (with none if gaps go with the outcome) are there for comparison.
    auxiliary
        Columns that help to impute, but are not covariates of the curve.
    family
        "gaussian", "binomial", "poisson", "negative_binomial", "gamma", "tweedie", or a statsmodels family.
        By default "binomial" for two values, "poisson" with an exposure, and otherwise "gaussian".
    exposure
        A column of time at risk. The curve is then a rate.
    bounds, sums, derived, within, eligible, n_iter
        The rules of the table and the sweeps, as in `multiple_impute`.

    Returns
    -------
    Curve
        With `predict`, `effect`, `contrast`, `slope`, `test`, `summary` and `plot`.

    Examples
    --------
    >>> air = gs.datasets.load("airquality")
    >>> curve = gs.regress(air, "Ozone", x=["Solar.R", "Wind", "Temp"], family="gamma")
    >>> ratios = curve.effect("Temp", grid=[80, 90], baseline=70, scale="ratio")
    """
    imputations = data if isinstance(data, Imputations) else None
    frame, design = frame_and_design(data) if imputations is None else (imputations.data, imputations.design)
    learner, auxiliary = Additive() if learner is None else learner, as_labels(auxiliary)
    rules = Rules(bounds, sums, derived, within, eligible)
    _check_options(learner, missing, imputations is not None, bool(auxiliary or rules))
    with collect_cautions(frame) as cautions:
        stated = _stated_family(learner, family)
        table = read_table(
            frame, design, y, x, auxiliary, stated, exposure, rules, imputations, missing == "multiple"
        )
        sample, response = table.sample, table.sample.response
        if len(response.labels) > 1 and not learner.has_model:
            raise DataError("Survival and exposures need a model with a link. Use Additive() or Linear().")
        if missing == "em":
            em.check_em(learner, response.family)

        if missing == "complete_case":
            treatment = treatments.by_dropping(sample)
        elif missing == "conditional_mean":
            treatment = treatments.by_conditional_means(sample, learner)
        else:
            # An imputed outcome adds only noise, unless something beyond the covariates went into it.
            informed = (
                auxiliary or design or imputations or rules or table.has_limits or len(response.labels) > 1
            )
            pairs = learner.stated_interactions(sample.usable().features)
            imputations = imputations or multiple_impute(
                data, m, n_iter, y, family=response.choice, exposure=exposure, columns=table.x + auxiliary,
                interactions=pairs, random_state=random_state, n_jobs=n_jobs, **rules.keywords(),
            )  # fmt: skip
            treatment = treatments.by_imputations(
                sample, imputations, missing == "multiple" and bool(informed)
            )

        fits: Fits = (imputed := fit_all(learner, treatment.completions, n_jobs))
        if missing == "em" and treatment.completions.cells:
            fits = em.fit_by_em(frame, imputed, pairs, random_state)
            method = f"EM, with the variance of {treatment.method}"
            treatment = replace(
                treatment, method=method, no_interval=em.NO_INTERVAL if em.strays(fits) else None
            )

    example = treatment.completions[0]
    observed = sample.take(example.rows)
    seen = observed.has_outcome
    support = Support(observed.features.take(seen), example.features.take(seen))
    estimator = Estimator(fits, response.family, complete_df(fits), support, treatment.no_interval is None)
    facts = {"Learner": type(learner).__name__, **model_facts(fits), "Gaps": treatment.method}
    facts |= {"Design": repr(design)} if design else {}
    notes, cautions = [*table.notes, *_notes(treatment.completions, sample)], [*cautions, *treatment.cautions]
    curve = Curve(estimator, observed.features, facts, notes, cautions, imputations, treatment.no_interval)
    curve.origin = Origin("regress", treatment.completions, (learner, estimator))
    return curve


def _stated_family(learner: Smoother, family: object) -> object:
    """The family given to `regress`, or else to the learner."""
    own = learner.get_params(deep=False).get("family")
    if own is not None and family is not None and own != family:
        raise DataError(f"family is {family!r}, but the learner's is {own!r}. Give it once.")
    return own if family is None else family


def _check_options(learner: object, missing: str, already_imputed: bool, guides_imputer: bool) -> None:
    if not isinstance(learner, Smoother):
        raise DataError(f"learner is {learner!r}. Give a gapsmooth smoother, such as Additive() or Kernel().")
    one_of("missing", missing, METHODS)
    guides = "auxiliary= and the rules of a table, such as eligible= and bounds="
    if already_imputed and (missing != "multiple" or guides_imputer):
        raise DataError(f"These data are already imputed. To use missing=, {guides}, pass the frame.")
    if guides_imputer and missing != "multiple":
        raise DataError(f"{guides}, work with missing='multiple', not with {missing!r}.")


def _notes(completions: Completions, sample: CurveRows) -> list[str]:
    """Account for every row that was not fitted, and every gap that was kept."""
    fitted, unused = completions[0], np.ones(len(sample), dtype=bool)
    unused[fitted.rows] = False
    asked = np.ones(len(sample), dtype=bool) if completions.asked is None else completions.asked[0]
    notes = []
    causes = {
        "have no weight": sample.weight == 0,
        "were not asked the outcome": ~asked,
        "have no outcome": ~sample.has_outcome,
        "have no exposure": ~sample.at_risk,
        "lack a covariate": unused,
    }
    for cause, rows in causes.items():
        if count := np.sum(rows & unused):
            notes.append(f"{count:,} of {len(unused):,} rows {cause}, and were not fitted.")
        unused = unused & ~rows
    if count := np.sum(~sample.has_outcome[fitted.rows]):
        notes.append(f"The outcome was imputed in {count:,} rows.")
    kept = np.isnan(fitted.features.values).any(axis=0)
    if kept.any():
        names = listing(name for name, gappy in zip(fitted.features.names, kept, strict=True) if gappy)
        notes.append(f"Gaps that were not imputed count as a group of their own, in {names}.")
    if sample.response.column.is_categorical and sample.response.yes is None:
        notes.append(
            f"The curve is the chance that {sample.response.y!r} is {sample.response.column.levels[-1]!r}."
        )
    return notes
