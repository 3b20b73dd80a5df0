"""The options of `read`, checked, and their names in messages."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.frames import as_labels, get_column, listing
from gapsmooth.data.totals import KEEP_TOTALS, suspect_rows
from gapsmooth.errors import DataError

_FLAGS = {"missing_codes": "missing-code", "skip_rows": "skip-row", "text_columns": "text-column"}


def option(name: str, value: Any = ...) -> str:
    """An option as Python and the command line spell it: `decimal=',' (--decimal ',')`."""
    flag = "--" + _FLAGS.get(name, name.replace("_", "-"))
    if value is ...:
        return f"{name}= ({flag})"
    return f"{name}={value!r} ({flag} {' '.join(map(repr, _as_list(value)))})"


def _as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, tuple) else as_labels(items)


@dataclass
class Options:
    """See `read`."""

    missing_codes: Any = None
    real_codes: Any = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None
    last_row: int | None = None
    skip_rows: Any = None
    text_columns: Any = None
    date_format: str | None = None
    value_labels: bool = True
    catalog: Any = None
    keep_totals: bool = False

    def __post_init__(self) -> None:
        codes = self.missing_codes if isinstance(self.missing_codes, Mapping) else {None: self.missing_codes}
        self.missing_codes = {label: _as_list(found) for label, found in codes.items()}
        self.skip_rows, self.text_columns = _as_list(self.skip_rows), _as_list(self.text_columns)
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        if self.separator not in (None, *"\t ,;|:^~"):
            raise DataError(f"{option('separator')} must be 'tab', a space or one of , ; | : ^ ~")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}.")
        rows = {"header_row": [self.header_row], "last_row": [self.last_row], "skip_rows": self.skip_rows}
        for name, numbers in rows.items():
            if any(row is not None and not (isinstance(row, Integral) and int(row) >= 0) for row in numbers):
                raise DataError(f"{option(name)} takes line numbers, counted from 1.")

    def wants(self, lines: int | np.ndarray) -> np.ndarray:
        return ~np.isin(lines, self.skip_rows) & (lines <= (self.last_row or np.inf))

    def codes_of(self, label: Hashable) -> list[Any]:
        return self.missing_codes.get(None, []) + self.missing_codes.get(label, [])

    def check_rows(self, frame: pd.DataFrame, lines: np.ndarray, unit: str) -> None:
        """Refuse totals and notes. The line named as the last is data."""
        for rows, cause in () if self.keep_totals else suspect_rows(frame):
            if found := [line for line in lines[rows].tolist() if line != self.last_row]:
                how = "of the file" if unit == "record" else f"with {option('skip_rows', found[:100])}"
                raise DataError(
                    f"{cause} on {unit} {listing(found)}, which looks like a total or a note. Leave it out "
                    f"{how}; or, if it is data, give keep_totals=True (--keep-totals)."
                )
        if self.keep_totals or self.last_row:
            frame.attrs[KEEP_TOTALS] = True

    def check_labels(self, labels: Iterable[Hashable]) -> None:
        """Refuse a misspelt column, whose codes would otherwise pass for answers."""
        empty = pd.DataFrame(columns=list(labels))
        for label in [*self.missing_codes, *self.text_columns]:
            if label is not None:
                get_column(empty, label)
