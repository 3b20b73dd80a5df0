"""Dates written as text."""

import numpy as np
import pandas as pd
import pyarrow as pa

from gapsmooth.data.files.layout import Grid
from gapsmooth.data.files.numbers import matches
from gapsmooth.data.files.options import option
from gapsmooth.data.unread import with_unread
from gapsmooth.errors import DataError

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- ]?{_MONTH}[- ]?(\d\d|\d{{4}})|{_MONTH} \d\d?, \d{{4}})([ T:]\d\d?:\d\d.*)?$"
)
_DAYS = [
    *(mark.join(order) for mark in "/.-" for order in (["%d", "%m", "%Y"], ["%m", "%d", "%Y"])),
    *("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d%b%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S"]
ISO = "ISO8601"


def read_dates(
    grid: Grid, label: str, text: pa.Array, date_format: str | None
) -> tuple[pd.Series, str] | None:
    """The column as dates, and their format; None if it does not hold dates."""
    encoded = text.dictionary_encode()
    levels, codes = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()
    sample = levels[:50]
    if date_format and _parse(sample, date_format).notna().mean() > 0.5:
        formats = [date_format]
    elif matches(sample, _DATE).mean() <= 0.5:
        return None
    elif matches(sample, r"^\d{4}-").any():
        formats = [ISO]
    else:
        formats = [day + time for day in _DAYS for time in _TIMES if _parse(sample, day + time).notna().any()]
    readings = [(_parse(levels, form), form) for form in formats or [ISO]]
    dates, chosen = max(readings, key=lambda reading: reading[0].count())
    series = pd.Series(dates.array.take(codes, allow_fill=True))
    faulty = dates.isna()
    remedy = f"{option('date_format')}, {option('missing_codes')} or {option('text_columns', [label])}"
    cause = f"which is not a date. Correct it, or use {remedy}"
    for other, form in readings:
        if other.notna().all() and not other.equals(dates):
            faulty = other != dates
            either = f"{option('date_format', chosen)} or {form!r}"
            cause = f"where the day or the month could come first. Use {either}"
    if faulty.any():
        rows = np.append(faulty, False)[codes]
        series = with_unread(
            series, text.to_pandas(), rows, f"{grid.cell(label, int(rows.argmax()))}, {cause}."
        )
    return series, chosen


def _parse(text: pa.Array, form: str) -> pd.Series:
    zoned = bool(matches(text, r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$").any())
    try:
        return pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=zoned)
    except ValueError as error:
        raise DataError(f"Check {option('date_format')}: {error}.") from error
