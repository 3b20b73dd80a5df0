"""The items of one call of `impute`, and which route answers each analysis of them."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.columns import read_column
from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError, caution
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.routes import OneTable, Route, grouping_columns, measured_columns
from gapsmooth.estimands.variable import Estimands, Variable, given_items
from gapsmooth.multiple.functions import computed, sources_of
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.survey.completing import completed_frame, flag_label
from gapsmooth.survey.fit import ImputedFit, Siblings
from gapsmooth.survey.item import ImputedItem
from gapsmooth.survey.joint import Joint
from gapsmooth.survey.joint_file import balancing_choice
from gapsmooth.survey.joint_fit import JointFit
from gapsmooth.survey.sample import Sample

# How many columns with gaps each analysis can take from the items' own fits. A ratio needs only two totals.
MOST_GAPPY = {"ratio": 2, "correlation": 0, "glm": 0}


class ImputedFits(Siblings, Mapping[Hashable, Any]):
    """Items imputed in one call: a mapping from each label to its fit, and a source of every analysis.

    An item's own estimates are doubly robust. An analysis that joins columns with gaps is pooled over
    joint imputations, which are drawn when first needed.

    Examples
    --------
    >>> fits = gs.impute(design, ["bmi", "education"])
    >>> fits.mean("bmi", by="education")
    >>> fits["bmi"].summary()
    """

    def __init__(self, joint: Joint, items: Mapping[Hashable, ImputedItem]) -> None:
        self.design, self._joint, self._items = joint.design, joint, dict(items)
        self._fits = {
            label: ImputedFit(self.design, items[label], self) if label in items else JointFit(self, label)
            for label in joint.items
        }
        self._widened: dict[frozenset[Hashable], Imputations] = {}

    def __getitem__(self, label: Hashable) -> Any:
        return self._fits[label]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @cached_property
    def imputations(self) -> Imputations:
        """The joint imputations of the items. For several, the first is the table that `completed` gives."""
        joint, drawn = self._joint, self._joint.impute(self._samples)
        if self._is_alone:
            return drawn
        groups = list(joint.rules.within.values())
        balanced = drawn.with_first(balancing_choice(drawn, self._items, joint.domains, groups))
        # A function of several rows, such as a household's total, holds only if they were exchanged together.
        first = balanced[0]
        for label, rule in joint.rules.derived.items():
            rows = balanced.filled.get(label, np.zeros(len(first), dtype=bool))
            if not _alike(computed(rule, first, label).iloc[rows], first[label].iloc[rows]):
                return drawn
        return balanced

    @cached_property
    def imputed(self) -> dict[Hashable, np.ndarray]:
        """The rows of each column that `completed` fills."""
        nobody, joint = np.zeros(len(self.design.frame), dtype=bool), self._joint
        if all(label in self._items for label in joint.labels):
            return {label: item.imputed for label, item in self._items.items()}
        first, filled = self.imputations[0], self.imputations.filled
        return {label: filled.get(label, nobody) & first[label].notna().to_numpy() for label in joint.labels}

    def completed(self, draws: bool | None = None) -> pd.DataFrame:
        """The table with every item filled in, and a column `<item>_imputed` that marks where.

        Several items get one of their joint imputations, which keeps their associations and the declared
        rules, and is balanced to agree with each item's own estimates. With `draws=False`, numbers that no
        rule ties to others get their imputed means instead, which keep totals exactly and associations less.
        """
        frame, joint = self.design.frame, self._joint
        if self._is_alone:
            return completed_frame(frame, list(self._items.values()), bool(draws))
        if taken := [flag for flag in map(flag_label, joint.labels) if flag in frame.columns]:
            raise DataError(f"The table already has {listing(taken)}, which would be overwritten. Rename it.")
        completed = self.imputations[0]
        if draws is not None and not draws:
            tied = joint.tied | self.imputations.tied
            free = [
                item
                for label, item in self._items.items()
                if label not in tied and item.sample.levels is None
            ]
            means = completed_frame(frame, free, False, completed)
            for item in free:
                completed[item.label] = means[item.label]
        for label, rows in self.imputed.items():
            completed[flag_label(label)] = rows
        return completed

    @property
    def _samples(self) -> list[Sample]:
        return [item.sample for item in self._items.values()]

    @property
    def _is_alone(self) -> bool:
        """Whether there is one item, which its own fit can complete."""
        return len(self._joint.labels) == 1 and not self.is_tied(self._joint.labels[0])

    def is_tied(self, label: Hashable) -> bool:
        return label in self._joint.tied

    @property
    def _frame(self) -> pd.DataFrame:
        return self.design.frame

    @cached_property
    def _gappy(self) -> set[Hashable]:
        """The columns whose values, or who was asked for them, are not all known."""
        joint = self._joint
        return {
            label for label in joint.labels
            if joint.asked(label) is None or (joint.gaps(label) & self.design.in_sample).any()
        }  # fmt: skip

    def _label_of(self, argument: Any) -> Any:
        is_own = isinstance(argument, Variable) and argument._source is self
        return argument._label if is_own else argument

    def _route(self, call: Origin, joint: bool = False) -> Route:
        measured, grouping = measured_columns(call), grouping_columns(call, self._frame)
        others = [label for label in measured if isinstance(label, Estimands)]
        gappy = set(measured) & self._gappy
        for argument in ("where", "among"):
            if callable(function := call.options.get(argument)):
                grouping += sources_of(function, self._frame, f"{argument}=")
        is_joined = (
            self._gappy & set(grouping)
            or len(gappy) > MOST_GAPPY.get(call.name, 1)
            or not gappy <= self._items.keys()
        )
        if is_joined and others:
            raise DataError(
                "This joins columns with gaps, which must be imputed together. Name them in one call."
            )
        if is_joined or (joint and gappy and not others):
            return self._imputations_for(measured + grouping)._route(call)
        asked = {label: self._joint.asked(label) for label in self._joint.filters}
        known = {label: rows for label, rows in asked.items() if rows is not None}
        items = given_items(call, self.design)
        items.update(self._items)
        return OneTable(self.design, items, asked=known)

    def _imputations_for(self, named: list[Hashable]) -> Imputations:
        """Values drawn without a column would have no association with it."""
        more = self._joint.outside_the_model(named)
        if not more:
            return self.imputations
        if frozenset(more) not in self._widened:
            caution(
                f"x leaves out {listing(more)}, so the items are imputed again for this analysis, with that "
                "among the predictors. Add it to x for one set of imputations that serves all."
            )
            self._widened[frozenset(more)] = self._joint.with_predictors(sorted(more, key=repr)).impute(
                self._samples
            )
        return self._widened[frozenset(more)]

    def __repr__(self) -> str:
        return f"ImputedFits({listing(self, 20)})"


def _alike(a: pd.Series, b: pd.Series) -> bool:
    column, values = read_column(b)
    return np.allclose(column.encode(a), values, atol=0, equal_nan=True)
