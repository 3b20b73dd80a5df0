"""`regress`: a regression curve from incomplete data."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gapsmooth.curves import em, treatments
from gapsmooth.curves.corrections import can_freeze, required_pairs
from gapsmooth.curves.curve import Curve
from gapsmooth.curves.fitting import fit_all
from gapsmooth.curves.sample import Sample
from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import as_labels, get_column, listing
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.origin import Origin
from gapsmooth.multiple.choosing import choose_columns
from gapsmooth.multiple.imputations import Imputations, frame_and_design
from gapsmooth.multiple.imputing import multiple_impute
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother

METHODS = ("multiple", "em", "conditional_mean", "complete_case")


def regress(
    data: Any,
    y: Hashable,
    x: Any = None,
    learner: Smoother | None = None,
    missing: str = "multiple",
    m: int = 20,
    auxiliary: Any = None,
    *,
    eligible: Mapping[Any, Hashable] | None = None,
    n_iter: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Curve:
    """Estimate r(x) = E[y | x] from a frame, a `Design` or `Imputations`, with values missing at random.

    The learner is fitted to each of m completed samples, giving r_t(x) with variance U_t(x). Then

        r(x) = mean r_t(x),    variance = mean U_t(x) + (1 + 1/m) Σ (r_t(x) - r(x))² / (m - 1).

    Under a design, fits are weighted, and U_t and the complete-data degrees of freedom are the design's.

    Parameters
    ----------
    x
        The covariates. By default, every column but identifiers, the design's and the auxiliary ones.
    learner
        Any smoother; `Additive()` by default. For intervals that cover, an additive curve is smoothed a
        little less than by REML, and a kernel's is refitted as a local quadratic.
    missing
        "multiple" imputes compatibly with a nonlinear curve. "em" fits one curve to fractionally weighted
        rows, and takes its variance from the imputations. "conditional_mean" (biased, with no interval)
        and "complete_case" (with none if gaps go with the outcome) are there for comparison.
    auxiliary
        Columns that help to impute, but are not covariates of the curve.
    eligible, n_iter
        Skip patterns and sweeps, as in `multiple_impute`.
    """
    imputations = data if isinstance(data, Imputations) else None
    frame, design = frame_and_design(data) if imputations is None else (imputations.data, imputations.design)
    learner, auxiliary = Additive() if learner is None else learner, as_labels(auxiliary)
    _check_options(learner, missing, imputations is not None, bool(auxiliary or eligible))
    x, notes = _covariates(frame, design, y, x, auxiliary)
    sample = Sample.of(frame, design, y, x)
    if not eligible:  # Otherwise the imputer looks, in the rows that were asked.
        sample.refuse_undeclared_codes(frame)

    if missing == "complete_case":
        treatment = treatments.by_dropping(sample)
    elif missing == "conditional_mean":
        treatment = treatments.by_conditional_means(sample, learner)
    else:
        # An imputed outcome adds only noise, unless something beyond the covariates went into it.
        with_outcome = missing == "multiple" and bool(auxiliary or design or imputations)
        pairs = required_pairs(learner, sample.usable().features)
        imputations = imputations or multiple_impute(
            data, m, n_iter, y, columns=x + auxiliary, eligible=eligible, interactions=pairs,
            random_state=random_state, n_jobs=n_jobs,
        )  # fmt: skip
        treatment = treatments.by_imputations(sample, imputations, with_outcome)

    completions, example = treatment.completions, treatment.completions[0]
    tuned, pooled = fit_all(learner, completions, n_jobs)
    if missing == "em" and completions.cells:
        centre = em.fit_by_em(frame, sample.usable(), pairs, tuned, example, random_state)
        no_interval = em.NO_INTERVAL if em.strays(centre, pooled, example) else None
        pooled = replace(pooled, centre=centre.predict)
        method = f"EM, with the variance of {treatment.method}"
        treatment = replace(treatment, method=method, no_interval=no_interval)
    facts = {"Learner": type(learner).__name__, "Gaps": treatment.method}
    facts |= {"Design": repr(design)} if design else {}
    notes += [*treatment.notes, *_notes(sample, example)]
    observed = sample.features.take(example.rows)
    curve = Curve(pooled, observed, example, facts, notes, imputations, treatment.no_interval)
    curve.origin = Origin("regress", completions, (clone(tuned), pooled))
    return curve


def _covariates(
    frame: pd.DataFrame, design: Design | None, y: Hashable, x: Any, auxiliary: list[Hashable]
) -> tuple[list[Hashable], list[str]]:
    """Their labels, and a note on each column that the default leaves out."""
    get_column(frame, y)
    notes = []
    if x is None:
        roles = choose_columns(frame, design, None, keep=[y, *auxiliary])
        left_out = roles.unused | roles.barred.get(y, {})
        usable = [label for label in roles.used if label not in left_out]
        x = [label for label in usable if label != y and label not in auxiliary]
        notes = [f"Left out: {label!r} ({why})." for label, why in left_out.items() if label != y]
    x = list(dict.fromkeys(as_labels(x)))
    if not x or y in x:
        raise DataError(f"x must name at least one covariate, and not the outcome {y!r}.")
    return x, notes


def _check_options(learner: Any, missing: str, already_imputed: bool, guides_imputer: bool) -> None:
    if not isinstance(learner, Smoother):
        raise DataError(f"learner is {learner!r}. Give a gapsmooth smoother, such as Additive() or Kernel().")
    one_of("missing", missing, METHODS)
    if already_imputed and (missing != "multiple" or guides_imputer):
        raise DataError(
            "These data are already imputed. To use missing=, auxiliary= or eligible=, pass the frame."
        )
    if guides_imputer and missing != "multiple":
        raise DataError(f"auxiliary= and eligible= work with missing='multiple', not with {missing!r}.")
    if missing == "em" and not can_freeze(learner):
        raise DataError("missing='em' takes Additive, Kernel or Linear. For other learners, use 'multiple'.")
    if missing == "em" and isinstance(learner, Additive) and learner.reweight:
        raise DataError("missing='em' cannot reweight rows. Use missing='multiple', or leave reweight off.")


def _notes(sample: Sample, fitted: Sample) -> list[str]:
    """Account for every row that was not fitted, and every gap that was kept."""
    unused = np.ones(len(sample.y), dtype=bool)
    unused[fitted.rows] = False
    notes = []
    causes = {
        "have no weight": sample.weight == 0,
        "have no outcome": np.isnan(sample.y),
        "lack a covariate": unused,
    }
    for cause, rows in causes.items():
        if count := np.sum(rows & unused):
            notes.append(f"{count:,} of {len(unused):,} rows {cause}, and were not fitted.")
        unused = unused & ~rows
    if count := np.isnan(sample.y[fitted.rows]).sum():
        notes.append(f"The outcome was imputed in {count:,} rows.")
    kept = np.isnan(fitted.features.values).any(axis=0)
    if kept.any():
        names = listing(name for name, gappy in zip(fitted.features.names, kept, strict=True) if gappy)
        notes.append(f"Gaps that were not imputed count as a group of their own, in {names}.")
    if sample.outcome.is_categorical:
        notes.append(
            f"The curve is the chance that {sample.outcome.name!r} is {sample.outcome.levels[-1]!r}."
        )
    return notes
