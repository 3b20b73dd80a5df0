"""Figures that are smooth functions of others, which survey's `svycontrast` differentiates for itself.

An expression is a list: an operation's name, then its operands; or "t" and the number of a variable.
"""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.frames import get_column
from gapsmooth.estimands.contrasts import read_contrasts
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.standardising import read_standard
from gapsmooth.r.checks.targets import Targets

Expression = list[Any] | float
MADE_OF_TOTALS = ("total", "mean", "ratio", "proportion", "cdf", "table", "correlation")


def of_totals(targets: Targets, row: int, columns: list[np.ndarray]) -> Expression:
    """One row of an estimate as a function of totals, whose variables are added to `columns`."""

    def total(values: np.ndarray | float, rows: np.ndarray) -> Expression:
        columns.append(np.where(rows, values, 0.0))
        return ["t", len(columns)]

    members = targets.members(row)
    if targets.estimand == "correlation":
        x, y = (item.observed - item.observed[members].mean() for item in targets.items)
        n, sx, sy, sxy, sxx, syy = (total(values, members) for values in (1.0, x, y, x * y, x * x, y * y))
        xy, xx, yy = (
            ["-", ["*", n, s], ["*", a, b]] for s, a, b in ((sxy, sx, sy), (sxx, sx, sx), (syy, sy, sy))
        )
        return ["/", xy, ["sqrt", ["*", xx, yy]]]
    y = targets.outcome(row)
    if targets.estimand == "total":
        return total(y, members)
    bottom = 1.0 if targets.denominator is None else targets.denominator.observed
    groups = [(share, members & rows) for share, rows in _standard_groups(targets)]
    return _sum([["*", share, ["/", total(y, rows), total(bottom, rows)]] for share, rows in groups])


def _standard_groups(targets: Targets) -> list[tuple[float, np.ndarray]]:
    frame, standard = targets.design.frame, targets.options.get("standardize")
    if standard is None:
        return [(1.0, targets.inside)]
    labels, shares = read_standard(frame, standard)
    columns = [get_column(frame, label) for label in labels]
    codes, found = pd.factorize(pd.MultiIndex.from_arrays(columns) if len(columns) > 1 else columns[0])
    keys = [group if group in shares else str(group) for group in found]
    return [(shares[key], codes == code) for code, key in enumerate(keys) if key in shares]


def of_estimates(estimate: Estimate, row: int, variables: dict[tuple[Estimate, int], int]) -> Expression:
    """One row as a function of the rows that it was derived from, which are added to `variables`."""
    origin = estimate.origin
    if origin is None or not origin.slopes:
        return ["t", variables.setdefault((estimate, int(row)), len(variables) + 1)]
    if origin.name == "contrast":
        matrix = read_contrasts(origin.source.index, origin.arguments, origin.options["reference"])[0][[row]]
        pairs = zip(matrix.data, matrix.indices, strict=True)
        return _sum(
            [["*", float(factor), of_estimates(origin.source, own, variables)] for factor, own in pairs]
        )
    operands = [
        of_estimates(side, rows[row], variables) if isinstance(side, Estimate) else float(side[row])
        for side, rows in zip(origin.arguments, origin.options["rows"], strict=True)
    ]
    return operands[0] if origin.name == "select" else [origin.name, *operands]


def _sum(terms: list[Any]) -> Expression:
    return reduce(lambda a, b: ["+", a, b], terms)
