"""The files from which others make their own estimates: completed tables, the design and a script."""

import json
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import ArrayLike

import gapsmooth as gs
from gapsmooth.cli.release.breaches import check_rules
from gapsmooth.cli.release.survey import CALIBRATED, Survey
from gapsmooth.data.files import write_completed
from gapsmooth.data.files.delimited_writing import as_cells
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.r.designs_out import describe_design
from gapsmooth.r.long import IDENTIFIER, IMPUTATION
from gapsmooth.survey.completing import flag_label


def write_microdata(survey: Survey, fits: Any, folder: Path) -> dict[str, int]:
    """Every completed table is checked on its way out. Returns the rows on which each rule bears."""
    plan, imputations = survey.plan, fits.imputations

    def flags_of(table: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        gaps = survey.frame[survey.imputed].isna()
        return {label: (rows & table[label].notna()).to_numpy() for label, rows in gaps.items()}

    def checked(table: pd.DataFrame) -> pd.DataFrame:
        check_rules(survey, table, flags := flags_of(table))
        return _released(survey, table, flags)

    completed = fits.completed(draws=True)
    rules = check_rules(survey, completed, flags := flags_of(completed))
    released = _released(survey, completed, flags)
    in_file = {label: rows for label, rows in flags.items() if label in survey.in_file and label in released}
    path = folder / f"completed.{plan.output.format}"
    write_completed(plan.data.file, path, released, in_file, as_given=True, **survey.read_options)

    # design.csv has the replicate weights once, where the long file would have them m + 1 times.
    kept = released.columns.difference(survey.design.labels.get("replicate_weights", []), sort=False)
    _write_for_r(survey.design, released[kept], folder)
    original = _released(survey, survey.frame, {label: _common_flag(imputations, label) for label in flags})
    tables = chain([original], map(checked, imputations))
    _write_imputations((table[kept] for table in tables), folder / "imputations.csv")
    return rules


def _released(survey: Survey, table: pd.DataFrame, flags: Mapping[Hashable, ArrayLike]) -> pd.DataFrame:
    added = {CALIBRATED: survey.design.weights} if survey.plan.design.calibrate else {}
    flagged = {flag_label(label): rows for label, rows in flags.items() if label in survey.released}
    return pd.concat([table[survey.released], pd.DataFrame(added | flagged, table.index)], axis=1)


def _common_flag(imputations: Imputations, label: Hashable) -> pd.Series:
    """Behind a filter that is itself imputed, only some imputations fill a cell. Its flag then has a gap."""
    flag = pd.Series(False, imputations.data.index, dtype="boolean")
    if label in imputations.cells:
        filled = imputations.imputed(label).notna()
        flag[filled.index] = filled[0].astype("boolean").where(filled.all(axis=1) == filled.any(axis=1))
    return flag


def _write_imputations(tables: Iterable[pd.DataFrame], path: Path) -> None:
    """mice's long form: the table with its gaps, then each completed one. One is in memory at a time."""
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            numbering = pd.DataFrame({IMPUTATION: number, IDENTIFIER: table.index}, table.index)
            cells = as_cells(pd.concat([numbering, table], axis=1))
            # Several times faster than pandas, on a file that is m + 1 times the survey's.
            options = pyarrow.csv.WriteOptions(include_header=number == 0)
            pyarrow.csv.write_csv(pa.Table.from_pandas(cells, preserve_index=False), file, options)


def _write_for_r(design: gs.Design, table: pd.DataFrame, folder: Path) -> None:
    """design.csv, with a row for each of the table's, and load.R, which makes survey's designs from it."""
    parts, columns = describe_design(design), {IDENTIFIER: table.index.to_numpy()}
    columns["weight"] = parts.get("base", design.weights)
    if replicates := design.replicates:
        columns |= {f"replicate{r}": weights for r, weights in enumerate(replicates.weights.T, 1)}
    for argument, stages in parts.get("stages", {}).items():
        columns |= {f"{argument}{stage}": values for stage, values in enumerate(stages or (), 1)}
    for number, step in enumerate(parts.get("calibrations", ()), 1):
        variables = [step["cells"]] if "cells" in step else step["x"].T
        columns |= {f"calibration{number}_{k}": values for k, values in enumerate(variables, 1)}
    pd.DataFrame(columns).to_csv(folder / "design.csv", index=False)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["r"] = _in_r
    named = dict(zip(as_cells(table[:0]).columns, table.dtypes, strict=True))
    levels = {
        name: as_cells(kind.categories.to_frame().astype(kind)).iloc[:, 0].tolist()
        for name, kind in named.items()
        if kind == "category"
    }
    texts = [name for name, kind in named.items() if kind.kind == "O"]
    script = environment.get_template("load.R").render(design=design, parts=parts, levels=levels, texts=texts)
    (folder / "load.R").write_text(script, encoding="ascii", newline="\n")


def _in_r(value: object) -> str:
    """A constant in R. Its strings are escaped as JSON's are, so that no text can end one."""
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, list | np.ndarray):
        return f"c({', '.join(map(_in_r, value))})"
    return repr(float(value)).replace("inf", "Inf")  # type: ignore[arg-type]
