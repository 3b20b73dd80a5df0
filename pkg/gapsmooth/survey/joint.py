"""The joint imputation of the items of one call, under the rules of their table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import contingency

from gapsmooth.data.arguments import whole_number
from gapsmooth.data.columns import COINCIDENCE, MOST_CODES, numbers_if_numeric, read_column
from gapsmooth.data.detection import read_limits
from gapsmooth.data.frames import get_column, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.design.domains import read_mask
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.multiple.functions import sources_of
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.multiple.imputing import multiple_impute
from gapsmooth.multiple.preparing import Prepared
from gapsmooth.multiple.rules import Rules, names_a_column
from gapsmooth.survey.predictors import MOSTLY, tie_to_response
from gapsmooth.survey.sample import Sample


@dataclass(frozen=True, eq=False)
class Joint:
    """What `impute` was told about its items. Nothing is drawn until `impute` is called here.

    `filters` maps a question to who was asked: a column, a mask or a function of the table. `rules` holds
    the other declarations. `predictors` is None for every usable column.
    """

    given: Design
    items: list[Hashable]
    predictors: list[Hashable] | None
    domains: list[Hashable]
    filters: dict[Hashable, Any]
    rules: Rules
    m: int
    random_state: int | None
    n_jobs: int | None

    def __post_init__(self) -> None:
        check_limit("imputations", whole_number("m", self.m, 2), "The call", "Use a smaller m.")
        for name, declared in (("eligible", self.filters), ("bounds", self.rules.bounds)):
            known = [*self.items, *self._ruled]
            if unknown := [label for label in declared if label not in known]:
                raise DataError(f"{name} names {listing(unknown)}, but the items are {listing(self.items)}.")

    @cached_property
    def design(self) -> Design:
        """The design, with a gap at each detection limit and wherever a derived column is not yet known."""
        frame = self.given.frame.copy(deep=False)
        for label, numbers in self._censored.items():
            frame[label] = numbers.array
        if self.rules.derived:
            shown = Prepared.of(self.given.frame, Rules(derived=self.rules.derived)).shown
            for label in self.rules.derived:
                frame[label] = shown[label].array
        return self.given.with_frame(frame) if self._censored or self.rules.derived else self.given

    @cached_property
    def _censored(self) -> dict[Hashable, pd.Series]:
        columns = self.given.frame.items()
        found = {
            label: read_limits(series) for label, series in columns if label in [*self.items, *self._linked]
        }
        return {label: limits[0] for label, limits in found.items() if limits}

    @cached_property
    def _linked(self) -> list[Hashable]:
        """The columns of every rule that joins a column to another, or a row to another."""
        rules = self.rules
        bounded = [
            [label, end] for label, pair in rules.bounds.items() for end in pair if names_a_column(end)
        ]
        groups = [*bounded, *rules.sums.values(), rules.sums, rules.derived, rules.within]
        return [label for group in groups for label in group]

    @cached_property
    def _read_by_filter(self) -> dict[Hashable, list[Hashable]]:
        return {
            label: sources_of(mask, self.design.frame, label) if callable(mask) else [mask] * is_label(mask)
            for label, mask in self.filters.items()
        }

    @cached_property
    def _ruled(self) -> list[Hashable]:
        """The linked columns, and those that derived columns and filters are computed from."""
        inputs = [sources_of(rule, self.design.frame, label) for label, rule in self.rules.derived.items()]
        return list(chain(self._linked, *inputs, *self._read_by_filter.values()))

    @cached_property
    def labels(self) -> list[Hashable]:
        """The items, and the other columns with gaps that a rule needs filled."""
        others = [label for label in self._ruled if self.gaps(label).any()]
        return list(dict.fromkeys([*self.items, *others]))

    def gaps(self, label: Hashable) -> np.ndarray:
        """The rows with no value that were asked, or may have been."""
        missing = np.isnan(read_column(get_column(self.design.frame, label))[1])
        asked = self.asked(label)
        return missing if asked is None else missing & asked

    def asked(self, label: Hashable) -> np.ndarray | None:
        """Who was asked a question; None if that depends on imputed values."""
        if label not in self._asked:
            # Set first, so that filters which name one another come to an end.
            self._asked[label] = None
            self._asked[label] = self._read_filter(label)
        return self._asked[label]

    @cached_property
    def _asked(self) -> dict[Hashable, np.ndarray | None]:
        return {}

    def _read_filter(self, label: Hashable) -> np.ndarray | None:
        frame, known, mask = self.design.frame, self.design.in_sample, self.filters.get(label)
        if mask is None:
            return np.ones(len(frame), dtype=bool)
        columns = self._read_by_filter[label]
        if any((self.gaps(column) & known).any() for column in columns):
            return None
        # Any gap left in a filter's column is a question that was not asked.
        asked = read_mask(frame, mask, known & frame[columns].notna().all(axis=1).to_numpy(), "eligible")
        before = self.asked(mask) if is_label(mask) else asked
        return None if before is None else asked & before

    def numeric_bounds(self, label: Hashable) -> tuple[Any, ...] | None:
        """The item's bounds, less those that are columns."""
        pair = self.rules.bounds.get(label)
        if pair is None:
            return None
        values = tuple(None if names_a_column(end) else end for end in pair)
        return None if values == (None, None) != pair else values

    def has_own_fit(self, label: Hashable) -> bool:
        """Whether the item can be estimated alone, from respondents like its nonrespondents."""
        asked = self.asked(label)
        if asked is None or label in self.rules.derived or label in self._censored:
            return False
        low, high = self.numeric_bounds(label) or (None, None)
        values = numbers_if_numeric(get_column(self.design.frame, label)[asked & self.design.in_sample])
        answers = np.zeros(0) if values is None else values[~np.isnan(values)]
        if len(np.unique(answers)) < 2:
            return True
        # Bounds with all the answers to one side of them say where the gaps lie, as a detection limit does.
        is_below = isinstance(high, Real) and answers.min() >= high
        return not (is_below or (isinstance(low, Real) and answers.max() <= low))

    @cached_property
    def tied(self) -> set[Hashable]:
        """The columns whose imputed values cannot be changed one at a time without breaking a rule."""
        return {*self._ruled, *(label for label in self.items if not self.has_own_fit(label))}

    def outside_the_model(self, named: Sequence[Hashable]) -> list[Hashable]:
        """Those of these columns that `x` left out."""
        if self.predictors is None:
            return []
        used = [*self.predictors, *self.items, *self._ruled, *self.design.design_columns]
        return [
            label
            for label in dict.fromkeys(named)
            if label not in used and label in self.design.frame.columns
        ]

    def with_predictors(self, more: Sequence[Hashable]) -> "Joint":
        return replace(self, predictors=[*(self.predictors or ()), *more])

    def _unfit_predictors(self, samples: Sequence[Sample]) -> set[Hashable]:
        """Columns that go missing along with an item. Their gap, as a level, would stand for the item's."""
        frame, sampled = self.design.frame, self.design.in_sample
        holes = {
            label: np.where(series.isna(), np.nan, 0) for label, series in frame.items() if series.hasnans
        }
        unfit = {
            name for sample in samples for name, why in sample.left_out.items() if why.startswith("missing")
        }
        for label in holes.keys() & self.labels:
            rows = sampled & (self.gaps(label) | ~np.isnan(holes[label]))
            y = read_column(frame[label])[1][rows]
            unfit |= {
                name
                for name, own in holes.items()
                if tie_to_response(own[rows], y) or _follows_up(own[rows], y)
            }
        return unfit - {*self.labels, *self._ruled, *self.design.design_columns}

    def impute(self, samples: Sequence[Sample]) -> Imputations:
        """The items' own `samples` say which predictors' gaps matter enough to be drawn too."""
        unfit = self._unfit_predictors(samples)
        needed = dict.fromkeys([*self.labels, *(name for sample in samples for name in sample.drawn)])
        # The imputer takes a column or a function, so a mask becomes a column.
        masks = {
            label: f"(asked {label})"
            for label, mask in self.filters.items()
            if not pd.api.types.is_hashable(mask)
        }
        frame = self.given.frame.assign(**{name: self.asked(label) for label, name in masks.items()})
        frame = frame.drop(columns=list(unfit - needed.keys()))
        named = dict.fromkeys([*needed, *(self.predictors or ())])
        drawn = multiple_impute(
            self.given.with_frame(frame),
            self.m,
            columns=None if self.predictors is None else [label for label in named if label in frame.columns],
            impute=[label for label in needed if label in frame.columns],
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            bounds=self.rules.bounds,
            sums=self.rules.sums,
            within=self.rules.within,
            derived=self.rules.derived,
            eligible=self.filters | masks,
        )
        return drawn.of_columns(self.design, self.labels, self.filters)


def _follows_up(column: np.ndarray, y: np.ndarray) -> bool:
    """Whether nonrespondents lack a column that respondents have or lack according to their answer."""
    lacks, answered = np.isnan(column), ~np.isnan(y)
    if answered.all() or lacks[~answered].mean() < MOSTLY:
        return False
    levels = np.unique(y[answered], return_inverse=True)[1]
    # Each of a few levels, or quarters of the ranks of many.
    groups = levels if levels.max(initial=0) < MOST_CODES else 4 * levels // (levels.max() + 1)
    counts = contingency.crosstab(groups, lacks[answered]).count
    return min(counts.shape) > 1 and contingency.chi2_contingency(counts).pvalue < COINCIDENCE


def is_label(mask: Any) -> bool:
    return pd.api.types.is_hashable(mask) and not callable(mask)


def for_each(items: Sequence[Hashable], option: Any) -> dict[Hashable, Any]:
    """An argument that holds for every item, or maps each to its own, as the mapping."""
    mapping = option if isinstance(option, Mapping) else dict.fromkeys(items, option)
    return {label: value for label, value in mapping.items() if value is not None}
