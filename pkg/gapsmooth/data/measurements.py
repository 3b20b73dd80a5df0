"""Measurements that a table holds as text: dates, times of day, and amounts with a unit."""

import re
import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from gapsmooth.errors import DataError

_CURRENCY = "$€£¥₹₩₽"
_AMOUNT = re.compile(
    r"^(?P<open>[(-]?)(?P<before>[^\d(+-]{0,8}?)(?P<sign>[(+-]?)"
    r"(?P<number>\d(?:[\d.,'’\s]*\d)?)\)?(?P<after>(?:[^\d)][^\d)]{0,14}[23]?)?)\)?$"
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_MONTH = "(?i:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTH_NAMES.split()) + ")"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_DATE = (
    rf"(?:{_YEAR}[-/.][01]?\d(?:[-/.][0-3]?\d)?|[0-3]?\d[-/.][0-3]?\d[-/.](?:{_YEAR}|\d\d)"
    rf"|(?:[0-3]?\d\W?)?{_MONTH}\W?(?:[0-3]?\d,? )?(?:{_YEAR}|\d\d))(?:$|[ T:])"
)


def measurements(label: Hashable, texts: pd.Series, mostly_distinct: bool) -> np.ndarray | None:
    """Distinct texts as numbers (days, for dates and times), or None if they are names.

    NaN stands for a stray text among them. "Region 12" is a name unless the column is `mostly_distinct`,
    when it would be useless as a category. Where only a guess could read such a column, it is refused.
    """
    texts = texts.str.strip()
    if _mostly(pd.to_numeric(texts, errors="coerce").notna()) and not texts.str.match(r"\(\d").any():
        return None
    if _mostly(texts.str.fullmatch(_CLOCK)):
        clock = texts.where(texts.str.count(":") > 1, texts + ":00")
        return (pd.to_timedelta(clock, errors="coerce") / pd.Timedelta(days=1)).to_numpy()
    if _mostly(texts.str.match(_DATE)):
        return _days(label, texts, mostly_distinct)
    return _amounts(label, texts, mostly_distinct)


def _mostly(found: pd.Series) -> bool:
    return bool(found.mean() > 0.5)


def _days(label: Hashable, texts: pd.Series, mostly_distinct: bool) -> np.ndarray | None:
    example = texts[texts.str.match(_DATE)].iloc[0]
    if re.match(r"\d{4}-", example):
        formats = {"ISO8601"}
    else:
        with warnings.catch_warnings(action="ignore"):  # pandas warns when the day cannot come first.
            guesses = [guess_datetime_format(example, dayfirst) for dayfirst in (True, False)]
        formats = {guess for guess in guesses if guess and not re.match("%Y.%d", guess)}
    readings = [pd.to_datetime(texts, format=form, errors="coerce", utc=True) for form in sorted(formats)]
    readings = [dates for dates in readings if dates.count() == max(other.count() for other in readings)]
    if readings and _mostly(readings[0].notna()) and readings[0].equals(readings[-1]):
        moments = readings[0].dt.tz_localize(None).to_numpy()
        return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    if mostly_distinct:
        raise DataError(
            f"Column {label!r} holds dates such as {example!r}, which can be read in more than one way. "
            "Convert it with pandas.to_datetime(..., format=), read its file with date_format= "
            "(--date-format), or leave it out."
        )
    return None


def _amounts(label: Hashable, texts: pd.Series, mostly_distinct: bool) -> np.ndarray | None:
    parts = texts.str.replace("\N{MINUS SIGN}", "-").str.extract(_AMOUNT)
    if not _mostly(parts.number.notna()):
        return None
    # "EUR 52" and "€52" are amounts. "P52" is a name, and so is "P-52".
    is_currency = parts.before.str.contains(f"[{_CURRENCY}]", na=False)
    is_word = parts.before.str.fullmatch(r"[^\W\d]{1,3}\.?\s", na=False)
    plausible = (parts.before == "") | is_currency | (is_word & mostly_distinct)
    if not _mostly(plausible) or parts.number.str.fullmatch(r"0\d+", na=False).any():
        return None
    units = (parts.before + parts.after).str.strip().str.casefold()
    common = units.value_counts()
    if common.iloc[0] > len(texts) / 2 and common.iloc[1:].sum() <= 1:
        sign = np.where((parts.open + parts.sign).str.contains("[(-]", na=False), -1, 1)
        numbers = _numbers(label, parts.number.where(units == common.index[0]))
        return None if numbers is None else sign * numbers
    # A few units that recur, unlike street names, and stand apart from the number, unlike "12B".
    spaced = is_currency | is_word | parts.after.str.match(r"\s|\w\w|$", na=False)
    if mostly_distinct and _mostly(spaced) and common.iloc[:3].sum() >= 0.9 * len(texts):
        first, second = (texts[units == unit].iloc[0] for unit in common.index[:2])
        raise DataError(
            f"Column {label!r} holds amounts in more than one unit, such as {first!r} and {second!r}. "
            "Convert them to numbers, or leave it out."
        )
    return None


def _numbers(label: Hashable, digits: pd.Series) -> np.ndarray | None:
    """The digits under the one decimal mark that suits them all."""
    readings = []
    for mark, other in (".,", ",."):
        group = rf"[{other}'’\s]"
        if digits.dropna().str.fullmatch(rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)([{mark}]\d+)?").all():
            plain = digits.str.replace(re.compile(group), "", regex=True).str.replace(mark, ".")
            readings.append(pd.to_numeric(plain).astype(float))
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        example = digits[digits.str.contains("[.,]", na=False)].iloc[0]
        raise DataError(
            f"Column {label!r} holds amounts such as {example!r}, where the mark could set off decimals or "
            "thousands. Convert them to numbers, or leave it out."
        )
    return readings[0].to_numpy() if readings else None
