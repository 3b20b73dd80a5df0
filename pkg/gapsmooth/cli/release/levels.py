"""The order in which a column's categories are listed."""

import re
from collections.abc import Sequence

import pandas as pd

from gapsmooth.cli.options import typed_value
from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError

# The first number in a text, with its sign if it starts the text, and with thousands grouped or not.
_NUMBER = re.compile(r"(^[-−])?([1-9]\d{0,2}(?:[,.' \xa0\u202f]\d{3})+(?!\d)|\d+)([.,]\d+)?")
_ABOVE = re.compile("[>≥]|over|more|above|plus|mehr|über|más", re.IGNORECASE)


def natural_order(levels: Sequence[str]) -> list[str]:
    """Bands by their first number, "under 20" before "20-39", and words last. Other text by the alphabet."""
    found = {level: match for level in levels if (match := _NUMBER.search(level))}
    if len(found) <= len(levels) / 2:
        return sorted(levels)

    def place(level: str) -> tuple[float, int, str]:
        sign, whole, decimals = found[level].groups("")
        number = float(re.sub(r"\D", "", whole) + decimals.replace(",", "."))
        words = level[: found[level].start()]
        side = 1 if _ABOVE.search(words) else -len(words)
        return -number if sign else number, side, level

    return sorted(found, key=place) + sorted(set(levels) - set(found))


def with_levels(series: pd.Series, levels: Sequence[object], ordered: bool) -> pd.Series:
    """The column as categories in the order given. A level that no row has is most likely misspelt."""
    values = pd.Series(series.dropna().convert_dtypes().unique().tolist(), name=series.name)
    listed = [typed_value(values, str(level)) for level in levels]
    if sorted(map(str, listed)) != sorted(map(str, values)):
        raise DataError(f"List each value of {series.name!r} once. They are {listing(values, 30)}.")
    return series.astype(object).astype(pd.CategoricalDtype(listed, ordered))
