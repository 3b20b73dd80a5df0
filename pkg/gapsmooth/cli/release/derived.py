"""Columns that a plan makes from others. Each has one of a few forms, so that no text is evaluated."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

from gapsmooth.cli.conditions import read_condition
from gapsmooth.cli.options import typed_value
from gapsmooth.data.columns import numeric_values
from gapsmooth.data.frames import get_column, listing
from gapsmooth.errors import DataError

# The keys that go with each form.
FORMS = {
    "sum": ("times", "plus", "round", "over"),
    "product": ("times", "plus", "round", "over"),
    "bands": ("cuts", "labels"),
    "recode": ("groups",),
    "all": (),
    "any": (),
}


@dataclass(frozen=True)
class Formula:
    """A derived column as a function of the table. It is missing where it depends on a missing value."""

    inputs: list[str]
    compute: Callable[[pd.DataFrame], pd.Series]
    is_condition: bool = False


@dataclass(frozen=True)
class Derived:
    """`sum` maps columns to their factors, and `product` to their powers. In a list, each has 1."""

    sum: dict[str, float] | list[str] | None = None
    product: dict[str, float] | list[str] | None = None
    times: float | None = None
    plus: float | None = None
    round: int | None = None
    over: str | None = None
    bands: str | None = None
    cuts: list[float] | None = None
    labels: list[str] | None = None
    recode: str | None = None
    groups: dict[str, list[str | bool | int | float]] | None = None
    all: list[str] | None = None
    any: list[str] | None = None

    def __post_init__(self) -> None:
        given = [key for key, value in vars(self).items() if value not in (None, [], {})]
        forms = [key for key in given if key in FORMS]
        if len(forms) != 1:
            raise DataError(f"A derived column needs just one of the keys {', '.join(FORMS)}.")
        if others := [key for key in given if key not in (*forms, *FORMS[forms[0]])]:
            raise DataError(f"{forms[0]} takes no {others[0]}. Make that step a derived column of its own.")

    def formula(self, frame: pd.DataFrame) -> Formula:
        if self.bands:
            formula = self._bands(self.bands)
        elif self.recode:
            formula = self._recoding(get_column(frame, self.recode))
        elif texts := self.all or self.any:
            conditions = [read_condition(frame, text) for text in texts]
            join = operator.and_ if self.all else operator.or_
            columns = [condition.column for condition in conditions]
            formula = Formula(columns, lambda table: reduce(join, (each(table) for each in conditions)), True)
        else:
            formula = self._arithmetic()
        for label in formula.inputs:
            get_column(frame, label)
        return formula

    def _arithmetic(self) -> Formula:
        named = self.sum or self.product or []
        terms = list(named.items()) if isinstance(named, dict) else [(label, 1.0) for label in named]

        def compute(frame: pd.DataFrame) -> pd.Series:
            columns = [(numeric_values(frame[label]), float(number)) for label, number in terms]
            with np.errstate(all="ignore"):
                if self.sum:
                    values = np.sum([column * factor for column, factor in columns], axis=0)
                else:
                    values = np.prod([column**power for column, power in columns], axis=0)
            known = np.all([~np.isnan(column) for column, _ in columns], axis=0)
            if (known & ~np.isfinite(values)).any():
                raise DataError(
                    f"The product of {listing(dict(terms))} divides by zero, or takes the root of a negative "
                    "number, in some rows. Correct them, or bound these columns."
                )
            series = pd.Series(np.where(known, values, np.nan), frame.index)
            if self.over:
                groups = frame[self.over]
                series = (
                    series.groupby(groups)
                    .transform("sum")
                    .mask(series.isna().groupby(groups).transform("any") != 0)
                )
            series = series * (1 if self.times is None else self.times) + (self.plus or 0)
            return series if self.round is None else series.round(self.round)

        return Formula([*dict(terms), *filter(None, [self.over])], compute)

    def _bands(self, label: str) -> Formula:
        cuts = self.cuts or []
        if not cuts or not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
            raise DataError(
                "bands needs cuts: the increasing values at which each band but the first starts."
            )
        ends = [f"{cut:.15g}" for cut in cuts]
        inner = [f"{low} to under {high}" for low, high in pairwise(ends)]
        labels = self.labels or [f"under {ends[0]}", *inner, f"{ends[-1]} or more"]
        if len(set(labels)) != len(labels) or len(labels) != len(cuts) + 1:
            raise DataError(f"These cuts make {len(cuts) + 1} bands. Give as many labels, all different.")

        def compute(frame: pd.DataFrame) -> pd.Series:
            bands = pd.cut(numeric_values(frame[label]), [-np.inf, *cuts, np.inf], right=False, labels=labels)
            return pd.Series(bands, frame.index)

        return Formula([label], compute)

    def _recoding(self, given: pd.Series) -> Formula:
        groups = self.groups or {}
        pairs = [(typed_value(given, str(old)), new) for new, members in groups.items() for old in members]
        new_level = dict(pairs)
        if len(new_level) < len(pairs):
            raise DataError(f"groups names a value of {given.name!r} twice. Put each in one group.")
        if left := [value for value in given.dropna().unique().tolist() if value not in new_level]:
            raise DataError(
                f"groups leaves out {listing(left)}. Put each value of {given.name!r} in a group."
            )
        kind = pd.CategoricalDtype(list(groups))
        return Formula(
            [given.name], lambda frame: frame[given.name].astype(object).map(new_level).astype(kind)
        )
