"""A grid of text as a frame of numbers, dates, booleans and text."""

import string
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapsmooth.data.columns import is_mostly_distinct, is_numeric_text
from gapsmooth.data.detection import LIMIT_SIGN, are_measurements
from gapsmooth.data.files import numbers
from gapsmooth.data.files.dates import ISO, read_dates
from gapsmooth.data.files.layout import Grid
from gapsmooth.data.files.numbers import LIKE_A_NUMBER, matches
from gapsmooth.data.files.options import Options, option
from gapsmooth.data.files.source import is_whole
from gapsmooth.data.missing_codes import without_codes
from gapsmooth.data.unread import unread_reason, with_unread
from gapsmooth.errors import DataError, caution

MISSING = ["", "NA", ".", "NaN", "nan", "#N/A", "<NA>", "NULL", r"\N"]
# Among words these can be answers.
MISSING_NUMBER = [
    *("N/A", "n/a", "na", "n.a.", "NAN", "-nan", "NaT", "null", "None", "#NULL!", ".."),
    *(f".{letter}" for letter in string.ascii_letters + "_"),
]


@dataclass
class Spelling:
    """How a file writes its values, so that filled cells can be written alike."""

    mark: str | None = None
    date_formats: dict[Hashable, str] = field(default_factory=dict)
    percents: set[Hashable] = field(default_factory=set)

    def spell(self, label: Hashable, value: Any) -> str:
        if pd.isna(value) is True:
            return ""
        if isinstance(value, bool | np.bool_):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int | float | np.number):
            text = str(value).removesuffix(".0").replace(".", self.mark or ".")
            return text + "%" * (label in self.percents)
        if isinstance(value, pd.Timestamp):
            form = self.date_formats.get(label, ISO)
            return str(value).removesuffix(" 00:00:00") if form == ISO else value.strftime(form)
        return str(value)


def typed_frame(grid: Grid, options: Options, usual_mark: str | None) -> tuple[pd.DataFrame, Spelling]:
    """`usual_mark` is the decimal mark that files of this kind tend to have."""
    options.check_labels(grid.columns)
    present = {
        label: _without(text, [*MISSING, *MISSING_NUMBER, *map(str, options.codes_of(label))])
        for label, text in grid.columns.items()
        if label not in options.text_columns
    }
    numeric = {label: text for label, text in present.items() if _is_numeric(text)}
    spelling = Spelling(options.decimal or _decimal_mark(grid, numeric, usual_mark))
    columns = {}
    for label, text in grid.columns.items():
        codes = options.codes_of(label)
        if label in options.text_columns:
            series = _without(text, [""]).to_pandas().astype("category")
        elif label in numeric:
            series = _read_numbers(grid, label, numeric[label], spelling)
        elif numbers.all_match(present[label], "^(?i:true|false)$"):
            series = pc.cast(present[label], pa.bool_()).to_pandas()
            series = series.astype("boolean" if series.hasnans else bool)
        elif dates := read_dates(grid, label, present[label], options.date_format):
            series, spelling.date_formats[label] = dates
        else:
            series = _read_text(label, text, codes)
        columns[label] = without_codes(series, codes)
    frame = pd.DataFrame(columns, copy=False)
    options.check_rows(frame, grid.lines, grid.unit)
    _refuse_rows_of_words(frame, numeric)
    return frame, spelling


def _refuse_rows_of_words(frame: pd.DataFrame, numeric: dict[str, pa.Array]) -> None:
    """Units, a repeated header or a note; or the label of a last row that sums up the others."""
    reasons = {label: reason for label in numeric if (reason := unread_reason(frame[label]))}
    has_number = bool(reasons) and np.any([matches(text, LIKE_A_NUMBER) for text in numeric.values()], axis=0)
    for label, reason in reasons.items():
        words = matches(numeric[label], ".") & ~matches(numeric[label], LIKE_A_NUMBER)
        if (len(numeric) > 1 and (words & ~has_number).any()) or (label == frame.columns[0] and words[-1]):
            raise DataError(f"{reason} If a row is no data, leave it out with {option('skip_rows')}.")


def _without(text: pa.Array, words: list[str]) -> pa.Array:
    found = pc.is_in(text, pa.array(words, text.type))
    return pc.if_else(found, None, text) if found.true_count else text


def _is_numeric(text: pa.Array) -> bool:
    if any(numbers.plain_numbers(text, mark) is not None for mark in ".,") and not numbers.may_be_names(text):
        return True
    levels, counts = pc.value_counts(text.drop_null()).flatten()
    if not matches(levels, LIKE_A_NUMBER).any():
        return False
    values = np.fmax(*(numbers.written_numbers(numbers.unsigned(levels), mark) for mark in ".,"))
    if not are_measurements(values[~(signed := matches(levels, LIMIT_SIGN))]):
        values[signed] = np.nan
    return is_numeric_text(levels.to_pylist(), counts.to_numpy(), values)


