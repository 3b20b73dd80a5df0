"""`impute`: from a design and an item to a fit."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of, whole_number
from gapsmooth.data.columns import read_column
from gapsmooth.data.frames import as_labels, get_column
from gapsmooth.data.limits import check_limit
from gapsmooth.data.missing_codes import refuse_undeclared_codes
from gapsmooth.design.domains import read_mask
from gapsmooth.design.groups import read_groups
from gapsmooth.errors import DataError, cautions_so_far, collect_cautions
from gapsmooth.estimands.design import Design
from gapsmooth.multiple.preparing import Prepared
from gapsmooth.multiple.rules import Rules
from gapsmooth.runtime.progress import track
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.survey.bounds import item_bounds
from gapsmooth.survey.joint import Joint, for_each
from gapsmooth.survey.joint_fits import ImputedFits
from gapsmooth.survey.learning import prepared_learner
from gapsmooth.survey.plugin import PluginItem
from gapsmooth.survey.predictors import choose_predictors
from gapsmooth.survey.preparing import prepared_sample
from gapsmooth.survey.psus import psu_codes
from gapsmooth.survey.sample import Sample
from gapsmooth.survey.targeted import TargetedItem

METHODS = {kind.method: kind for kind in (TargetedItem, PluginItem)}
FEWEST_RESPONDENTS = 20


@collect_cautions()
def impute(
    design: Any,
    y: Any,
    x: Any = None,
    *,
    learner: Any = None,
    method: str = "targeted",
    domains: Any = None,
    eligible: Any = None,
    bounds: Any = None,
    sums: Mapping[Hashable, Sequence[Hashable]] | None = None,
    derived: Mapping[Hashable, Callable[[pd.DataFrame], Any]] | None = None,
    within: Mapping[Hashable, Hashable] | None = None,
    m: int = 20,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Any:
    """Impute a survey item, for estimates whose standard errors count the imputation.

    Response may depend on the predictors, but not otherwise on the item itself.

    Parameters
    ----------
    design
        A `Design`, or a frame, which is taken as a simple random sample.
    y
        The item's column, for an `ImputedFit`; or a list of them, for `ImputedFits`.
    x
        The predictors; by default every usable column. Their own gaps are drawn, and the draws counted in
        the variance. Several items also predict one another.
    learner
        A smoother, or any scikit-learn regressor or, for categories, classifier. The default mixes a
        forest with additive models whose family suits the item.
    method
        "targeted" is doubly robust. "plugin" fills in the learner's predictions as they are.
    domains
        Columns in each of whose levels the completed file's total should equal the estimate.
    eligible
        A boolean column or mask marking who was asked. The others are not donors, imputed or counted.
    bounds
        (lowest, highest) for imputed values, with None for an open side. Either side may be a column.
        By default an item keeps its sign.
    sums, derived, within
        The rules of the table, as in `multiple_impute`.
    m
        The number of joint imputations, which serve any analysis that joins columns with gaps.

    With several items, `eligible` and `bounds` may map each item to its own.

    Returns
    -------
    ImputedFit or ImputedFits
        Every analysis of a complete variable, the completed file, and diagnostics.

    Examples
    --------
    >>> air = gs.datasets.load("airquality")
    >>> fit = gs.impute(air, "Ozone", x=["Wind", "Temp", "Solar.R"])
    >>> mean, filled = fit.mean(), fit.completed(draws=True)
    """
    design = design if isinstance(design, Design) else Design(design)
    one_of("method", method, METHODS)
    if random_state is None:
        random_state = int(np.random.default_rng().integers(2**31))
    whole_number("random_state", random_state, 0)
    labels = list(dict.fromkeys(as_labels(y)))
    if not labels:
        raise DataError("y is empty. Name the column to impute.")
    rules = Rules(for_each(labels, bounds), sums, derived, within)
    predictors = None if x is None else [*as_labels(x), *as_labels(domains)]
    joint = Joint(
        design,
        labels,
        predictors,
        as_labels(domains),
        for_each(labels, eligible),
        rules,
        m,
        random_state,
        n_jobs,
    )
    design, alone = joint.design, [label for label in labels if joint.has_own_fit(label)]

    if x is not None and len(labels) == 1 and alone and labels[0] in as_labels(x):
        raise DataError(f"Column {labels[0]!r} is both the item and a predictor. Take it out of x.")
    asked = {label: rows for label in [*labels, *joint.filters] if (rows := joint.asked(label)) is not None}
    computed = _only_computed(joint)
    items = {}
    # One at a time, so that memory holds only one item's working.
    for label in track(alone, len(alone), "Imputing" if len(alone) > 1 else None):
        own, limits = asked[label], joint.numeric_bounds(label)
        sample = _sample(
            design, label, x, labels, computed, as_labels(domains), own, limits, method, random_state, n_jobs
        )
        with serial_blas():
            sample = prepared_sample(
                sample, learner, method, {name: ~rows[own] for name, rows in asked.items()}
            )
            items[label] = METHODS[method](sample, prepared_learner(learner, sample, method))
        if len(alone) > 1:
            items[label].release_learner()
    fits = ImputedFits(joint, items)
    for label in labels:
        fits[label].cautions = cautions_so_far(design.frame)
    return fits[labels[0]] if labels[0] is y else fits


def _only_computed(joint: Joint) -> list[Hashable]:
    """Derived columns with gaps and no values of their own. Where one is known can give its source away."""
    if not joint.rules.derived:
        return []
    prepared = Prepared.of(joint.given.frame, Rules(derived=joint.rules.derived))
    return [label for label in joint.rules.derived if prepared.is_only_computed(label)]


def _sample(
    design: Design,
    label: Hashable,
    x: Any,
    items: list[Hashable],
    computed: list[Hashable],
    domains: list[Hashable],
    eligible: Any,
    bounds: Any,
    method: str,
    random_state: int,
    n_jobs: int | None,
) -> Sample:
    frame, everyone = design.frame, np.ones(len(design.frame), dtype=bool)
    asked = everyone if eligible is None else read_mask(frame, eligible, design.in_sample, "eligible")
    if label in design.design_columns:
        raise DataError(f"Column {label!r} declares the design, so it cannot be the item. Check y.")
    column, values = read_column(get_column(frame, label)[asked])
    weight, responded = design.weights[asked], ~np.isnan(values)
    answers = values[responded & (weight > 0)]
    if len(answers) < (2 if responded.all() else FEWEST_RESPONDENTS):
        raise DataError(
            f"Column {label!r} has {len(answers)} observed values among {np.sum(weight > 0):,} eligible "
            f"rows of positive weight. An honest standard error needs at least {FEWEST_RESPONDENTS}."
        )
    if column.is_categorical:
        _check_categories(label, len(np.unique(answers)), len(answers), bounds)
    else:
        refuse_undeclared_codes(frame[label], answers)

    planned = [_domain_codes(design, name, asked) for name in domains]
    check_limit("planned domains", sum(c.max() + 1 for c in planned), "domains=", "Leave the rest to by=.")
    candidates = as_labels(x)
    if x is None:
        # By name, so that the order of a file's columns does not steer the forest's draws.
        candidates = sorted(set(frame.columns) - set(design.design_columns), key=repr)
    features, left_out = choose_predictors(
        design,
        [name for name in dict.fromkeys([*candidates, *items]) if name != label and name not in computed],
        np.flatnonzero(asked),
        values,
        item=label,
        named=as_labels(x),
        with_design=method == "targeted",
    )
    return Sample(
        column=column,
        eligible=asked,
        y=values,
        weight=weight,
        features=features,
        left_out=left_out | dict.fromkeys(computed, "derived from columns with gaps"),
        planned=tuple(planned),
        psu=None if (psu := psu_codes(design)) is None else psu[asked],
        bounds=item_bounds(label, answers, bounds),
        random_state=random_state,
        n_jobs=n_jobs,
    )


def _check_categories(label: Hashable, n_levels: int, n_answers: int, bounds: Any) -> None:
    if bounds is not None:
        raise DataError(f"Column {label!r} holds categories, which take no bounds.")
    if n_levels > max(n_answers / 2, 10):
        raise DataError(
            f"Column {label!r} has {n_levels:,} different texts in {n_answers:,} answers, so it is neither "
            "numbers nor categories. Convert it, or group its values."
        )
    check_limit("item levels", n_levels, f"Column {label!r}", "Group its levels.")


def _domain_codes(design: Design, label: Hashable, asked: np.ndarray) -> np.ndarray:
    """Rows of zero weight need no domain, and share a code of their own."""
    counted = asked & (design.weights > 0)
    found, levels = read_groups(get_column(design.frame, label), "A planned domain must be known.", counted)
    codes = np.full(len(asked), len(levels))
    codes[counted] = found
    return codes[asked]
