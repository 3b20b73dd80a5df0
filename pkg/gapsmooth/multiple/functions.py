"""The user's own functions of a frame: derived columns, and filters that are conditions."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.errors import DataError

FrameFunction = Callable[[pd.DataFrame], Any]
ROWS_TRIED = 200


def computed(function: FrameFunction, frame: pd.DataFrame, label: Hashable) -> pd.Series:
    """The function's value for each row."""
    try:
        result = function(frame.copy(deep=False))
    except (KeyError, AttributeError) as error:
        raise DataError(f"The function for {label!r} failed: {error}. Check its column names.") from error
    if np.shape(result) != (len(frame),):
        raise DataError(f"The function for {label!r} must return one value for each row of the frame.")
    if isinstance(result, pd.Series):
        result = (result if result.index.equals(frame.index) else result.reindex(frame.index)).array
    return pd.Series(result, frame.index, name=label)


def sources_of(function: FrameFunction, frame: pd.DataFrame, label: Hashable) -> list[Hashable]:
    """The columns without which the function fails or gives other values."""
    fullest = np.argsort(frame.isna().sum(axis=1).to_numpy(), kind="stable")[:ROWS_TRIED]
    some = frame.iloc[np.sort(fullest)]
    usual = computed(function, some, label)

    def matters(column: Hashable) -> bool:
        try:
            return not computed(function, some.drop(columns=[column]), label).equals(usual)
        except Exception:  # The function is the user's, and may fail in any way.
            return True

    return [column for column in frame.columns if column != label and matters(column)]


def unknown_rows(
    function: FrameFunction, frame: pd.DataFrame, sources: list[Hashable], label: Hashable
) -> np.ndarray:
    """The rows with a gap in a source, and those whose value changes with the gaps of other rows.

    A household's total is such a value.
    """
    unknown = frame[sources].isna().any(axis=1).to_numpy()
    if not unknown.any():
        return unknown
    if (result := computed(function, frame, label)).dtype == "boolean":
        # In three-valued logic, false and unknown is false.
        unknown = unknown & result.isna().to_numpy()
    results = []
    for end in (0, -1):
        filled = frame.copy(deep=False)
        for source in sources:
            if len(distinct := pd.factorize(frame[source], sort=True)[1]):
                filled[source] = frame[source].fillna(distinct[end])
        results.append(computed(function, filled, label))
    codes = pd.factorize(pd.concat(results))[0].reshape(2, -1)
    return unknown | (codes[0] != codes[1])
