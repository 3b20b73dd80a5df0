"""The columns of an imputation model, and the completing of those that only copy one of them."""

from collections.abc import Collection, Hashable, Mapping

import pandas as pd

from gapsmooth.data.roles import Roles, assign_roles, fill_copy
from gapsmooth.estimands.design import Design
from gapsmooth.multiple.imputations import Cells


def choose_columns(
    frame: pd.DataFrame, design: Design | None, named: list[Hashable] | None, keep: Collection[Hashable] = ()
) -> Roles:
    """The roles of the `named` columns, or by default of all but the design's."""
    if named is not None:
        return assign_roles(frame, named, named=named, keep=keep)
    declared = [label for label in (design.design_columns if design else ()) if label not in keep]
    roles = assign_roles(frame, [label for label in frame.columns if label not in declared], keep=keep)
    roles.left_out = dict.fromkeys(declared, "part of the design") | roles.left_out
    return roles


def with_copies(cells: Mapping[Hashable, Cells], frame: pd.DataFrame, roles: Roles) -> dict[Hashable, Cells]:
    """The imputed cells, and those of each copy, which follow its source's."""
    return dict(cells) | {
        copy: Cells(cells[source].rows, fill_copy(frame[copy], frame[source], cells[source].values))
        for copy, source in roles.copies.items()
        if source in cells
    }
