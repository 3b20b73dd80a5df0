"""A joint imputation that agrees with the items' own estimates.

Changing one item's value would weaken its associations and break its rules. So whole rows are exchanged for
the same rows of other imputations, and whole groups where their rows share a value.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gapsmooth.data.columns import read_column
from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Item
from gapsmooth.multiple.imputations import Imputations

# A number's distribution is matched between these quantiles.
SHARES = (0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95)
ROUNDS = 100


class Margins(NamedTuple):
    """Some weighted sums, in rough standard errors: what each imputed row adds to them in each imputation
    (m times the table's rows, by sums), and what the imputed rows should add up to.
    """

    parts: sparse.csr_array
    wanted: np.ndarray


def balancing_choice(
    imputations: Imputations,
    items: Mapping[Hashable, Item],
    domains: Sequence[Hashable],
    groups: Sequence[Hashable],
) -> np.ndarray:
    """For each row, the imputation to take it from. Most rows stay with the first."""
    frame, m = imputations.data, imputations.m
    codings = [np.zeros(len(frame), np.intp), *(pd.factorize(frame[label])[0] for label in domains)]
    margins = [
        margin
        for label in imputations.cells
        for margin in _margins(imputations, label, items.get(label), codings)
    ]
    if not margins:
        return np.zeros(len(frame), np.intp)
    units = _units(imputations, groups)
    count = units.max() + 1
    to_units = sparse.csr_array(
        (np.ones(m * len(frame)), ((count * np.c_[:m] + units).ravel(), np.arange(m * len(frame))))
    )
    parts = to_units @ sparse.hstack([margin.parts for margin in margins], format="csr")
    return _exchanged(parts, np.concatenate([margin.wanted for margin in margins]), m)[units]


def _exchanged(parts: sparse.csr_array, wanted: np.ndarray, m: int) -> np.ndarray:
    """Offer each imputation in turn, and take the units that best lessen the sum of squared gaps."""
    count = parts.shape[0] // m
    choice, places = np.zeros(count, np.intp), np.arange(count)
    gaps = parts[:count].sum(axis=0) - wanted
    for offered in np.arange(1, ROUNDS + 1) % m:
        changes = parts[offered * count : (offered + 1) * count] - parts[choice * count + places]
        sizes = (changes**2).sum(axis=1)
        gains = -2 * (changes @ gaps) - sizes
        helpful = np.flatnonzero(gains > 0)
        if not len(helpful):
            continue
        # Each would help alone. Together they can overshoot, so try the best 1, 2, 4, ...
        helpful = helpful[np.argsort(-gains[helpful] / np.sqrt(sizes[helpful]), kind="stable")]
        batch = np.log2(np.arange(1, len(helpful) + 1)).astype(np.intp)
        batches = sparse.csr_array((np.ones(len(helpful)), (batch, helpful)), (batch[-1] + 1, count))
        left = gaps + np.cumsum((batches @ changes).toarray(), axis=0)
        best = np.argmin(np.square(left).sum(axis=1))
        choice[helpful[batch <= best]], gaps = offered, left[best]
    return choice


def _margins(
    imputations: Imputations, label: Hashable, item: Item | None, codings: Sequence[np.ndarray]
) -> Iterator[Margins]:
    """The count in each level or between quantiles, and a number's total, in each domain of each coding.

    An item with no fit of its own aims at the mean of the imputations.
    """
    assert imputations.design is not None
    cells, weights, m = imputations.cells[label], imputations.design.weights, imputations.m
    column, values = read_column(pd.concat([imputations.data[label], cells.values], ignore_index=True))
    observed, drawn = values[: len(weights)], values[len(weights) :]
    if item is not None:
        column, observed, drawn = item.column, item.observed, item.column.encode(cells.values)
    known, is_drawn = ~np.isnan(observed), ~np.isnan(drawn)
    rows = np.tile(cells.rows, m)[is_drawn]
    places, drawn = (len(weights) * np.c_[:m] + cells.rows).ravel()[is_drawn], drawn[is_drawn]
    if not len(drawn):
        return
    everything = np.concatenate([observed[known], drawn])
    is_level = column.is_categorical
    cuts = np.unique(everything if is_level else np.quantile(everything, [*SHARES, 1], method="lower"))
    for codes in codings:
        inside = (codes >= 0) & (weights > 0) & (known | imputations.filled[label])
        domains = Domains(np.where(inside, codes, -1), codes.max() + 1)
        squares = np.bincount(codes[inside], weights[inside] ** 2, domains.count)
        unit = np.sqrt(np.where(squares > 0, squares, np.inf))
        own, counted, answered = np.maximum(codes[rows], 0), weights[rows] * inside[rows], inside & known

        # A bin holds about a tenth of the rows, so that its count has a third of the spread of a mean.
        bins = own * len(cuts) + np.searchsorted(cuts, drawn)
        scale = np.repeat(3 / unit, len(cuts))
        parts = sparse.csr_array((counted * scale[bins], (places, bins)), (m * len(weights), len(scale)))
        wanted = parts.sum(axis=0) / m
        if item is not None:
            grid = np.tile(cuts, (domains.count, 1))
            counts = (
                item.level_totals(domains, cuts).estimate
                if is_level
                else np.diff(
                    item.cumulative_totals(domains, grid).estimate.reshape(grid.shape), prepend=0
                ).ravel()
            )
            seen = codes[answered] * len(cuts) + np.searchsorted(cuts, observed[answered])
            wanted = scale * (counts - np.bincount(seen, weights[answered], len(scale)))
        yield Margins(parts, wanted)

        if not is_level and (spread := everything.std()) > 0:
            # Totals count most: they are what is published.
            scale, centre = 3 / (unit * spread), everything.mean()
            entries = counted * (drawn - centre) * scale[own]
            parts = sparse.csr_array((entries, (places, own)), (m * len(weights), domains.count))
            wanted = parts.sum(axis=0) / m
            if item is not None:
                supplied = weights * np.where(known, observed, centre)
                wanted = scale * (
                    item.totals(domains).estimate
                    - np.bincount(codes[inside], supplied[inside], domains.count)
                )
            yield Margins(parts, wanted)


def _units(imputations: Imputations, groups: Sequence[Hashable]) -> np.ndarray:
    """Codes of the smallest sets of rows that hold whole groups, and whole clusters if they share a value."""
    assert imputations.design is not None
    frame, first = imputations.data, imputations[0]
    codings = [pd.factorize(frame[label])[0] for label in groups]
    shared = [label for label in imputations.cells if label in imputations.tied]
    for stage in imputations.design.stages:
        if shared and first[shared].groupby(stage.units).nunique().max().min() <= 1:
            codings.append(stage.units)
    rows = np.arange(len(frame))
    links = [rows, *(np.unique(codes, return_index=True)[1][codes] for codes in codings)]
    graph = sparse.csr_array(
        (np.ones(len(links) * len(rows)), (np.tile(rows, len(links)), np.concatenate(links)))
    )
    return connected_components(graph, directed=False)[1]
