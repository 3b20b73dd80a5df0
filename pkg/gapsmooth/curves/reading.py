"""From the user's table to the columns of a curve."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import pandas as pd

from gapsmooth.curves.response import Response
from gapsmooth.curves.sample import CurveRows
from gapsmooth.data.columns import numeric_values
from gapsmooth.data.detection import split_limits
from gapsmooth.data.frames import as_labels, listing
from gapsmooth.data.missing_codes import refuse_codes_among
from gapsmooth.data.survival import Survival
from gapsmooth.data.totals import refuse_totals
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.multiple.choosing import choose_columns
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.multiple.rules import Rules


class ReadTable(NamedTuple):
    """`notes` name the columns that the default left out. `has_limits`: the outcome has detection limits."""

    sample: CurveRows
    x: list[Hashable]
    notes: list[str]
    has_limits: bool


def read_table(
    frame: pd.DataFrame, design: Design | None, y: Hashable | Survival, x: Any, auxiliary: list[Hashable],
    family: object, exposure: Hashable | None, rules: Rules, imputations: Imputations | None, imputes: bool,
) -> ReadTable:  # fmt: skip
    """Detection limits become gaps if the call `imputes`. Otherwise a column that has them is refused."""
    if design is None and imputations is None:
        refuse_totals(frame)
    frame, limits = split_limits(frame) if imputes else (frame, {})
    frame = _with_derived(frame, rules, imputations)
    response = Response.of(frame, y, family, exposure)
    x, notes = _covariates(frame, design, response, x, auxiliary)
    sample = CurveRows.of(frame, design, response, x)
    if not rules.eligible:  # Otherwise the imputer looks, in the rows that were asked.
        _refuse_codes(frame, sample)
    return ReadTable(sample, x, notes, any(label in limits for label in response.labels))


def _with_derived(frame: pd.DataFrame, rules: Rules, imputations: Imputations | None) -> pd.DataFrame:
    """A column that exists only by its rule counts as observed in the rows that have its sources."""
    frame = frame.copy(deep=False)
    for label, rule in rules.derived.items():
        if label not in frame.columns:
            frame[label] = rule(frame)
    if imputations is None:
        return frame
    for label, cells in imputations.cells.items():
        if len(cells.rows) == len(frame):
            values = imputations.imputed(label)
            frame[label] = values[0].where(values.eq(values[0], axis=0).all(axis=1)).array
    return frame


def _covariates(
    frame: pd.DataFrame, design: Design | None, response: Response, x: Any, auxiliary: list[Hashable]
) -> tuple[list[Hashable], list[str]]:
    outcomes, notes = response.labels, []
    if x is None:
        roles = choose_columns(frame, design, None, keep=[*outcomes, *auxiliary])
        left_out = roles.unused | {k: why for own in outcomes for k, why in roles.barred.get(own, {}).items()}
        x = [label for label in roles.used if label not in [*left_out, *outcomes, *auxiliary]]
        notes = [f"Left out: {label!r} ({why})." for label, why in left_out.items() if label not in outcomes]
    x = list(dict.fromkeys(as_labels(x)))
    if not x or any(label in x for label in outcomes):
        raise DataError(f"x must name at least one covariate, and not the outcome {listing(outcomes)}.")
    return x, notes


def _refuse_codes(frame: pd.DataFrame, sample: CurveRows) -> None:
    numbers = [column.name for column in sample.features.columns if not column.is_categorical]
    numbers += [] if sample.response.column.is_categorical else [sample.response.column.name]
    numbers += as_labels(sample.response.exposure)
    refuse_codes_among((frame[label], numeric_values(frame[label])) for label in numbers)
