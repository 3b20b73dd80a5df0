"""Contrasts, arithmetic and exponentials of estimates, against `svycontrast`."""

from collections.abc import Iterator

import numpy as np

from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.routes import OneTable
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement
from gapsmooth.r.checks.expressions import MADE_OF_TOTALS, of_estimates, of_totals
from gapsmooth.r.checks.targets import LEAST_SE, MOST_COVARIANCES, MOST_ROWS, Targets

NO_JOINT_COVARIANCE = (
    "R has no covariance between these estimates, which are not all functions of complete or multiply "
    "imputed totals. The standard error was not compared."
)


def check_derived(estimate: Estimate, agreement: Agreement) -> None:
    assert estimate.origin is not None
    slopes = estimate.origin.slopes
    rows = np.flatnonzero(~np.isnan(estimate.se))[: MOST_ROWS if len(slopes) == 1 else MOST_COVARIANCES]
    if len(rows) < len(estimate):
        agreement.note(
            f"{len(rows)} of {len(estimate):,} rows were checked: the first with a standard error."
        )
    agreement.note("survey has no Welch degrees of freedom, so those and the limits were not compared.")
    if not len(rows):
        return
    variables: dict[tuple[Estimate, int], int] = {}
    expressions = [of_estimates(estimate, row, variables) for row in rows]
    if len(slopes) == 1:
        used = [row for _, row in variables]
        cov = slopes[0][0].cov.to_numpy()[np.ix_(used, used)]
    elif (cov := _joint_covariance(list(variables), agreement)) is None:
        agreement.note(NO_JOINT_COVARIANCE)
    found = worker.call(
        "check_contrasts",
        estimate=np.array([base.estimate[row] for base, row in variables]),
        cov=np.eye(len(variables)) if cov is None else cov,
        expressions=expressions,
    )
    scale = LEAST_SE * sum(
        abs(matrix[rows]) @ np.nan_to_num(np.abs(base.estimate)) for base, matrix in slopes
    )
    for name in ("estimate", "se")[: 1 if cov is None else 2]:
        ours = getattr(estimate, name)[rows]
        agreement.compare(name, estimate.index[rows], ours, found[name], "svycontrast", scale)


def _joint_covariance(rows: list[tuple[Estimate, int]], agreement: Agreement) -> np.ndarray | None:
    """R's own covariance of these rows of several estimates, from their totals in each table."""
    calls = {base: base.origin for base, _ in rows if base.origin is not None}
    is_joint = not all(isinstance(call.source._route(call), OneTable) for call in calls.values())
    tables: dict[Estimate, list[Targets]] = {}
    for base, call in calls.items():
        route = call.source._route(call, is_joint)
        own: Iterator[OneTable] = iter([route]) if isinstance(route, OneTable) else route.tables(call)
        tables[base] = [Targets(base, agreement.part(), call, table) for table in own]
        if call.name not in MADE_OF_TOTALS or any(item.imputed is not None for item in tables[base][0].items):
            return None
    found = []
    for number in range(max(map(len, tables.values()))):
        columns: list[np.ndarray] = []
        targets = [tables[base][number % len(tables[base])] for base, _ in rows]
        expressions = [
            of_totals(own_targets, row, columns) for own_targets, (_, row) in zip(targets, rows, strict=True)
        ]
        design = targets[0].design_parts(agreement)
        found.append(
            worker.call(
                "check_expressions", design=design, columns=np.column_stack(columns), expressions=expressions
            )
        )
    if len(found) == 1:
        return found[0]["cov"]
    estimates = np.array([part["estimate"] for part in found])
    return worker.call("check_joint_pooling", estimates=estimates, within=[part["cov"] for part in found])
