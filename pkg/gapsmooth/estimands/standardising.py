"""Direct standardisation: each domain's figure, had it the make-up of a standard population."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.data.frames import listing
from gapsmooth.design.domains import Domains, crossed_groups
from gapsmooth.errors import DataError
from gapsmooth.estimands.scope import Standard

USAGE = (
    "standardize= maps one column to the standard's shares or counts, as in {'age': {'young': 0.4, "
    "'old': 0.6}}. For several columns, give a tuple of them, with tuples of their levels."
)


def read_standard(frame: pd.DataFrame, given: Standard) -> tuple[list[Hashable], dict[Any, float]]:
    """The standard's columns, and the share of each of its groups."""
    if isinstance(given, pd.Series):
        given = {given.index.name if given.index.nlevels == 1 else tuple(given.index.names): given}
    if not isinstance(given, Mapping) or len(given) != 1:
        raise DataError(USAGE)
    ((key, sizes),) = given.items()
    try:
        counts = {group: float(size) for group, size in sizes.items()}
    except (AttributeError, TypeError, ValueError):
        raise DataError(USAGE) from None
    if not counts or not all(0 < count < np.inf for count in counts.values()):
        raise DataError("The standard's shares must be positive numbers. Leave a group out with where=.")
    labels = list(key) if isinstance(key, tuple) and key not in frame.columns else [key]
    return labels, {group: count / sum(counts.values()) for group, count in counts.items()}


def standard_cells(
    frame: pd.DataFrame, domains: Domains, given: Standard, width: int
) -> tuple[Domains, sparse.csr_array]:
    """Each domain split by the standard's groups, and the matrix that averages `width` values over them."""
    labels, shares = read_standard(frame, given)
    inside = domains.codes >= 0
    groups, found = crossed_groups(frame, labels, inside, "Impute it, or leave those rows out with where=.")
    # A plan file can only spell its keys as text.
    keys = [group if group in shares else str(group) for group in found]
    if unknown := [group for group, key in zip(found, keys, strict=True) if key not in shares]:
        raise DataError(
            f"The standard has no share for {listing(unknown)} of {listing(labels)}. Add them, or leave "
            "those rows out with where=."
        )
    if absent := [group for group in shares if group not in keys]:
        raise DataError(f"No row selected is in the standard's {listing(absent)}. Leave that out of it.")
    cells = Domains(
        np.where(inside, domains.codes * groups.count + groups.codes, -1), domains.count * len(keys)
    )
    column = np.array([[shares[key]] for key in keys])
    within = sparse.kron(column, sparse.eye_array(width), format="csr")
    return cells, sparse.csr_array(sparse.kron(sparse.eye_array(domains.count), within, format="csr"))
