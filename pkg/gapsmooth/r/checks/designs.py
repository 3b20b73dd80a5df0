"""A design against survey's reading of the same columns."""

import numpy as np

from gapsmooth.estimands.design import Design
from gapsmooth.r import worker
from gapsmooth.r.agreement import Agreement
from gapsmooth.r.checks.estimates import OWN_DF, check_estimate, counts_df_as_r
from gapsmooth.r.checks.targets import Targets
from gapsmooth.r.designs_out import describe_design

MOST_COLUMNS = 3


def check_design(design: Design, agreement: Agreement) -> None:
    """Its weights and degrees of freedom, and totals and means of its first few complete numeric columns."""
    agreement.title = repr(design)
    found = worker.call("check_design", parts=describe_design(design))
    comparable = counts_df_as_r(design) or design.df == found["df"].item()
    agreement.compare("df", ["design"], design.df, found["df"], "degf", comparable=comparable)
    if not comparable:
        agreement.note(OWN_DF)
    if design.calibrations and design.replicates is None:
        worst = np.argmax(np.abs(design.weights - found["weights"]))
        row = f"furthest from R's (row {design.frame.index[worst]})"
        agreement.compare("weight", [row], design.weights[worst], found["weights"][worst], "calibrate")

    labels = [
        label
        for label, column in design.frame.loc[:, ~design.frame.columns.duplicated(keep=False)].items()
        if column.dtype.kind in "iuf"
        and label not in design.design_columns
        and np.isfinite(column.to_numpy(float, na_value=np.nan)).all()
    ][:MOST_COLUMNS]
    if not labels:
        # Any variable will show whether the two read the design alike.
        labels = ["(row number)"]
        design = design.with_frame(design.frame.assign(**{labels[0]: np.arange(len(design.frame))}))
    for label in labels:
        for name, estimate in (("total", design.total(label)), ("mean", design.mean(label))):
            own = agreement.part()
            check_estimate(estimate, Targets(estimate, own), own)
            agreement.include(own, name)
