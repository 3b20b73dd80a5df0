"""Conditions on rows, as in `--where`, `--eligible` and a release plan. No text is evaluated."""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

from gapsmooth.cli.options import typed_value
from gapsmooth.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

COMPARISONS = {
    ">=": operator.ge, "<=": operator.le, "!=": operator.ne, "==": operator.eq,
    "=": operator.eq, ">": operator.gt, "<": operator.lt,
}  # fmt: skip
CONDITION = "A true/false column, or a comparison such as 'age>=18' or 'smoker=yes'; several must all hold."


@dataclass(frozen=True)
class Condition:
    """A test of one column. Called on a table, it is missing where that column is."""

    text: str
    column: str
    holds: "Callable[[pd.Series], Any]"

    def __call__(self, frame: "pd.DataFrame") -> "pd.Series":
        import pandas as pd

        series = frame[self.column]
        known = series.notna().to_numpy()
        result = pd.Series(pd.NA, index=frame.index, dtype="boolean")
        result[known] = pd.array(self.holds(series[known]), dtype="boolean")
        return result


@dataclass(frozen=True)
class AllOf:
    """True where all hold, and missing where that depends on a missing value."""

    conditions: tuple[Condition, ...]

    def __call__(self, frame: "pd.DataFrame") -> "pd.Series":
        return reduce(operator.and_, (each(frame) for each in self.conditions)).rename(str(self))

    def __str__(self) -> str:
        return " and ".join(condition.text for condition in self.conditions)


def read_condition(frame: "pd.DataFrame", text: str) -> Condition:
    """The table says what the words stand for. The condition can then be tried on any version of it."""
    import pandas as pd

    from gapsmooth.data.columns import numeric_values
    from gapsmooth.data.frames import get_column
    from gapsmooth.design.domains import read_mask

    parts = re.fullmatch(f"(.+?)\\s*({'|'.join(COMPARISONS)})\\s*(.*)", text)
    if parts is None or text in frame.columns:
        read_mask(frame, text, get_column(frame, text).notna().to_numpy())
        return Condition(text, text, lambda series: series == 1)
    label, compare, given = parts[1], COMPARISONS[parts[2]], get_column(frame, parts[1])
    if compare in (operator.eq, operator.ne):
        value = typed_value(given, parts[3])
        return Condition(text, label, lambda series: compare(series, value))
    if getattr(given.dtype, "ordered", False):
        levels = given.cat.categories
        place = levels.get_loc(typed_value(pd.Series(levels, name=label), parts[3]))
        return Condition(text, label, lambda series: compare(levels.get_indexer(series), place))
    if pd.isna(threshold := pd.to_numeric(parts[3], errors="coerce")) or given.dtype.kind in "mM":
        raise DataError(f"In {text!r}, {parts[2]} compares numbers or ordered categories only.")
    return Condition(text, label, lambda series: compare(numeric_values(series), threshold))


def all_of(frame: "pd.DataFrame", texts: Iterable[str] | None) -> AllOf | None:
    conditions = tuple(read_condition(frame, text) for text in dict.fromkeys(texts or ()))
    return AllOf(conditions) if conditions else None


def rows_meeting(frame: "pd.DataFrame", texts: list[str] | None) -> "pd.Series | None":
    conditions = all_of(frame, texts)
    return None if conditions is None else conditions(frame)


def by_question(frame: "pd.DataFrame", entries: list[str] | None) -> dict[str | None, list[str]]:
    """Entries of the form COL:CONDITION by their column, and bare conditions under None."""
    conditions: dict[str | None, list[str]] = {}
    for entry in entries or ():
        named = (label for label in frame.columns if entry.startswith(f"{label}:"))
        question = None if entry in frame.columns else max(named, key=len, default=None)
        condition = entry if question is None else entry.removeprefix(f"{question}:")
        conditions.setdefault(question, []).append(condition)
    return conditions
