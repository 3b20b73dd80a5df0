"""Writing Stata and SPSS files, with the source's codes and labels."""

import string
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.files.labelled import declared_missing
from gapsmooth.data.files.source import Changes, Source, Variable, library, with_filled
from gapsmooth.errors import DataError


def write_labelled(source: Source, changes: Changes, frame: pd.DataFrame, path: Path, same: bool) -> None:
    """`same` says that the source has this format too."""
    stata = path.suffix.lower() == ".dta"
    variables = {}
    for label, series in frame.items():
        variable = source.variables.get(label, Variable(series))
        if label in source.variables and (same or not variable.clock):
            variable = _filled(variable, changes.filled.get(label))
            variable.display_format = variable.display_format if same else None
        else:
            variable = replace(_from_series(series, stata), label=variable.label)
        if not same:
            variable = _for_stata(variable) if stata else _for_spss(variable)
        if _is_text(variable):
            variable.stored = variable.stored.fillna("")  # The library fails on gaps in long text.
        elif not (same and variable.storage in ("float", "double")):
            variable = _whole(variable)
        variables[str(label)] = variable

    def each(attribute: str) -> dict[str, Any]:
        return {
            name: found for name, variable in variables.items() if (found := getattr(variable, attribute))
        }

    stored = pd.DataFrame({name: variable.stored for name, variable in variables.items()})
    common = {
        "file_label": source.title,
        "column_labels": each("label"),
        "variable_value_labels": each("value_labels"),
        "variable_format": each("display_format"),
    }
    pyreadstat = library("pyreadstat")
    _check_names(pyreadstat.write_dta if stata else pyreadstat.write_sav, list(variables), path)
    if stata:
        letters = {name: _letters(variable) for name, variable in variables.items()}
        pyreadstat.write_dta(stored, path, missing_user_values=letters, **common)
    else:
        _check_for_spss(variables)
        pyreadstat.write_sav(
            stored,
            path,
            missing_ranges=each("missing_ranges"),
            variable_measure=each("measure"),
            note=source.notes or None,
            row_compress=True,
            **common,
        )


def _check_names(write: Callable[[pd.DataFrame, Path], None], names: list[str], path: Path) -> None:
    """Try each name alone, since the library does not always say which one the format forbids."""
    for name in names:
        try:
            write(pd.DataFrame({name: [0.0]}), path)
        except Exception as error:  # Not every release exports its exceptions.
            raise DataError(
                f"This format allows no column named {name!r} ({error}). Rename it, or write CSV or parquet."
            ) from error


def _check_for_spss(variables: dict[str, Variable]) -> None:
    """The library would write names that SPSS cannot tell apart, and cut labels short."""
    seen: dict[str, str] = {}
    for name, variable in variables.items():
        if (first := seen.setdefault(name.casefold(), name)) != name:
            raise DataError(f"SPSS takes {first!r} and {name!r} for one name. Rename one.")
        if any(len(text.encode()) > 120 for text in variable.value_labels.values()):
            raise DataError(f"A level of {name!r} is over SPSS's 120 bytes. Shorten it, or write CSV.")


def _whole(variable: Variable) -> Variable:
    """The library stores integers, of 32 bits, only if every number and every labelled code is one."""
    codes = {*variable.stored.dropna(), *variable.value_labels} - {*_letters(variable)}
    if all(isinstance(code, int | float) and abs(code) < 2e9 and code % 1 == 0 for code in codes):
        return _recoded(variable, {code: int(code) for code in codes})
    return variable


def _is_text(variable: Variable) -> bool:
    return not variable.missing_letters and pd.api.types.infer_dtype(variable.stored) == "string"


def _letters(variable: Variable) -> list[str]:
    """The missing letters that a numeric variable holds or has labels for."""
    return sorted(
        {*variable.missing_letters, *(code for code in variable.value_labels if isinstance(code, str))}
    )


def _from_series(series: pd.Series, stata: bool) -> Variable:
    if isinstance(series.dtype, pd.CategoricalDtype):
        if series.cat.categories.dtype.kind in "iuf":
            return _from_series(pd.Series(np.asarray(series)), stata)
        labels = {code: str(level) for code, level in enumerate(series.cat.categories, 1)}
        codes = (series.cat.codes + 1.0).where(series.notna())
        return Variable(codes, value_labels=labels, measure="ordinal" if series.cat.ordered else "nominal")
    if series.dtype.kind in "iu" and (series.abs() > 2**53).any():
        return Variable(series.astype("string"))
    if series.dtype.kind in "biuf":
        return Variable(series.astype(float))
    if series.dtype.kind == "m":
        unit, form = ("ms", "%tcHH:MM:SS") if stata else ("s", "TIME11")
        return Variable(series / pd.Timedelta(1, unit), display_format=form)
    return Variable(series)


def _filled(variable: Variable, values: pd.Series | None) -> Variable:
    if values is None:
        return variable
    if variable.clock:
        values = (values - variable.clock[0]) / pd.Timedelta(1, variable.clock[1])
    codes = values.astype(object).map(lambda value: variable.code_of_level.get(value, value))
    filled = replace(variable, stored=with_filled(variable.stored, codes))
    if declared_missing(filled).iloc[values.index].any():
        raise DataError(
            f"A value filled into {variable.stored.name!r} is one that the file declares missing. "
            "Write CSV or parquet."
        )
    return filled


def _recoded(variable: Variable, new: dict[Any, Any], **others: Any) -> Variable:
    stored = pd.Series([new.get(value, value) for value in variable.stored], dtype=object)
    labels = {new.get(code, code): text for code, text in variable.value_labels.items()}
    return replace(variable, stored=stored if new else variable.stored, value_labels=labels, **others)


def _for_stata(variable: Variable) -> Variable:
    """Declared missing values become .a to .z. Stata labels only these and whole numbers."""
    missing = declared_missing(variable)
    if _is_text(variable):
        return Variable(variable.stored.mask(missing, ""), variable.label)
    letters = {
        code: code.lower() if str(code).isalpha() else string.ascii_lowercase[min(position, 25)]
        for position, code in enumerate(sorted(variable.stored[missing].unique().tolist()))
    }
    labels = {
        code: text
        for code, text in variable.value_labels.items()
        if code in letters or (not isinstance(code, str) and code % 1 == 0 and abs(code) < 2**31)
    }
    return _recoded(replace(variable, value_labels=labels), letters, missing_letters=[*letters.values()])


def _for_spss(variable: Variable) -> Variable:
    """Missing letters become a declared range of codes below every value."""
    letters = _letters(variable)
    if not letters or _is_text(variable):
        return variable
    lowest = pd.to_numeric(variable.stored, errors="coerce").min()
    first = -(10.0 ** len(str(int(-lowest)))) * 100 - 1 if lowest < 0 else -101.0
    codes = {letter: first - position for position, letter in enumerate(letters)}
    return _recoded(
        variable, codes, missing_letters=[], missing_ranges=[{"lo": min(codes.values()), "hi": first}]
    )
