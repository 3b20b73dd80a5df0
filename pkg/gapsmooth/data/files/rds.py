"""R data frames saved by saveRDS."""

import warnings
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gapsmooth.data.files.labelled import labelled_frame
from gapsmooth.data.files.options import Options
from gapsmooth.data.files.source import Source, Variable, library, readable_as
from gapsmooth.data.frames import integer64
from gapsmooth.errors import DataError

_UNITS = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}


class _Table(NamedTuple):
    """A data frame, unchecked: it may be only an attribute, as a grouped tibble's groups are."""

    columns: dict[str, Any]
    n_names: int


def read_rds(path: Path, options: Options) -> Source:
    rdata = library("rdata")
    constructors = {
        "data.frame": lambda columns, about: _Table(columns, len(about["names"])),
        "Date": lambda days, _: pd.to_datetime(_series(days).astype(float), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(_series(seconds).astype(float), unit="s", utc=True),
        "integer64": lambda bits, _: pd.Series(integer64(np.ma.getdata(bits))),
        "factor": partial(_factor, False),
        "ordered": partial(_factor, True),
        "haven_labelled": _labelled,
        "difftime": lambda spans, about: pd.to_timedelta(_series(spans), _UNITS[str(about["units"][0])]),
    }
    expanders = rdata.parser.DEFAULT_ALTREP_MAP
    expanders = {**expanders, b"deferred_string": partial(_deferred_text, expanders[b"deferred_string"])}
    with readable_as("an R data frame"), warnings.catch_warnings():
        # Classes without a constructor, such as a tibble's, fall through to their parent's.
        warnings.filterwarnings("ignore", message="Missing constructor|Tag not implemented")
        table = rdata.read_rds(
            path,
            constructor_dict=constructors,
            altrep_constructor_dict=expanders,
            default_encoding=options.encoding,
        )
    if not isinstance(table, _Table):
        raise DataError("It holds an R object that is not a data frame. Save as.data.frame(x) instead.")
    if len(table.columns) != table.n_names:
        raise DataError("Some columns share a name. Rename them in R.")
    variables: dict[Hashable, Variable] = {
        str(name): _variable(str(name), column) for name, column in table.columns.items()
    }
    labelled = {name: v for name, v in variables.items() if v.value_labels or v.missing_ranges or v.label}
    return Source(labelled_frame(variables, options), variables=labelled)


def _deferred_text(expand: Callable[[Any], Any], state: Any) -> Any:
    """as.character() saves its numbers unconverted, and the library would spell a gap among them."""
    numbers = state.value[0].value = np.ma.filled(state.value[0].value.astype(float), np.nan)
    kind, texts = expand(state)
    for position in np.flatnonzero(np.isnan(numbers)):
        texts[position].value = None
    return kind, texts


def _series(column: Any) -> pd.Series:
    if isinstance(column, np.ma.MaskedArray):
        return pd.Series(pd.array(column.data)).mask(np.ma.getmaskarray(column))
    return pd.Series(column if isinstance(column, pd.Series | pd.Categorical) else np.asarray(column))


def _variable(name: str, column: Any) -> Variable:
    if getattr(column, "shape", ())[1:] == (1,):
        column = column[:, 0]  # As scale() leaves it.
    if isinstance(column, list | dict | _Table) or getattr(column, "ndim", 1) != 1:
        raise DataError(f"Column {name!r} is a list or a matrix. Flatten it or drop it in R.")
    return column if isinstance(column, Variable) else Variable(_series(column))


def _factor(ordered: bool, codes: np.ndarray, attributes: dict[str, Any]) -> pd.Categorical:
    """The library fails on NA as a level, which addNA() makes; here it is a gap."""
    levels = pd.Categorical(attributes["levels"], pd.Index(attributes["levels"]).dropna(), ordered)
    return levels.take(np.ma.filled(codes, 0) - 1, allow_fill=True)


def _labelled(values: Any, attributes: dict[str, Any]) -> Variable:
    """A column that haven read from a Stata, SPSS or SAS file."""
    ranges = [{"lo": value, "hi": value} for value in np.asarray(attributes.get("na_values", [])).tolist()]
    if "na_range" in attributes:
        ranges.append(dict(zip(["lo", "hi"], attributes["na_range"].tolist(), strict=True)))
    label = str(attributes["label"][0]) if "label" in attributes else None
    # The labels are the names of a vector of codes. Only a numeric vector arrives with its names.
    codes = attributes.get("labels", ())
    texts = codes.to_series().dropna() if hasattr(codes, "coords") else {}
    return Variable(_series(values), label, {code: text for text, code in texts.items()}, ranges)
