"""`check`: recompute a result in R."""

from numbers import Real
from typing import Any

from gapsmooth.curves.curve import Curve
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.routes import OneTable
from gapsmooth.estimands.table import Table
from gapsmooth.multiple.analyses import with_the_same_rows
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.multiple.pooling import PooledEstimate
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement
from gapsmooth.r.checks.analyses import (
    check_association,
    check_function_of_totals,
    check_glm,
    check_inequality,
)
from gapsmooth.r.checks.curves import check_curve
from gapsmooth.r.checks.derived import check_derived
from gapsmooth.r.checks.designs import check_design
from gapsmooth.r.checks.estimates import check_estimate
from gapsmooth.r.checks.imputed import check_fit, check_imputed_estimate
from gapsmooth.r.checks.pooling import check_imputations, check_pooled
from gapsmooth.r.checks.targets import Targets
from gapsmooth.survey.fit import ImputedFit
from gapsmooth.survey.joint_fit import JointFit
from gapsmooth.survey.joint_fits import ImputedFits

NO_ORIGIN = (
    "This result does not know what it was made from: it was built by hand, deep-copied or unpickled. "
    "Compute it again, and check that."
)


def check(obj: Any, *, at: Any = None, tolerance: float = 1e-8) -> Agreement:
    """Recompute in R whatever R can: a table of our figures, R's, the difference, and whether they agree.

    It takes a `Design`, an `Estimate` (complete, imputed, pooled or derived), an imputed fit,
    `Imputations` or a `Curve`. `at` is a frame of points at which to check a curve; by default, some rows of
    its data. R runs in a process of its own, so nothing in yours changes.
    """
    if not isinstance(obj, Design | Estimate | ImputedFit | JointFit | ImputedFits | Imputations | Curve):
        raise DataError(
            f"Cannot check a {type(obj).__name__}. Give a Design, an Estimate, an imputed fit, Imputations "
            "or a Curve."
        )
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < 1:
        raise DataError(
            f"tolerance={tolerance!r} must be a relative difference from 0 to below 1, such as 1e-8."
        )
    if at is not None and not isinstance(obj, Curve):
        raise DataError("at= gives the points of a curve, and this is not a Curve.")
    if isinstance(obj, Estimate | Curve) and obj.origin is None:
        raise DataError(NO_ORIGIN)
    agreement = Agreement(getattr(obj, "title", type(obj).__name__), float(tolerance), {})
    worker.take_versions()
    if isinstance(obj, Design):
        check_design(obj, agreement)
    elif isinstance(obj, Estimate):
        _check_any_estimate(obj, agreement)
    elif isinstance(obj, Imputations):
        check_imputations(obj, agreement)
    elif isinstance(obj, Curve):
        check_curve(obj, at, agreement)
    else:
        for fit in obj.values() if isinstance(obj, ImputedFits) else [obj]:
            if isinstance(fit, JointFit):
                _check_any_estimate(fit.mean(), agreement)
            else:
                check_fit(fit, agreement)
    agreement.versions = worker.take_versions()
    return agreement


def _check_any_estimate(estimate: Estimate, agreement: Agreement) -> None:
    origin = estimate.origin
    if origin is None:
        agreement.note("Results that come from statsmodels, or were built by hand, are taken as they are.")
    elif origin.slopes:
        check_derived(estimate, agreement)
        for base, _ in origin.slopes:
            _check_any_estimate(base, own := agreement.part())
            agreement.include(own, f"from {base.title}")
    elif origin.name == "pool":
        check_pooled(estimate, origin, agreement)
        for number, part in enumerate(origin.source, 1):
            _check_any_estimate(part, own := agreement.part())
            agreement.include(own, f"imputation {number}")
    elif isinstance(route := origin.source._route(origin), OneTable):
        _check_one_table(estimate, Targets(estimate, agreement), agreement)
    else:
        parts = []
        for number, table in enumerate(route.tables(origin), 1):
            parts.append(next(table.answers(origin)).estimate)
            own = agreement.part()
            _check_one_table(parts[-1], Targets(parts[-1], own, origin, table), own)
            agreement.include(own, f"imputation {number}")
        check_pooled(
            estimate, Origin("pool", with_the_same_rows(parts, origin), options={"df": None}), agreement
        )
    if isinstance(estimate, Table):
        _check_test(estimate, agreement)


def _check_one_table(estimate: Estimate, targets: Targets, agreement: Agreement) -> None:
    if targets.estimand == "glm":
        check_glm(estimate, targets, agreement)
    elif targets.estimand != "correlation" and any(item.imputed is not None for item in targets.items):
        check_imputed_estimate(estimate, targets, agreement)
    elif targets.estimand in ("gini", "poverty_rate"):
        check_inequality(estimate, targets, agreement)
    elif targets.estimand == "correlation" or targets.options.get("standardize") is not None:
        check_function_of_totals(estimate, targets, agreement)
    else:
        check_estimate(estimate, targets, agreement)


def _check_test(table: Table, agreement: Agreement) -> None:
    if table.cells.n_imputed is None and not isinstance(table.cells, PooledEstimate):
        check_association(table, Targets(table.cells, agreement.part()), agreement)
    else:
        agreement.note("R has no Rao-Scott test after imputation. It rests on the cells' covariance.")
