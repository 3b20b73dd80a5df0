"""What a curve explains: the outcome, its family, and any time at risk."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column, numeric_values, read_column
from gapsmooth.data.frames import get_column, refuse_rows
from gapsmooth.data.survival import Survival
from gapsmooth.errors import DataError
from gapsmooth.models.families import Family, as_family
from gapsmooth.models.outcome import Outcome


@dataclass(frozen=True)
class Response:
    """An outcome is held as one column of numbers, or two: a time and an event, or a count and an exposure.

    Attributes
    ----------
    y, choice, exposure
        The arguments of `regress`, with the default family filled in.
    column
        The outcome, or the time.
    yes
        For an outcome with two values, the code of the one that counts as 1.
    """

    y: Hashable | Survival
    choice: object
    exposure: Hashable | None
    family: Family
    column: Column
    yes: float | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, y: Hashable | Survival, choice: object, exposure: Hashable) -> Self:
        if isinstance(y, Survival):
            if exposure is not None or choice not in (None, "cox"):
                raise DataError("A Survival outcome has proportional hazards. Leave out family and exposure.")
            y.read(frame)
            return cls(y, None, None, as_family("cox"), Column(y.time))
        column, values = read_column(get_column(frame, y))
        seen = np.unique(values[~np.isnan(values)])
        if len(column.levels) > 2:
            if not isinstance(frame[y].dtype, pd.CategoricalDtype):
                numeric_values(frame[y])
            raise DataError(
                f"The outcome {y!r} has {len(column.levels)} levels. Use a number, or two levels."
            )
        if choice is None:
            choice = "poisson" if exposure is not None else "binomial" if len(seen) == 2 else "gaussian"
        family = as_family(choice)
        if family.name == "cox":
            raise DataError("For proportional hazards, give the outcome as Survival(time, event).")
        yes = float(seen[-1]) if family.name == "binomial" and len(seen) == 2 else None
        if yes is None:
            family.check(seen, y)
        if exposure is not None:
            _check_exposure(frame, y, values, exposure, family)
        return cls(y, choice, exposure, family, column, yes)

    @property
    def labels(self) -> list[Hashable]:
        if isinstance(self.y, Survival):
            return self.y.columns
        return [self.y] if self.exposure is None else [self.y, self.exposure]

    @property
    def name(self) -> str:
        return str(self.y)

    @property
    def meaning(self) -> str:
        """What the curve's values are."""
        if isinstance(self.y, Survival):
            return f"hazard of {self.y.event_name}, relative to the average row"
        if self.exposure is not None:
            return f"{self.y} per unit of {self.exposure}"
        if self.yes is None:
            return self.name
        level = self.column.levels[int(self.yes)] if self.column.is_categorical else f"{self.yes:g}"
        return f"chance that {self.y} is {level}"

    def encode(self, place: int, series: pd.Series) -> np.ndarray:
        """Values of `labels[place]` as numbers."""
        if place == 1:
            return self.y.events(series) if isinstance(self.y, Survival) else numeric_values(series)
        values = self.column.encode(series)
        return values if self.yes is None else np.where(np.isnan(values), np.nan, values == self.yes)

    def outcome(self, values: np.ndarray, weight: np.ndarray, design_effect: float = 1.0) -> Outcome:
        """Rows by `labels`, as a model takes them."""
        y = np.ascontiguousarray(values[:, 0])
        offset = None if self.exposure is None else np.log(values[:, 1])
        event = np.ascontiguousarray(values[:, 1]) if isinstance(self.y, Survival) else None
        return Outcome(y, weight, offset, event, design_effect=design_effect)


def _check_exposure(
    frame: pd.DataFrame, y: Hashable, counts: np.ndarray, exposure: Hashable, family: Family
) -> None:
    if exposure == y:
        raise DataError(f"{y!r} cannot be both the outcome and its exposure.")
    if not family.has_log_link:
        raise DataError(
            f"An exposure needs a log link, as in family='poisson', not the {family.name} family."
        )
    column = get_column(frame, exposure)
    time = numeric_values(column)
    refuse_rows(column, time < 0, "is negative", "An exposure is a time at risk, of 0 or more.")
    refuse_rows(column, (time == 0) & (counts > 0), f"is 0 though {y!r} is not", "Correct one or the other.")
