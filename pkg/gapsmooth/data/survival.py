"""A time to an event, as an outcome."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapsmooth.data.columns import numeric_values
from gapsmooth.data.frames import get_column, listing, refuse_rows
from gapsmooth.errors import DataError


@dataclass(frozen=True)
class Survival:
    """An outcome that is the time to an event, censored for the rows in which the event was not seen.

    Parameters
    ----------
    time
        The column of follow-up times: to the event, or to the end of observation.
    event
        The column that says which: 1 or True for an event, 0 or False for censoring.
    event_value
        The value that marks an event, if the column is coded in another way. Every other value is censoring.

    Examples
    --------
    >>> curve = gs.regress(patients, gs.Survival("days", "status", "dead"), x=["age"])  # doctest: +SKIP
    """

    time: Hashable
    event: Hashable
    event_value: Hashable = None

    def __post_init__(self) -> None:
        if not all(map(pd.api.types.is_hashable, (self.time, self.event, self.event_value))):
            raise DataError('Survival takes the labels of two columns, as in Survival("days", "died").')
        if self.time == self.event:
            raise DataError(f"Survival needs two different columns, but both are {self.time!r}.")

    @property
    def columns(self) -> list[Hashable]:
        return [self.time, self.event]

    def read(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's time, and 1 for an event or 0 for censoring. Either is NaN where it is missing."""
        times = get_column(frame, self.time)
        if pd.api.types.is_datetime64_any_dtype(times):
            raise DataError(f"Column {self.time!r} holds dates. Subtract the date on which follow-up began.")
        time = numeric_values(times)
        refuse_rows(times, time < 0, "is negative", "A follow-up time is 0 or more.")
        event = self.events(get_column(frame, self.event))
        if not (event == 1).any():
            marker = 1 if self.event_value is None else self.event_value
            raise DataError(f"Column {self.event!r} never has the value {marker!r}, so there is no event.")
        return time, event

    def events(self, status: pd.Series) -> np.ndarray:
        """Values of the `event` column as 1 for an event, 0 for censoring and NaN where missing."""
        codes, values = pd.factorize(status)
        if self.event_value is None and not set(values) <= {0, 1}:
            raise DataError(
                f"Column {self.event!r} holds {listing(values)}, not 0 and 1. Say which value is the event: "
                f"Survival({self.time!r}, {self.event!r}, event_value=...)."
            )
        marker = 1 if self.event_value is None else self.event_value
        return np.array([*(value == marker for value in values), np.nan], dtype=float)[codes]

    @property
    def event_name(self) -> str:
        value = f"{self.event_value:g}" if isinstance(self.event_value, float) else self.event_value
        return str(self.event) if self.event_value is None else f"{self.event} = {value}"

    def __str__(self) -> str:
        return f"{self.time} until {self.event_name}"
