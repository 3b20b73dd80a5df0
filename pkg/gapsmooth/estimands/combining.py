"""The variance of a figure made from several estimates of one source."""

from functools import reduce
from operator import add

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.errors import DataError
from gapsmooth.estimands.estimate import UNRELATED, Estimate, Slopes, derived
from gapsmooth.estimands.results import Answer
from gapsmooth.estimands.routes import OneTable, Route


def combine(slopes: Slopes, values: np.ndarray, index: pd.Index, title: str, level: float) -> Estimate:
    """Each estimate is made again for its rows' influence, and the influences are summed table by table.

    If any of the estimates needs the joint imputations, they give the variance of all.
    """
    routes = [_route(base, joint=False) for base, _ in slopes]
    if not all(isinstance(route, OneTable) for route in routes):
        routes = [_route(base, joint=True) for base, _ in slopes]
    pooling = {id(route): route for route in routes if not isinstance(route, OneTable)}
    if len(pooling) > 1 or not all(_same_sample(routes[0].design, route.design) for route in routes):
        raise DataError(UNRELATED)

    answers = [_answers(base, route) for (base, _), route in zip(slopes, routes, strict=True)]
    tables = []
    for number in range(max(map(len, answers))):
        own = [found[number % len(found)] for found in answers]
        terms = [
            (answer.estimate, _for_rows(matrix, base.index, answer.estimate.index))
            for answer, (base, matrix) in zip(own, slopes, strict=True)
        ]
        parts = (
            answer.influence.mapped(matrix.T.tocsr()) for answer, (_, matrix) in zip(own, terms, strict=True)
        )
        tables.append(
            (terms, reduce(add, parts).variances(), sum(matrix @ e.estimate for e, matrix in terms))
        )
    centre = np.mean([linear for _, _, linear in tables], axis=0)
    estimates = [
        derived(terms, variances, values + (linear - centre), index, title, level)
        for terms, variances, linear in tables
    ]
    return next(iter(pooling.values()), routes[0]).combined(estimates)


def _route(base: Estimate, joint: bool) -> Route:
    assert base.origin is not None
    return base.origin.source._route(base.origin, joint)


def _answers(base: Estimate, route: Route) -> list[Answer]:
    assert base.origin is not None
    is_one_table, cache = isinstance(route, OneTable), base.origin.cache
    if is_one_table not in cache:
        found = list(route.answers(base.origin))
        if is_one_table and not np.array_equal(found[0].estimate.estimate, base.estimate, equal_nan=True):
            raise DataError(f"The table has changed since {base.title!r} was estimated. Estimate it again.")
        cache[is_one_table] = found
    return cache[is_one_table]


def _same_sample(a: SampleDesign, b: SampleDesign) -> bool:
    """Copies of a design on other tables share these arrays, and no other designs do."""
    return a.weights is b.weights and a.replicates is b.replicates


def _for_rows(matrix: sparse.csr_array, index: pd.Index, found: pd.Index) -> sparse.csr_array:
    """The columns of `matrix`, which follow `index`, for the rows that one completed table has."""
    if found.equals(index):
        return matrix
    places = index.get_indexer(found)
    known = np.flatnonzero(places >= 0)
    return matrix @ sparse.csr_array((np.ones(len(known)), (places[known], known)), (len(index), len(found)))
