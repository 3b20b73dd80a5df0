"""What a release plan declares. Each class is one of its sections, and each field a key."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gapsmooth.cli.options import Sampling
from gapsmooth.cli.release.derived import Derived
from gapsmooth.cli.release.schema import build, within
from gapsmooth.errors import DataError

Value = str | bool | int | float

# The keys that each analysis takes besides those of every table. These three take a pair of columns.
OPTIONS = {
    "mean": ("standardize",),
    "total": (),
    "proportion": ("category", "standardize"),
    "quantile": ("at",),
    "cdf": ("at", "standardize"),
    "gini": (),
    "poverty_rate": ("share",),
    "ratio": ("standardize",),
    "table": ("normalize",),
    "correlation": (),
    "glm": ("terms", "family", "exposure", "exponentiate"),
}
PAIRED = ("ratio", "table", "correlation")
# A name that every file system takes for a file, and Excel for a sheet.
_TABLE_NAME = r"(?!(?i:contents|history|con|prn|aux|nul|com\d|lpt\d)$)[A-Za-z0-9][A-Za-z0-9_-]{0,30}"


@dataclass(frozen=True)
class Read:
    """The options of `gapsmooth.read`."""

    missing_codes: dict[str, list[Value]] | list[Value] | None = None
    real_codes: dict[str, list[Value]] | list[Value] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None
    last_row: int | None = None
    skip_rows: list[int] | None = None
    text_columns: list[str] | None = None
    date_format: str | None = None
    value_labels: bool = True
    catalog: Path | None = None
    keep_totals: bool = False


@dataclass(frozen=True, kw_only=True)
class Data(Read):
    file: Path
    keep: list[str] | None = None
    categorical: list[str] = field(default_factory=list)
    levels: dict[str, list[Value]] = field(default_factory=dict)
    ordered: dict[str, list[Value]] = field(default_factory=dict)


@dataclass(frozen=True)
class Impute:
    items: list[str]
    predictors: list[str] | None = None
    domains: list[str] = field(default_factory=list)
    m: int = 20
    pooled: bool = False

    def __post_init__(self) -> None:
        if not self.items:
            raise DataError("items is empty. Name the columns to impute.")


@dataclass(frozen=True)
class Rules:
    bounds: dict[str, list[float | str]] = field(default_factory=dict)
    eligible: dict[str, list[str]] = field(default_factory=dict)
    sums: dict[str, list[str]] = field(default_factory=dict)
    within: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    name: str
    title: str | None = None
    by: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)

    mean: list[str] | None = None
    total: list[str] | None = None
    proportion: list[str] | None = None
    quantile: list[str] | None = None
    cdf: list[str] | None = None
    gini: list[str] | None = None
    poverty_rate: list[str] | None = None
    ratio: list[str] | None = None
    table: list[str] | None = None
    correlation: list[str] | None = None
    glm: str | None = None

    at: list[Value] | None = None
    category: list[Value] | None = None
    standardize: dict[str, dict[str, float]] | None = None
    share: float | None = None
    normalize: Literal["all", "index", "columns"] | None = None
    terms: list[str] | None = None
    family: str | None = None
    exposure: str | None = None
    exponentiate: bool | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(_TABLE_NAME, self.name):
            raise DataError(
                f"{self.name!r} cannot name a file and a sheet. Use up to 31 letters, digits, - and _, and "
                "put the wording in title."
            )
        if sum(bool(getattr(self, analysis)) for analysis in OPTIONS) != 1:
            raise DataError(f"Table {self.name!r} needs just one of the keys {', '.join(OPTIONS)}.")
        for option in sorted({option for taken in OPTIONS.values() for option in taken}):
            if getattr(self, option) is not None and option not in OPTIONS[self.analysis]:
                raise DataError(f"Table {self.name!r} is a {self.analysis}, which takes no {option}.")
        if self.analysis in PAIRED and len(self.measured) != 2:
            raise DataError(f'In table {self.name!r}, {self.analysis} takes two columns: ["a", "b"].')
        if needed := {"cdf": not self.at and "at", "glm": not self.terms and "terms"}.get(self.analysis):
            raise DataError(f"Table {self.name!r} is a {self.analysis}, which needs the key {needed}.")

    @property
    def analysis(self) -> str:
        return next(analysis for analysis in OPTIONS if getattr(self, analysis))

    @property
    def measured(self) -> list[str]:
        return [self.glm] if self.glm else getattr(self, self.analysis)


@dataclass(frozen=True)
class Reliability:
    """A figure past any of these limits is marked. The defaults are common ones in official statistics."""

    fewest_rows: int = 30
    largest_cv: float = 0.3
    fewest_df: float = 8
    most_imputed: float = 0.5
    suppress: bool = False


@dataclass(frozen=True)
class Output:
    format: Literal["csv", "tsv", "parquet", "xlsx", "dta", "sav"] = "csv"
    withhold: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    data: Data
    impute: Impute
    title: str = "Survey release"
    population: list[str] = field(default_factory=list)
    seed: int = 0
    level: float = 0.95
    design: Sampling = field(default_factory=Sampling)
    derived: dict[str, Derived] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    tables: list[Table] = field(default_factory=list)
    reliability: Reliability = field(default_factory=Reliability)
    output: Output = field(default_factory=Output)

    def __post_init__(self) -> None:
        for name, count in Counter(table.name.lower() for table in self.tables).items():
            if count > 1:
                raise DataError(f"{count} tables are named {name!r}. Give each its own name.")
        if not 0 < self.level < 1:
            raise DataError(f"level is {self.level}. Give a share, such as 0.95.")

    @property
    def inputs(self) -> list[Path]:
        files = self.data.file, self.data.catalog, self.design.calibrate, self.design.joint_probabilities
        return [file for file in files if file is not None]


def read_plan(path: Path) -> tuple[Plan, str]:
    """The plan, and its text."""
    with within(str(path)):
        try:
            text = path.expanduser().read_text(encoding="utf-8-sig")
            table = tomllib.loads(text)
        except OSError as error:
            raise DataError(f"{error.strerror}.") from error
        except ValueError as error:
            raise DataError(
                f"It is not TOML in UTF-8 ({error}). Text goes in quotes, and a Windows path in single ones."
            ) from error
        return build(Plan, table, path.expanduser().parent), text
