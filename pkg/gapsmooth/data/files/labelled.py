"""Reading Stata, SPSS and SAS files, with their value labels and declared missing values."""

import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.files.options import Options, option
from gapsmooth.data.files.source import Source, Variable, library, readable_as
from gapsmooth.data.missing_codes import without_codes
from gapsmooth.data.unread import with_unread
from gapsmooth.errors import DataError

# A variable is categorical when this share of its distinct values have labels. Below it, the labels
# mark a few points of a quantity: the ends of a scale, or "80 and over".
LABELLED_SHARE = 0.8
_NONRESPONSE = re.compile(
    r"refus|t know|unknown|missing|applicable|no answer|\b(n/?a|dk|nsp)\b|sait pas|r[ée]ponse|manquant",
    re.IGNORECASE,
)
LABELLED = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".xpt": "xport", ".sas7bdat": "sas7bdat"}
# The library's own conversion wraps durations at 24 hours, and fails on a date among tagged gaps.
_1960, _DURATION = pd.Timestamp("1960-01-01"), pd.Timedelta(0).as_unit("s")
_CLOCKS = {
    "dta": {"%-?tcHH.*": (_DURATION, "ms"), "%-?tc.*": (_1960, "ms"), "%-?t?d.*": (_1960, "D")},
    "sav": {"[DM]?TIME": (_DURATION, "s"), "[AEJS]?DATE(TIME)?|YMDHMS": (pd.Timestamp("1582-10-14"), "s")},
    "sas": {
        "TIME(AMPM)?|HHMM|TOD|(IS|E|B)8601TM": (_DURATION, "s"),
        "DATETIME|DTDATE|(DATE|MDY)AMPM|(IS|E|B)8601D[TN]": (_1960, "s"),
        "DATE|WEEKDAT[EX]|(MMDDYY|DDMMYY|YYMMDD).?|(IS|E|B)8601DA": (_1960, "D"),
    },
}


def read_labelled(path: Path, options: Options) -> Source:
    kind = LABELLED[path.suffix.lower()]
    reader = getattr(library("pyreadstat"), f"read_{kind}")
    keep_missing = {} if kind == "xport" else {"user_missing": True}
    with readable_as(
        f"a {path.suffix} file", f"If its text is at fault, try {option('encoding', 'cp1252')}."
    ):
        stored, meta = reader(
            path, encoding=options.encoding, disable_datetime_conversion=True, **keep_missing
        )
    value_labels = meta.variable_value_labels
    if options.catalog is not None:
        value_labels = _catalog_labels(meta.variable_to_label, options)
    variables: dict[Hashable, Variable] = {
        name: Variable(
            stored[name],
            label=meta.column_names_to_labels.get(name),
            value_labels=value_labels.get(name, {}),
            missing_ranges=meta.missing_ranges.get(name, []),
            missing_letters=meta.missing_user_values.get(name, []),
            display_format=meta.original_variable_types.get(name),
            measure=meta.variable_measure.get(name, "unknown"),
            storage=meta.readstat_variable_types.get(name),
            clock=_clock(kind, meta.original_variable_types.get(name) or ""),
        )
        for name in stored.columns
    }
    return Source(labelled_frame(variables, options), None, variables, meta.file_label or "", meta.notes)


def _bare(form: str) -> str:
    """A format may carry a width, as in SEXF8., which is no part of its name."""
    return form.rstrip("0123456789.").upper()


def _clock(kind: str, form: str) -> tuple[pd.Timestamp | pd.Timedelta, str] | None:
    clocks = _CLOCKS.get(kind, _CLOCKS["sas"])
    return next((clocks[known] for known in clocks if re.fullmatch(known, _bare(form), re.IGNORECASE)), None)


def _catalog_labels(formats: dict[str, str], options: Options) -> dict[str, dict[Any, str]]:
    """The value labels of each SAS variable whose format is in the catalog."""
    with readable_as(f"a SAS file with the catalog {options.catalog}"):
        _, meta = library("pyreadstat").read_sas7bcat(options.catalog, encoding=options.encoding)
    known = {_bare(form): labels for form, labels in meta.value_labels.items()}
    found = {name: known[_bare(form)] for name, form in formats.items() if _bare(form) in known}
    if not found:
        raise DataError(f"No variable has a format from {options.catalog}. Check {option('catalog')}.")
    return found


def labelled_frame(variables: dict[Hashable, Variable], options: Options) -> pd.DataFrame:
    if not variables:
        raise DataError("The table has no columns.")
    options.check_labels(variables)
    frame = pd.DataFrame({name: _decode(name, variable, options) for name, variable in variables.items()})
    options.check_rows(frame, np.arange(len(frame)) + 1, "record")
    return frame


def declared_missing(variable: Variable) -> pd.Series:
    """Which cells the file itself declares missing."""
    missing = variable.stored.isin(variable.missing_letters)
    for limits in variable.missing_ranges:
        missing |= variable.stored.between(limits["lo"], limits["hi"])
    return missing


def _decode(name: Hashable, variable: Variable, options: Options) -> pd.Series:
    codes = options.codes_of(name)
    codes = codes + [code for code, text in variable.value_labels.items() if text in codes]
    series = variable.stored.mask(declared_missing(variable)).infer_objects()
    if pd.api.types.infer_dtype(series) == "string":
        series = series.mask(series.str.strip() == "")
    # The library widens Stata's floats, so that a code of 99.9 arrives as 99.9000015.
    if variable.storage == "float":
        series = without_codes(series.astype(np.float32), codes).astype(float)
    else:
        series = without_codes(series, codes)
    if variable.clock:
        origin, unit = variable.clock
        microseconds = series.astype(float) * (pd.Timedelta(1, unit) / pd.Timedelta(1, "us"))
        series = origin + pd.Series(microseconds.round().to_numpy().astype("m8[us]"))
    if variable.value_labels and options.value_labels:
        values = sorted(series.dropna().unique().tolist())
        labelled = {value: variable.value_labels[value] for value in values if value in variable.value_labels}
        if values and (len(labelled) >= LABELLED_SHARE * len(values) or name in options.text_columns):
            return _categories(series, values, variable)
        if found := {code: text for code, text in labelled.items() if _NONRESPONSE.search(text)}:
            reason = (
                f"Column {name!r} is numeric, and the file does not declare {found} missing. Use "
                f"{option('missing_codes')}, or for answers value_labels=False (--no-value-labels)."
            )
            series = with_unread(series, series.astype(str), series.isin(found).to_numpy(), reason)
    return series.astype("category") if name in options.text_columns else series


def _categories(series: pd.Series, values: list[Any], variable: Variable) -> pd.Series:
    spelled = [str(value).removesuffix(".0") for value in values]
    texts = [
        variable.value_labels.get(value, "").strip() or code
        for value, code in zip(values, spelled, strict=True)
    ]
    counts = Counter(texts)
    levels = [
        f"{text} ({code})" if counts[text] > 1 else text for text, code in zip(texts, spelled, strict=True)
    ]
    variable.code_of_level = dict(zip(levels, values, strict=True))
    positions = np.asarray(pd.Index(values).get_indexer(series))
    return pd.Series(pd.Categorical.from_codes(positions, levels, ordered=variable.measure == "ordinal"))