def _decimal_mark(grid: Grid, numeric: dict[str, pa.Array], usual_mark: str | None) -> str | None:
    """The one decimal mark that the file's numbers allow; None if they need none."""
    settled: dict[str, str] = {}
    unsettled: dict[str, str] = {}
    expects_point = usual_mark == "."
    for label, text in numeric.items():
        row, marks = numbers.first_marked(text)
        if len(marks) == 1:
            settled.setdefault(marks, grid.cell(label, row))
        elif marks:
            unsettled.setdefault("." if "." in text[row].as_py() else ",", grid.cell(label, row))
    # "1,2" between commas may be a list of answers, and a workbook's real numbers have points.
    if "," in settled and (expects_point or "." in settled):
        raise DataError(
            f"{settled[',']}. {settled['.'] + '. ' if '.' in settled else ''}If the comma marks decimals, "
            f"use {option('decimal', ',')}. Name a column that is not numeric in {option('text_columns')}."
        )
    # Other columns settle 1,234, unless that would make thousands of the usual decimal mark.
    doubts = [
        cell
        for mark, cell in unsettled.items()
        if mark not in settled and (mark == usual_mark if settled else not (expects_point and mark == "."))
    ]
    if doubts:
        raise DataError(
            f"{doubts[0]}, where the mark could set off decimals or thousands. "
            f"Give the decimal mark: {option('decimal', ',')} or {option('decimal', '.')}."
        )
    return next(iter(settled), "." if expects_point else None)


def _read_numbers(grid: Grid, label: str, text: pa.Array, spelling: Spelling) -> pd.Series:
    mark = spelling.mark or "."
    values = numbers.numbers_under(text, mark)
    if np.isnan(values).sum() > text.null_count:
        return _with_words(grid, label, text, mark)
    if numbers.is_percent(text[:200]):
        spelling.percents.add(label)
    series = pd.Series(values)
    return series.astype(np.int64) if not text.null_count and is_whole(series) else series


def _with_words(grid: Grid, label: str, text: pa.Array, mark: str) -> pd.Series:
    """Numbers, among which stray words and detection limits stay text."""
    values, texts = pd.Series(numbers.numbers_under(numbers.unsigned(text), mark)), text.to_pandas()
    stray, signed = values.isna() & texts.notna(), matches(text, LIMIT_SIGN)
    row = int(stray.argmax())
    if not stray.any():
        row, texts = int(signed.argmax()), texts.str[0] + values.map("{:.15g}".format)
        remedy = "It is a detection limit: impute beyond it with multiple_impute (gapsmooth impute)"
    elif matches(numbers.unsigned(text[row : row + 1]), r"^-?\d[\d.,]*$")[0]:
        remedy = f"The decimal mark is {mark!r}. Correct the cell, set {option('decimal')}"
    else:
        remedy = f"Correct it (write a detection limit like <0.05), declare it in {option('missing_codes')}"
        if row == 0:
            remedy += f", leave out a row of units with {option('skip_rows', [int(grid.lines[0])])}"
    reason = (
        f"{grid.cell(label, row)}, among numbers. {remedy}, or read the column as categories with "
        f"{option('text_columns', [label])}."
    )
    return with_unread(values, texts, stray.to_numpy() | signed, reason)


def _read_text(label: str, text: pa.Array, codes: list[Any]) -> pd.Series:
    encoded = _without(text, MISSING).dictionary_encode()
    # A no-break space, or an accent stored as a character of its own, would split a category in two.
    levels = pc.replace_substring(encoded.dictionary, "\N{NO-BREAK SPACE}", " ").to_pylist()
    levels = pa.array([unicodedata.normalize("NFC", level) for level in levels], text.type)
    series = levels.take(encoded.indices).to_pandas()
    is_na = np.asarray(pc.equal(text, "NA"))
    if is_na.any() and "NA" not in codes and numbers.all_match(levels, "^[A-Z]{2}$"):
        reason = (
            f"Column {label!r} has NA among two-letter codes. If it is one, as for Namibia, use "
            f"{option('text_columns', [label])}; if it is missing, declare it in {option('missing_codes')}."
        )
        return with_unread(series, text.to_pandas(), is_na, reason)
    if not is_mostly_distinct(len(levels), len(text)):
        _warn_of_respellings(label, levels.to_pylist())
    return series


def _warn_of_respellings(label: str, levels: list[str]) -> None:
    seen: dict[str, str] = {}
    for level in levels:
        first = seen.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
        if first != level:
            caution(
                f"Column {label!r} has {first!r} and {level!r}. If they are one category, spell them alike."
            )
            return
