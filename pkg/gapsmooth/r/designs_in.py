"""A `Design` from the parts of one of survey's."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.data.frames import carrying
from gapsmooth.design.margins import Margins
from gapsmooth.design.replicates import REPLICATE_TYPES
from gapsmooth.errors import DataError, caution, collect_cautions
from gapsmooth.estimands.design import Design
from gapsmooth.r.columns import Parts
from gapsmooth.r.designs_out import REPEATED_CALIBRATION
from gapsmooth.r.frames import build_frame

RAKED = (
    "survey's rake() approximates its variance. The weights and estimates came across exactly; standard "
    "errors are those of calibrate(calfun='raking'), and differ a little."
)
AS_REPLICATES = "To bring it across, apply as.svrepdesign() in R before adjusting the weights."


def build_design(parts: Parts) -> Design:
    """Declared by the table's own columns where they hold the design, and otherwise by added ones."""
    frame = build_frame(parts["frame"])

    def label(values: np.ndarray, name: str, groups: bool = False) -> Hashable:
        return _column_for(frame, values, name, parts["names"], groups)

    weights = label(parts["base"], ".weight")
    if "replicates" in parts:
        return _with_replicates(frame, weights, parts["replicates"])
    options: dict[str, Any] = {
        argument: [
            None if values is None else label(values, f".{argument}{stage}", argument != "fpc")
            for stage, values in enumerate(columns, 1)
        ]
        for argument, columns in parts["stages"].items()
    }
    if "pps" in parts:
        form = "yates-grundy" if parts["pps"]["form"] == ["YG"] else "horvitz-thompson"
        joint = parts["pps"]["joint"]
        options |= (
            {"poisson": True} if joint is None else {"joint_probabilities": joint, "joint_variance": form}
        )
    design = Design(frame, weights, lonely_psu=parts["lonely"][0], **options)
    for step in parts["calibrations"]:
        design = _calibrated(design, step)
    if not _same(design.weights, parts["weights"]):
        raise DataError(
            "The weights were changed after calibration, as by trimWeights() or subset(). For a subset, "
            f"carry over the whole design and use where=. {AS_REPLICATES}"
        )
    with collect_cautions() as cautions:
        if any(step["kind"] == ["rake"] for step in parts["calibrations"]):
            caution(RAKED)
        if len(design.calibrations) > 1:
            caution(REPEATED_CALIBRATION)
    design.frame = carrying(design.frame, cautions)
    return design


def _column_for(
    frame: pd.DataFrame, values: np.ndarray, name: str, candidates: list[str], groups: bool
) -> Hashable:
    """The column that holds these values, or these groups. If none does, one is added to `frame`."""
    named = [label for label in candidates if label in frame.columns]
    for label in named if groups else [*named, *frame.columns]:
        column = frame[label]
        if groups:
            if np.array_equal(pd.factorize(column)[0], pd.factorize(values)[0]):
                return label
        elif column.dtype.kind in "iuf" and _same(column.to_numpy(float, na_value=np.nan), values, 1e-14):
            return label
    while name in frame.columns:
        name += "_"
    frame[name] = values.astype(np.int64) if groups else values
    return name


def _with_replicates(frame: pd.DataFrame, weights: Hashable, parts: Parts) -> Design:
    (kind,), rho = parts["type"], parts["rho"]
    known = kind in REPLICATE_TYPES and (kind != "Fay" or rho is not None)
    options = {
        "replicate_weights": parts["weights"],
        "replicate_type": kind if known else "other",
        "scale": parts["scale"].item(),
        "rscales": parts["rscales"],
        "rho": rho.item() if known and kind == "Fay" else None,
        "mse": bool(parts["mse"].item()),
    }
    # Named as the design's, the table's copies of the replicates are not taken for predictors.
    if parts["columns"]:
        options["replicate_weights"] = pd.DataFrame(parts["weights"], frame.index, parts["columns"])
    design, df = Design(frame, weights, **options), parts["df"].item()
    return design if design.df == df else Design(frame, weights, df=df, **options)


def _calibrated(design: Design, step: Parts) -> Design:
    """survey keeps a calibration's variables and result but not its method, so each of ours is tried."""
    (kind,), before = step["kind"], design.weights
    if kind == "calibrate":
        root = np.sqrt(before)
        x = step["scaled"] / np.where(root > 0, root, np.inf)[:, None]
        matrix = sparse.csr_array(np.where(np.abs(x) > 1e-11 * np.abs(x).max(axis=0), x, 0))
        after = step["factors"] * root * (step["factors"] < np.inf)
    else:
        rows, after = np.arange(len(before)), step["after"]
        blocks = [sparse.csr_array((np.ones(len(rows)), (rows, pd.factorize(c)[0]))) for c in step["cells"]]
        matrix = sparse.hstack(blocks, format="csr")
    margins, factors = Margins(matrix, after @ matrix), after[before > 0] / before[before > 0]
    for bounds in [(-np.inf, np.inf), (factors.min(), factors.max())]:
        for method in {"calibrate": ["linear", "raking"], "rake": ["raking"]}.get(kind, ["poststratify"]):
            with suppress(DataError):
                if _same((calibrated := design.calibrate_to(margins, method, bounds)).weights, after):
                    return calibrated
    cause = "gave negative weights" if (after < 0).any() else "is neither linear nor raking"
    raise DataError(
        f"This design's {kind}() {cause}; calfun='logit', variance=, trim=, bounds.const= and weights "
        f"trimmed after a calibration cannot be carried over. {AS_REPLICATES}"
    )


def _same(ours: np.ndarray, theirs: np.ndarray, tolerance: float = 1e-8) -> bool:
    return bool(np.allclose(ours, theirs, rtol=tolerance, atol=0))
