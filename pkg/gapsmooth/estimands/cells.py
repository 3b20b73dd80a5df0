"""The share of the population in each cell of a two-way table."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.data.limits import check_limit
from gapsmooth.design.domains import Domains
from gapsmooth.estimands.influence import Influence
from gapsmooth.estimands.results import Answer, Request
from gapsmooth.estimands.scope import Scope
from gapsmooth.estimands.summaries import read_levels, valid_shares


def cell_shares(scope: Scope, rows: Hashable, columns: Hashable) -> Answer:
    """One column is complete, and splits each domain. The levels of the other are counted in those parts."""
    is_swapped = (imputed := scope.item(rows).imputed) is not None and imputed.any()
    outer, inner = (
        (scope.complete(columns), scope.item(rows))
        if is_swapped
        else (scope.complete(rows), scope.item(columns))
    )
    (outer_codes, outer_labels), (inner_codes, inner_labels) = (
        read_levels(scope, item, None) for item in (outer, inner)
    )
    sides = [inner_labels, outer_labels] if is_swapped else [outer_labels, inner_labels]
    check_limit(
        "domains", len(outer_codes) * len(inner_codes), "The table", "Group the levels of its columns."
    )
    request = Request(scope, [outer, inner], pd.MultiIndex.from_product(sides))
    domains = request.domains
    outer.check(domains.codes >= 0)
    parts = domains.codes * len(outer_codes) + np.searchsorted(outer_codes, outer.observed)
    split = Domains(np.where(domains.codes >= 0, parts, -1), domains.count * len(outer_codes))
    counts = Influence.of(scope.design, inner, inner.level_totals(split, inner_codes))
    if is_swapped:
        order = np.arange(len(counts.estimate)).reshape(domains.count, len(outer_codes), -1).swapaxes(1, 2)
        counts = counts.mapped(sparse.eye_array(order.size, format="csr")[:, order.ravel()])
    linear = counts.over(request.sizes())
    title = f"Shares of {rows} by {columns}"
    return request.proportions(linear, valid_shares(linear.estimate, request.width), title, rows)
