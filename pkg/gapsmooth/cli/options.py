"""Options that several commands share: how to read the file, and how it was sampled."""

import dataclasses
import fnmatch
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import gapsmooth as gs
from gapsmooth.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

LEARNERS = {
    "forest": "Forest",
    "additive": "Additive",
    "kernel": "Kernel",
    "linear": "Linear",
    "neighbors": "Neighbors",
    "pls": "KernelPLS",
}


def column(text: str, *flags: str) -> Any:
    return Option(*flags, help=text, metavar="COL")


def columns(text: str, *flags: str) -> Any:
    return Option(*flags, help=text, metavar="COL...")


File = Annotated[
    Path, Argument(help="CSV, TSV, xlsx, parquet, dta, sav, xpt, sas7bdat or rds.", metavar="FILE")
]
Learner = Annotated[
    str | None, Option(help=f"One of {', '.join(LEARNERS)}, or several joined by + to stack them.")
]
Level = Annotated[float, Option(help="Confidence level.")]
Seed = Annotated[int, Option(help="Seed of every random draw.", min=0)]
Jobs = Annotated[int | None, Option(help="Threads; all cores by default. Results do not depend on it.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Plot = Annotated[Path | None, Option(help="Save the plots, as PNG, SVG or PDF.", metavar="OUT")]
Report = Annotated[Path | None, Option(help="Save a self-contained HTML page.", metavar="OUT.html")]


@dataclass(frozen=True)
class Reading:
    missing_code: Annotated[
        list[str] | None, Option(help="Values that mean missing: COL=VALUE, or VALUE for every column.")
    ] = None
    real_code: Annotated[
        list[str] | None, Option(help="Values that only look like missing codes: COL=VALUE, VALUE or 'all'.")
    ] = None
    categorical: Annotated[list[str] | None, columns("Columns whose numbers are codes of categories.")] = None
    separator: Annotated[str | None, Option(help="Between the fields of a text file.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, Option(help="Of the text, such as cp1252; UTF-8 by default.")] = None
    sheet: Annotated[str | None, Option(help="A worksheet's name, or its number from 1.")] = None
    header_row: Annotated[int | None, Option(help="The line of column names; 0 if there is none.")] = None
    last_row: Annotated[int | None, Option(help="The last line of data.")] = None
    skip_rows: Annotated[list[int] | None, Option("--skip-row", help="Lines to leave out.")] = None
    text_columns: Annotated[
        list[str] | None, columns("Columns to take just as they are written.", "--text-column")
    ] = None
    date_format: Annotated[str | None, Option(help="Such as %d/%m/%Y.")] = None
    value_labels: Annotated[bool, Option(help="Turn labelled codes into categories.")] = True
    catalog: Annotated[Path | None, Option(help="The .sas7bcat file of value labels.")] = None
    keep_totals: Annotated[
        bool, Option("--keep-totals", help="Take rows that look like totals or notes for data.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        """For `read` and `write_completed`."""
        keywords = dataclasses.asdict(self)
        del keywords["categorical"], keywords["real_code"]
        keywords["missing_codes"] = _codes_by_column(keywords.pop("missing_code"))
        return keywords

    def read(self, file: Path) -> "pd.DataFrame":
        from gapsmooth.data.frames import get_column

        frame = gs.read(file, **self.keywords())
        frame.index = range(1, len(frame) + 1)  # Messages then count the rows of data from 1.
        for label in self.categorical or ():
            frame[label] = get_column(frame, label).convert_dtypes().astype("category")
        return gs.declare_codes(frame, real=_codes_by_column(self.real_code)) if self.real_code else frame


def _codes_by_column(entries: list[str] | None) -> dict[str | None, list[str]] | None:
    codes: dict[str | None, list[str]] = {}
    for entry in entries or ():
        label, _, code = entry.rpartition("=")
        codes.setdefault(label or None, []).append(code)
    return codes or None


@dataclass(frozen=True)
class Sampling:
    weights: Annotated[str | None, column("Sampling weights.")] = None
    probabilities: Annotated[str | None, column("Inclusion probabilities, in place of weights.")] = None
    strata: Annotated[list[str] | None, columns("Strata, one column per stage.")] = None
    clusters: Annotated[list[str] | None, columns("Clusters, one column per stage.")] = None
    fpc: Annotated[list[str] | None, columns("Population sizes or sampling fractions, one per stage.")] = None
    lonely_psu: Annotated[
        str, Option(help="For a stratum with one PSU: fail, remove, certainty, adjust or average.")
    ] = "fail"
    poisson: Annotated[bool, Option("--poisson", help="Rows were drawn independently.")] = False
    joint_probabilities: Annotated[
        Path | None, Option(help="A table of joint inclusion probabilities, rows by rows, with no header.")
    ] = None
    replicate_weights: Annotated[list[str] | None, columns("Replicate weights; 'REP*' names many.")] = None
    replicate_type: Annotated[
        str | None, Option(help="JK1, JKn, BRR, Fay, bootstrap, successive-difference or other.")
    ] = None
    scale: Annotated[float | None, Option(help="Factor on the replicates' sum of squares.")] = None
    rscales: Annotated[list[float] | None, Option(help="Factor on each replicate.")] = None
    rho: Annotated[float | None, Option(help="Fay's coefficient.")] = None
    mse: Annotated[bool | None, Option(help="Centre replicates on the full-sample estimate.")] = None
    df: Annotated[float | None, Option(help="Design degrees of freedom, if not the usual ones.")] = None
    as_replicates: Annotated[
        str | None, Option(help="Make replicates: jackknife, bootstrap, BRR or Fay.")
    ] = None
    calibrate: Annotated[
        Path | None, Option(help="A table of known totals, with the columns variable, level and total.")
    ] = None
    calibration: Annotated[str, Option(help="raking, linear or poststratify.")] = "raking"

    @property
    def is_declared(self) -> bool:
        return self != Sampling()

    def design(self, frame: "pd.DataFrame", seed: int) -> "gs.Design":
        keywords = dataclasses.asdict(self)
        replicates, totals, method = (
            keywords.pop(key) for key in ("as_replicates", "calibrate", "calibration")
        )
        made = {"rho": keywords.pop("rho"), "mse": bool(keywords.pop("mse"))} if replicates else {}
        if self.replicate_weights:
            keywords["replicate_weights"] = [
                label
                for pattern in self.replicate_weights
                for label in fnmatch.filter(frame.columns, pattern) or [pattern]
                if label != self.weights
            ]
        if self.joint_probabilities:
            keywords["joint_probabilities"] = gs.read(
                self.joint_probabilities, header_row=0, keep_totals=True
            )
        design = gs.Design(frame, **keywords)
        if replicates:
            design = design.as_replicates(replicates, random_state=seed, **made)
        if totals:
            known, population = _known_totals(totals, frame)
            design = design.calibrate(known, method=method, population=population)
        return design


def _known_totals(path: Path, frame: "pd.DataFrame") -> tuple[dict[str, Any], float | None]:
    """A row with no level is a numeric column's total; one with no variable is the population size."""
    from gapsmooth.data.columns import numeric_values
    from gapsmooth.data.frames import get_column

    table = gs.read(path, text_columns=["variable", "level"], keep_totals=True)
    table["total"] = numeric_values(get_column(table, "total"))
    if table.duplicated(["variable", "level"]).any():
        raise DataError(f"{path} gives a variable and level twice. Keep one row for each.")
    known: dict[str, Any] = {}
    for label, rows in table.groupby("variable", observed=True):
        levels = [typed_value(get_column(frame, label), text) for text in rows["level"].dropna()]
        if levels and len(levels) < len(rows):
            raise DataError(f"{path} gives {label!r} both with and without levels. Keep one or the other.")
        known[label] = dict(zip(levels, rows["total"], strict=True)) if levels else rows["total"].iloc[0]
    return known, next(iter(table["total"][table["variable"].isna()]), None)


def typed_value(series: "pd.Series", text: str) -> Any:
    """The value of this column that the user spelled as `text`."""
    from gapsmooth.data.frames import listing
    from gapsmooth.data.missing_codes import is_code

    values = series.dropna().drop_duplicates()
    matches = values[is_code(values, [text])]
    if matches.empty:
        raise DataError(f"Column {series.name!r} has no value {text!r}. It has {listing(values, 12)}.")
    return matches.tolist()[0]


def learner_named(name: str | None) -> Any:
    if name is None:
        return None
    if not set(parts := name.split("+")) <= set(LEARNERS):
        raise DataError(f"--learner is {name!r}. Choose {', '.join(LEARNERS)}, or join several with +.")
    members = [getattr(gs, LEARNERS[part])() for part in parts]
    return gs.Stack(members) if len(members) > 1 else members[0]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a dataclass parameter as an option, and hand the command the dataclass."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if dataclasses.is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def flattened(**options: Any) -> None:
        grouped = {
            name: group(**{key: options.pop(key) for key in fields[name]}) for name, group in groups.items()
        }
        command(**options, **grouped)

    flat = [
        p for name, own in parameters.items() for p in (fields[name].values() if name in groups else [own])
    ]
    flattened.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    flattened.__annotations__ = {p.name: p.annotation for p in flat}
    return flattened
