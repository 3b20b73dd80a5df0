"""Comparisons between the rows of an estimate, as a matrix of coefficients."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.data.frames import as_labels, listing
from gapsmooth.errors import DataError

USAGE = "Use contrast(a, b), contrast(reference=a), contrast({a: 1, b: -1}), or one coefficient for each row."


def read_contrasts(
    index: pd.Index, given: tuple[Any, ...], reference: Any
) -> tuple[sparse.csr_array, pd.Index]:
    """Coefficients (contrasts by rows) and the contrasts' labels."""
    if reference is not None and not given:
        leading = len(reference) if isinstance(reference, tuple) else 1
        keys = index.droplevel(list(range(leading, index.nlevels))).unique()
        _find(index, reference)
        others = [
            key
            for key in keys
            if key != (reference[0] if leading == 1 and isinstance(reference, tuple) else reference)
        ]
        if not others:
            raise DataError(f"There is no other row to compare with {reference!r}.")
        return _differences(index, [(key, reference) for key in others])
    if reference is None and len(given) == 2:
        return _differences(index, [(given[0], given[1])])
    if reference is not None or len(given) != 1:
        raise DataError(USAGE)
    spec = given[0]
    if isinstance(spec, pd.DataFrame):
        spec = {name: row.to_dict() for name, row in spec.iterrows()}
    try:
        if isinstance(spec, Mapping | pd.Series):
            nested = len(spec) > 0 and all(isinstance(value, Mapping) for _, value in spec.items())
            named = dict(spec) if nested else {"contrast": spec}
            matrix, names = np.array([_coefficients(index, terms) for terms in named.values()]), list(named)
        else:
            matrix = np.atleast_2d(np.asarray(spec, dtype=float))
            names = ["contrast"] if len(matrix) == 1 else list(range(len(matrix)))
    except DataError:
        raise
    except (TypeError, ValueError):
        raise DataError(USAGE) from None
    if matrix.shape[1:] != (len(index),) or not np.isfinite(matrix).all() or not matrix.any(axis=1).all():
        raise DataError(f"A contrast needs {len(index)} finite coefficients, not all zero. {USAGE}")
    return sparse.csr_array(matrix), pd.Index(names, name="contrast", tupleize_cols=False)


def read_selection(index: pd.Index, key: Any) -> tuple[np.ndarray, pd.Index]:
    """The rows whose label begins with `key`, and what is left of their labels."""
    found = _find(index, key)
    rows, rest = np.array(list(found.values())), len(next(iter(found)))
    return rows, index[rows].droplevel(list(range(index.nlevels - rest))) if rest else index[rows]


def read_hypothesis(index: pd.Index, terms: Any, null: Any) -> tuple[np.ndarray, np.ndarray]:
    """Row labels, names of a model's terms, or rows of coefficients, as `matrix @ estimate = null`."""
    listed = list(terms) if isinstance(terms, np.ndarray | list) else []
    try:
        if listed and all(isinstance(row, np.ndarray | list) for row in listed):
            matrix = np.array(listed, dtype=float)
        else:
            rows = [row for term in as_labels(terms) for row in _rows_of_term(index, term)]
            matrix = 1.0 * (np.array(rows)[:, None] == np.arange(len(index)))
        null = np.broadcast_to(np.asarray(null, dtype=float), len(matrix))
    except DataError:
        raise
    except (TypeError, ValueError):
        matrix = np.zeros((0, 0))
    if matrix.shape[1:] != (len(index),) or not matrix.any() or not np.isfinite(matrix.sum() + null.sum()):
        raise DataError(
            f"Give some row labels or a nonzero matrix of {len(index)} columns, and one null value or one "
            "for each."
        )
    return matrix, null


def _rows_of_term(index: pd.Index, term: Any) -> list[int]:
    """A term such as "race" or "race:age" stands for all its coefficients, such as "race[T.Other]:age"."""
    wanted = _factors(term)
    rows = [
        row for row, label in enumerate(index) if isinstance(label, str) and _factors(label, True) == wanted
    ]
    return rows or list(_find(index, term).values())


def _factors(label: Any, without_levels: bool = False) -> set[str]:
    text = (
        re.sub(r"(^|:)(\w+\(.*?\)|[^:\[]+)\[.*?\](?=:|$)", r"\1\2", label) if without_levels else str(label)
    )
    return {factor.replace(" ", "") for factor in text.split(":")}


def _find(index: pd.Index, key: Any) -> dict[tuple[Any, ...], int]:
    """The positions of the rows whose label begins with `key`, by the rest of their label."""
    if isinstance(index, pd.MultiIndex):
        parts = key if isinstance(key, tuple) else (key,)
        matches = np.full(len(index), len(parts) <= index.nlevels)
        for values, codes, part in zip(index.levels, index.codes, parts, strict=False):
            matches &= codes == (
                values.get_loc(part) if pd.api.types.is_hashable(part) and part in values else -2
            )
        found = {index[row][len(parts) :]: int(row) for row in np.flatnonzero(matches)}
    else:
        found = {(): index.get_loc(key)} if pd.api.types.is_hashable(key) and key in index else {}
    if not found:
        raise DataError(f"There is no row {key!r}. The rows are {listing(index, 12)}.")
    if not all(isinstance(row, int | np.integer) for row in found.values()):
        raise DataError(f"Several rows are labelled {key!r}. Give one coefficient for each row.")
    return found


def _coefficients(index: pd.Index, terms: Any) -> np.ndarray:
    coefficients = np.zeros(len(index))
    for key, value in terms.items():
        rows = list(_find(index, key).values())
        if len(rows) > 1:
            raise DataError(
                f"{key!r} stands for {len(rows)} rows. Give a whole label, such as {index[rows[0]]!r}."
            )
        coefficients[rows] += float(value)
    return coefficients


def _differences(index: pd.Index, pairs: list[tuple[Any, Any]]) -> tuple[sparse.csr_array, pd.Index]:
    """a - b for each pair, once for each remaining label (a level, a quantile) that the two share."""
    rows, labels = [], []
    for a, b in pairs:
        first, second = _find(index, a), _find(index, b)
        shared = [rest for rest in first if rest in second]
        if not shared or first == second:
            raise DataError(f"{a!r} and {b!r} have no different rows to compare.")
        rows += [(first[rest], second[rest]) for rest in shared]
        labels += [(f"{_text(a)} - {_text(b)}", *rest) for rest in shared]
    count, extra = len(rows), len(labels[0]) - 1
    entries = (np.tile([1.0, -1.0], count), (np.repeat(np.arange(count), 2), np.ravel(rows)))
    named = pd.MultiIndex.from_tuples(labels, names=["contrast", *index.names[index.nlevels - extra :]])
    return sparse.csr_array(entries, shape=(count, len(index))), named if extra else named.get_level_values(0)


def _text(key: Any) -> str:
    return f"({', '.join(map(str, key))})" if isinstance(key, tuple) else str(key)
