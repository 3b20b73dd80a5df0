"""A `Design` as the arguments of survey's constructors."""

import numpy as np
import pandas as pd
from scipy import linalg

from gapsmooth.data.columns import numeric_values
from gapsmooth.data.frames import get_column
from gapsmooth.data.limits import check_limit
from gapsmooth.design.calibration import Calibration
from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.r.columns import Parts
from gapsmooth.r.frames import column_codes

REPEATED_CALIBRATION = (
    "After several calibrations, survey takes residuals from the first to the last and gapsmooth from the "
    "last to the first. Weights and estimates are the same; standard errors differ."
)


def describe_design(design: SampleDesign) -> Parts:
    """Everything but the table. R nests the strata and clusters, and calibrates, for itself."""
    parts: Parts = {"size": len(design.frame), "lonely": design.lonely_psu, "weights": design.weights}
    if (replicates := design.replicates) is not None:
        names = "weights", "type", "scale", "rscales", "mse", "rho"
        return parts | {"replicates": {name: getattr(replicates, name) for name in names}}
    parts |= {"base": design.base_weights, "calibrations": list(map(_calibration, design.calibrations))}
    if (probabilities := design.probabilities) is not None:
        form = "YG" if probabilities.form == "yates-grundy" else "HT"
        return parts | {"pps": {"first": probabilities.first, "joint": probabilities.joint, "form": form}}
    return parts | {"stages": describe_stages(design)}


def describe_stages(design: SampleDesign) -> Parts:
    """For each of svydesign's arguments, a column for each stage, or None if it was not declared."""

    def declared(argument: str) -> list[pd.Series | None]:
        labels = design.labels[argument] + [None] * (len(design.stages) - len(design.labels[argument]))
        return [None if label is None else get_column(design.frame, label) for label in labels]

    size = len(design.frame)
    sizes = []
    for column, stage in zip(declared("fpc"), design.stages, strict=True):
        # survey wants sizes at every stage or fractions at every stage, and guesses which it has.
        implied = np.divide(
            stage.sampled, stage.fraction, out=np.full(len(stage.sampled), np.inf), where=stage.fraction > 0
        )[stage.strata]
        given = implied if column is None else numeric_values(column)
        sizes.append(np.where((given >= implied) & (stage.fraction[stage.strata] < 1), given, implied))
    columns = {
        "clusters": [np.arange(1, size + 1) if c is None else column_codes(c) for c in declared("clusters")],
        "strata": [np.ones(size) if c is None else column_codes(c) for c in declared("strata")],
        "fpc": sizes,
    }
    needed = {"clusters": True, "strata": design.labels["strata"], "fpc": np.isfinite(sizes).any()}
    return {argument: columns[argument] if needed[argument] else None for argument in columns}


def has_lonely_strata(design: SampleDesign) -> bool:
    by_stages = design.replicates is None and design.probabilities is None
    return by_stages and any(stage.lonely.any() for stage in design.stages)


def _calibration(step: Calibration) -> Parts:
    matrix, totals = step.margins.matrix, step.margins.totals
    one_each = (np.diff(matrix.indptr) == 1).all() and (matrix.data == 1).all()
    if one_each and step.before.all() and np.isinf(step.bounds).all():
        return {"cells": matrix.indices + 1, "totals": totals}
    check_limit("dense cells", matrix.shape[0] * matrix.shape[1], "The calibration in R", "Merge cells.")
    # survey needs independent variables, and solves best where they are of one size.
    x = matrix.toarray()
    scale = np.maximum(np.abs(x).max(axis=0), np.finfo(float).tiny)
    triangle, order = linalg.qr(x / scale * np.sqrt(step.before)[:, None], mode="r", pivoting=True)
    kept = np.sort(order[: np.sum(np.abs(triangle.diagonal()) > 1e-7 * abs(triangle[0, 0]))])
    return {
        "x": (x / scale)[:, kept],
        "totals": (totals / scale)[kept],
        "method": "raking" if step.method == "raking" else "linear",
        "bounds": np.array(step.bounds),
    }
