"""A frame made ready for modelling: limits split off, derived columns computed, conditions made columns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapsmooth.data.detection import Limits, split_limits
from gapsmooth.data.frames import get_column, refuse_rows
from gapsmooth.errors import DataError
from gapsmooth.multiple.functions import FrameFunction, computed, sources_of, unknown_rows
from gapsmooth.multiple.rules import Rules


@dataclass(frozen=True)
class Prepared:
    """A user's frame under its rules.

    Attributes
    ----------
    shown
        The incomplete frame of the result. Detection limits are gaps in it, and it has the derived columns.
    working
        The same with derived columns filled where their sources allow, and a column for each condition.
    sources, unknown
        For each derived column and condition: the plain columns that it is computed from, and the rows in
        which their gaps leave it unknown.
    filters
        The column of `working` that says who was asked each question.
    conditions
        The function behind each of those columns that was not the user's.
    """

    rules: Rules
    shown: pd.DataFrame
    working: pd.DataFrame
    limits: dict[Hashable, Limits]
    sources: dict[Hashable, list[Hashable]]
    unknown: dict[Hashable, np.ndarray]
    filters: dict[Hashable, Hashable]
    conditions: dict[Hashable, FrameFunction]

    @classmethod
    def of(cls, frame: pd.DataFrame, rules: Rules) -> Self:
        shown, limits = split_limits(frame)
        working = shown.copy(deep=False)
        sources: dict[Hashable, list[Hashable]] = {}
        unknown: dict[Hashable, np.ndarray] = {}

        def evaluated(label: Hashable, function: FrameFunction) -> tuple[pd.Series, np.ndarray]:
            """The function's values, and the rows in which a gap leaves them unknown."""
            direct = sources_of(function, working, label)
            sources[label] = list(dict.fromkeys(k for name in direct for k in sources.get(name, [name])))
            unknown[label] = unknown_rows(function, working, direct, label)
            return computed(function, working, label), unknown[label]

        for label, function in rules.derived.items():
            result, blind = evaluated(label, function)
            if label not in shown.columns:
                shown[label] = _masked(result, blind)
            elif _repeats(get_column(shown, label)[blind], result[blind]):
                shown[label] = _masked(shown[label], blind)
            fillable = shown[label].isna().to_numpy() & ~blind & result.notna().to_numpy()
            working[label] = (
                _masked(result, blind).where(fillable, shown[label]) if fillable.any() else shown[label]
            )

        filters, conditions, replies = dict(rules.eligible), {}, {}
        labels: dict[Hashable, Hashable] = {}
        for question, gate in rules.eligible.items():
            if callable(gate) or gate in rules.derived:
                filters[question] = label = labels.setdefault(gate, f"(filter of {question})")
                if label not in conditions:
                    conditions[label] = gate if callable(gate) else rules.derived[gate]
                    replies[label] = 1.0 * (answers(evaluated(label, conditions[label])[0]) == 1)
        for label, own in replies.items():
            working[label] = np.where(unknown[label], np.nan, own)
        prepared = cls(rules, shown, working, limits, sources, unknown, filters, conditions)
        for label in list(conditions) * len(conditions):
            # A source that is empty because it was not asked is no gap, and leaves nothing unknown.
            if skippable := [k for k in sources[label] if k in filters]:
                empty = {k: working[k].isna().to_numpy() for k in sources[label]}
                skipped = np.any([empty[k] for k in skippable], axis=0)
                gaps = np.any([own & prepared.asked(k)[0] for k, own in empty.items()], axis=0)
                working[label] = working[label].mask(skipped & ~gaps, replies[label])
        for label in conditions:
            # A condition that fails wherever its source was not asked lies behind that source's filter.
            for source in (k for k in sources[label] if k in filters and filters[k] != label):
                skipped = ~prepared.asked(source)[0]
                if skipped.any() and not replies[label][skipped].any():
                    filters.setdefault(label, filters[source])
        return prepared

    def asked(self, label: Hashable) -> tuple[np.ndarray, np.ndarray]:
        """The rows that no filter on the way to a question rules out, and those that all let through."""
        passed = [label]
        maybe, surely = np.ones((2, len(self.working)), dtype=bool)
        while passed[-1] in self.filters:
            gate = self.filters[passed[-1]]
            if gate in passed:
                raise DataError(f"eligible makes column {gate!r} its own filter. Name another column.")
            passed.append(gate)
            replies = answers(get_column(self.working, gate))
            maybe, surely = maybe & (replies != 0), surely & (replies == 1)
        return maybe, surely

    def is_only_computed(self, label: Hashable) -> bool:
        """Whether a column is derived from some with gaps, is missing with them, and is in no other rule."""
        if label not in self.rules.derived:
            return False
        unknown = self.unknown[label]
        in_other_rules = label in Rules(self.rules.bounds, self.rules.sums, None, self.rules.within).columns
        idle = unknown.any() and self.working[label][unknown].isna().all()
        return bool(idle) and not in_other_rules and label not in self.filters

    def groups(self, label: Hashable) -> np.ndarray:
        """The number of each row's group."""
        series = get_column(self.working, label)
        refuse_rows(series, series.isna().to_numpy(), "is missing", "Every row needs its group.")
        return pd.factorize(series, sort=True)[0]


def answers(series: pd.Series) -> np.ndarray:
    """A filter as 1, 0 and NaN."""
    faulty = ~(series.isin([0, 1]) | series.isna()).to_numpy()
    remedy = (
        "A filter holds True or 1 for rows that were asked; make one by comparing, as in answer == 'yes'."
    )
    refuse_rows(series, faulty, "is not true or false", remedy)
    return series.astype(object).to_numpy(dtype=float, na_value=np.nan)


def _repeats(given: pd.Series, result: pd.Series) -> bool:
    """Whether cells were computed from gaps, as `income > 100` is false at each of them."""
    filled = given.notna().to_numpy()
    return bool(filled.any()) and given[filled].astype(object).equals(result[filled].astype(object))


def _masked(series: pd.Series, unknown: np.ndarray) -> pd.Series:
    if not unknown.any():
        return series
    return (series.convert_dtypes() if series.dtype.kind in "biu" else series).mask(unknown)
