"""The columns of an imputation model."""

from collections.abc import Collection, Hashable

import pandas as pd

from gapsmooth.data.missing_codes import refuse_codes_among
from gapsmooth.data.roles import Roles, assign_roles
from gapsmooth.data.totals import refuse_totals
from gapsmooth.estimands.design import Design


def choose_columns(
    frame: pd.DataFrame, design: Design | None, named: list[Hashable] | None, keep: Collection[Hashable] = ()
) -> Roles:
    """The roles of the `named` columns, or by default of all but the design's.

    Undeclared missing codes stop the call, but in those to `keep`, where the caller knows which rows count.
    """
    if design is None:
        refuse_totals(frame)
    if named is not None:
        roles = assign_roles(frame, named, named=named, keep=keep)
    else:
        declared = [label for label in (design.design_columns if design else ()) if label not in keep]
        candidates = [label for label in frame.columns if label not in declared]
        roles = assign_roles(frame, candidates, keep=keep, groups=design.group_codes if design else None)
        roles.left_out = dict.fromkeys(declared, "part of the design") | roles.left_out
    refuse_codes_among(
        (frame[label], values)
        for label, (column, values) in roles.encoded.items()
        if not column.is_categorical and label not in keep
    )
    return roles
