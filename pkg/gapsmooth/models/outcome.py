"""What a model is fitted to, besides its predictors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Outcome:
    """One value of each array for each row.

    Attributes
    ----------
    y
        The outcome; for a Cox model, the time.
    weight
        Precisions: y has variance scale V(μ) / weight. A row of weight 0 is ignored, but needs a finite y.
    offset
        A known part of the linear predictor, such as the log of an exposure.
    event
        For a Cox model, 1 where the time ends in the event and 0 where it is censored.
    groups
        Codes 0, 1, ... of groups that each get a random intercept.
    design_effect
        How many rows are worth one independent row.
    """

    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None = None
    event: np.ndarray | None = None
    groups: np.ndarray | None = None
    design_effect: float = 1.0

    @cached_property
    def count(self) -> float:
        """The number of independent observations."""
        return np.count_nonzero(self.weight) / self.design_effect

    @cached_property
    def mean(self) -> float:
        # About the first value, so that a large origin costs no digits.
        return float(self.y[0] + self.weight @ (self.y - self.y[0]) / self.weight.sum())

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.y == np.rint(self.y)).all())

    def with_offset(self, predictor: np.ndarray) -> np.ndarray:
        return predictor if self.offset is None else predictor + self.offset

    def take(self, rows: np.ndarray | slice) -> Self:
        def own(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[rows]

        parts = {"offset": own(self.offset), "event": own(self.event), "groups": own(self.groups)}
        return replace(self, y=self.y[rows], weight=self.weight[rows], **parts)  # type: ignore[arg-type]
