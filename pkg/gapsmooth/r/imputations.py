"""`Imputations` as the parts of mice's `mids`, and back."""

from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import whole_number
from gapsmooth.data.frames import as_labels, get_column, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.multiple.choosing import choose_columns
from gapsmooth.multiple.imputations import Imputations, frame_and_design
from gapsmooth.r import worker
from gapsmooth.r.columns import Parts, build_column, describe_column
from gapsmooth.r.frames import build_frame, describe_frame


def describe_imputations(imputations: Imputations) -> Parts:
    data, traces, cells = imputations.data, imputations.traces, []
    for label, own in imputations.cells.items():
        # Described as one column, observed and imputed values get one type and one set of levels.
        column = pd.concat([data[label], own.values], ignore_index=True).rename(label)
        if isinstance(data[label].dtype, pd.CategoricalDtype):
            column = column.astype("category")
        chains = None
        if traces is not None and len(chain := traces[traces["column"].isin([label])]):
            chains = {
                name: chain.pivot(index="sweep", columns="imputation", values=name).to_numpy()
                for name in ("mean", "sd")
            }
        position = data.columns.get_loc(label) + 1
        cells.append(
            {"at": position, "rows": own.rows + 1, "column": describe_column(column), "chains": chains}
        )
    return {"frame": describe_frame(data), "cells": cells, "m": imputations.m, "method": imputations.method}


def build_imputations(parts: Parts, data: Any = None, labels: Any = None) -> Imputations:
    """`data` is the frame or design that R was sent, and `labels` the columns sent."""
    if data is None:
        data = build_frame(parts["frame"])
        labels = data.columns
    frame, m = frame_and_design(data)[0], int(parts["m"].item())
    filled, traces = {}, []
    for own in parts["cells"]:
        label = labels[int(own["at"].item()) - 1]
        filled[label] = pd.Series(build_column(own["completed"])).array
        if own["chains"] is not None:
            mean, sd = own["chains"]["mean"], own["chains"]["sd"]
            sweep, imputation = np.indices(mean.shape).reshape(2, -1)
            table = {"imputation": imputation, "sweep": sweep + 1, "mean": mean.ravel(), "sd": sd.ravel()}
            traces.append(pd.DataFrame({"column": [label] * mean.size} | table))

    def completed(number: int) -> pd.DataFrame:
        copy = frame.copy(deep=False)
        for label, values in filled.items():
            copy[label] = values[number * len(frame) : (number + 1) * len(frame)]
        return copy

    imputations = Imputations.from_completed(data, map(completed, range(m)), parts["method"][0])
    imputations.traces = pd.concat(traces, ignore_index=True) if traces else None
    return imputations


def mice(
    data: Any,
    m: int = 20,
    n_iter: int = 10,
    *,
    method: str | None = None,
    columns: Any = None,
    random_state: int = 0,
) -> Imputations:
    """Imputations of a frame or a `Design` by R's mice, to compare with `multiple_impute`'s.

    `method` is one of mice's, such as "pmm" or "rf", for every column; by default mice chooses by type.
    `columns` are those to impute and to impute from: by default, all but identifiers and the design's.
    """
    frame, design = frame_and_design(data)
    labels = list(dict.fromkeys(as_labels(columns)))
    if not labels:
        left_out = choose_columns(frame, design, None).left_out
        labels = [label for label in frame.columns if label not in left_out]
    parts = worker.call("run_mice", **mice_arguments(frame, labels, m, n_iter, method, random_state))
    imputations = build_imputations(parts, data, labels)
    if unfilled := [label for label in labels if imputations[0][label].isna().any()]:
        raise DataError(
            f"mice left gaps in {listing(unfilled)}, as it does in constant and collinear columns. "
            "Leave those out with columns=."
        )
    return imputations


def mice_arguments(
    frame: pd.DataFrame, labels: list[Any], m: int, n_iter: int, method: str | None, random_state: int
) -> Parts:
    check_limit("imputations", whole_number("m", m, 2), "The call", "Use a smaller m.")
    if not isinstance(method, str | None) or not (method or "pmm").replace(".", "_").isidentifier():
        raise DataError(f"method is {method!r}. Give the name of one of mice's, such as 'pmm' or 'rf'.")
    return {
        "columns": [describe_column(get_column(frame, label)) for label in labels],
        "m": m,
        "sweeps": whole_number("n_iter", n_iter, 1),
        "method": method,
        "seed": np.random.default_rng(random_state).integers(2**31 - 1),
    }
