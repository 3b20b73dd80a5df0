"""The rows and columns that one analysis sees."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.items import Item

Labels: TypeAlias = Hashable | Sequence[Hashable]
Where: TypeAlias = Hashable | pd.Series | np.ndarray | Sequence[bool] | Callable[[pd.DataFrame], Any]
Standard: TypeAlias = Mapping[Hashable, Mapping[Any, float] | pd.Series] | pd.Series | None


@dataclass(frozen=True)
class Scope:
    """A design's columns, and the arguments that every analysis takes.

    Attributes
    ----------
    items
        The columns that come with their own nonresponse variance. All others are read from the table.
    filled
        For a completed table, each column's imputed rows.
    asked
        The rows that were asked each question that has a filter.
    named
        The columns that the analysis names. It counts the rows that were asked all of them.
    """

    design: SampleDesign
    items: Mapping[Hashable, Item] = field(default_factory=dict)
    filled: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    asked: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    named: Sequence[Hashable] = ()
    by: Labels = None
    where: Where = None
    level: float = 0.95
    standardize: Standard = None

    def item(self, label: Hashable) -> Item:
        is_item = pd.api.types.is_hashable(label) and label in self.items
        return self.items[label] if is_item else self.complete(label)

    def complete(self, label: Hashable) -> CompleteItem:
        filled = self.filled.get(label) if pd.api.types.is_hashable(label) else None
        return CompleteItem(self.design.frame, label, self.design.weights, filled)

    @property
    def rows(self) -> np.ndarray:
        asked = (self.asked[label] for label in self.named if label in self.asked)
        return np.logical_and.reduce([self.design.in_sample, *asked])

    @property
    def filled_rows(self) -> np.ndarray | None:
        """The rows in which a named column is imputed; None unless the table is a completed one."""
        if not self.filled:
            return None
        masks = (self.filled[label] for label in self.named if label in self.filled)
        return np.logical_or.reduce([np.zeros(len(self.design.weights), dtype=bool), *masks])
