"""The PSUs of a design, which replicate weights imply even when a file withholds them."""

import numpy as np
import pandas as pd

from gapsmooth.estimands.design import Design

# Replicates drop a PSU, or in Fay's method cut it to at most 0.7. Calibrating them moves weights far less.
DROPPED = 0.75


def psu_codes(design: Design) -> np.ndarray | None:
    """None without clusters. Rows that the same replicates drop are in the same PSU."""
    if design.psu_codes is not None or design.replicates is None:
        return design.psu_codes
    codes = np.zeros(len(design.weights), dtype=np.intp)
    for weights in design.replicates.each():
        codes = pd.factorize(2 * codes + (weights < DROPPED * design.weights))[0]
        if codes.max() >= len(codes) / 2:
            return None
    return codes
