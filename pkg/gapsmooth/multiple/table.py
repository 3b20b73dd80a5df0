"""An incomplete table as the imputers see it: every cell is the rank of an observed value."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column, read_column
from gapsmooth.data.features import Features
from gapsmooth.data.frames import get_column, listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.data.missing_codes import refuse_undeclared_codes
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design

FEWEST_OBSERVED = 5


@dataclass(frozen=True)
class Variable:
    """One column. A cell's code is its position in `donors`, the sorted distinct observed values.

    `codes` holds the code of the median wherever nothing was observed, and `donor_rows` a row that has
    each donor. `holes` are the rows to impute. `asked` is None unless a filter question skips some rows.
    """

    column: Column
    donors: np.ndarray
    donor_rows: np.ndarray
    codes: np.ndarray
    observed: np.ndarray
    holes: np.ndarray
    asked: np.ndarray | None = None

    @classmethod
    def of(cls, column: Column, values: np.ndarray, asked: np.ndarray | None = None) -> Self:
        gaps = np.isnan(values)
        observed = np.flatnonzero(~gaps if asked is None else ~gaps & asked)
        holes = np.flatnonzero(gaps if asked is None else gaps & asked)
        if len(observed) < (FEWEST_OBSERVED if len(holes) else 1):
            raise DataError(
                f"Column {column.name!r} has {len(observed)} observed value(s); imputing it needs at least "
                f"{FEWEST_OBSERVED}. Leave it out."
            )
        donors, first, ranks = np.unique(values[observed], return_index=True, return_inverse=True)
        codes = np.full(len(values), np.median(ranks), dtype=np.int32)
        codes[observed] = ranks
        return cls(column, donors, observed[first], codes, observed, holes, asked)


@dataclass(frozen=True)
class Table:
    """The variables, and `filters`, which maps the position of a follow-up question to that of its filter."""

    variables: tuple[Variable, ...]
    filters: dict[int, int] = field(default_factory=dict)
    clusters: np.ndarray | None = None
    barred: Mapping[Hashable, Mapping[Hashable, str]] = field(default_factory=dict)

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, labels: Sequence[Hashable], eligible: Mapping[Hashable, Hashable]
    ) -> Self:
        if not labels:
            raise DataError("There is no column to impute from. Name some with columns=.")
        labels = list(dict.fromkeys([*labels, *eligible, *eligible.values()]))
        check_limit("predictors", len(labels), "The imputation model", "Name the columns to use.")
        variables = []
        for label in labels:
            series = get_column(frame, label)
            column, values = (
                (Column(label), _answers(series)) if label in eligible.values() else read_column(series)
            )
            asked = _asked(frame, label, eligible)
            if not column.is_categorical:
                refuse_undeclared_codes(series, values if asked is None else values[asked])
            variables.append(Variable.of(column, values, asked))
        return cls(tuple(variables), {labels.index(k): labels.index(v) for k, v in eligible.items()})

    def under(self, design: Design) -> Self:
        """With the design's log weights and strata as predictors, and its clusters."""
        weights = np.maximum(design.weights, design.weights[design.weights > 0].min())
        offered = [Variable.of(Column("(weights)"), np.log(weights / weights.max()).round(9))]
        if design.strata_codes is not None:
            levels = tuple(range(design.strata_codes.max() + 1))
            offered.append(Variable.of(Column("(strata)", "unordered", levels), design.strata_codes * 1.0))
        clusters = design.psu_codes
        return replace(
            self,
            variables=(*self.variables, *(variable for variable in offered if len(variable.donors) > 1)),
            clusters=clusters if clusters is not None and clusters.max() + 1 < len(clusters) else None,
        )

    @property
    def n_rows(self) -> int:
        return len(self.variables[0].codes)

    @property
    def incomplete(self) -> list[int]:
        """Positions of the variables with holes, the one with fewest first."""
        counts = [len(variable.holes) for variable in self.variables]
        return [j for j in sorted(range(len(counts)), key=counts.__getitem__) if counts[j]]

    def position(self, label: Hashable) -> int:
        names = [variable.column.name for variable in self.variables]
        if label not in names:
            raise DataError(
                f"Column {label!r} is not in the imputation model, which has {listing(names, 12)}."
            )
        return names.index(label)

    def predictors_of(self, target: int) -> list[int]:
        """The other variables that vary. A follow-up question does not predict its own filter."""
        barred = self.barred.get(self.variables[target].column.name, ())
        return [
            j
            for j, variable in enumerate(self.variables)
            if j != target and len(variable.donors) > 1 and self.filters.get(j) != target
            if variable.column.name not in barred
        ]

    def random_start(self, rng: np.random.Generator) -> np.ndarray:
        """Variables by rows of codes, each hole filled from a random observed row."""
        codes = np.array([variable.codes for variable in self.variables])
        for row, variable in zip(codes, self.variables, strict=True):
            row[variable.holes] = row[rng.choice(variable.observed, len(variable.holes))]
        return codes

    def features(self, codes: np.ndarray, positions: Sequence[int]) -> Features:
        encoded = [(self.variables[j].column, self.variables[j].donors[codes[j]]) for j in positions]
        return Features.from_columns(encoded, codes.shape[1])

    def with_skips(self, codes: np.ndarray) -> np.ndarray:
        """Filters made to agree with follow-ups: an answer implies yes, and an imputed no leaves -1."""
        codes = codes.copy()
        for follow_up, position in self.filters.items():
            gate = self.variables[position]
            answered = np.intersect1d(gate.holes, self.variables[follow_up].observed)
            codes[position, answered] = len(gate.donors) - 1
        # One pass for each link, so that a skip reaches the end of a chain of filters.
        for follow_up, position in list(self.filters.items()) * len(self.filters):
            holes = self.variables[follow_up].holes
            answers = codes[position, holes]
            codes[follow_up, holes[(answers < 0) | (self.variables[position].donors[answers] == 0)]] = -1
        return codes


def _answers(series: pd.Series) -> np.ndarray:
    faulty = ~(series.isin([0, 1]) | series.isna()).to_numpy()
    remedy = (
        "A filter holds True or 1 for rows that were asked; make one by comparing, as in answer == 'yes'."
    )
    refuse_rows(series, faulty, "is not true or false", remedy)
    return series.astype(object).to_numpy(dtype=float, na_value=np.nan)


def _asked(frame: pd.DataFrame, label: Hashable, eligible: Mapping[Hashable, Hashable]) -> np.ndarray | None:
    """The rows that no filter on the way to this question rules out."""
    passed, asked = [label], None
    while passed[-1] in eligible:
        gate = eligible[passed[-1]]
        if gate in passed:
            raise DataError(f"eligible makes column {gate!r} its own filter. Name another column.")
        passed.append(gate)
        open_rows = _answers(get_column(frame, gate)) != 0
        asked = open_rows if asked is None else asked & open_rows
    return asked
