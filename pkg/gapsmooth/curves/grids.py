"""Where a curve is evaluated."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import whole_number
from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.data.levels import commonest_levels
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError

FEW_VALUES = 10
LOPSIDED = 4.0


def observed_values(features: Features, position: int) -> np.ndarray:
    values = features.values[:, position]
    return values[~np.isnan(values)]


def is_discrete(column: Column, observed: np.ndarray) -> bool:
    return column.is_categorical or len(pd.unique(observed)) <= FEW_VALUES


def log_width(observed: np.ndarray) -> float | None:
    """For a positive column with a long right tail, the size above which a logarithmic axis suits it."""
    low, middle, high = np.quantile(observed, [0.01, 0.5, 0.99])
    if low < 0 or high - middle <= LOPSIDED * (middle - low) or high <= 10 * middle:
        return None
    return float(np.quantile(observed[observed > 0], 0.1))


def even_steps(column: Column, observed: np.ndarray, n_points: int, trim: float = 0.01) -> np.ndarray:
    """Every value of a discrete column; otherwise even steps between its `trim` quantiles."""
    if is_discrete(column, observed):
        return np.unique(observed)
    low, high = np.quantile(observed, [trim, 1 - trim])
    low, high = (low, high) if low < high else (observed.min(), observed.max())
    if width := log_width(observed):
        return width * np.sinh(np.linspace(np.arcsinh(low / width), np.arcsinh(high / width), n_points))
    return np.linspace(low, high, n_points)


def has_few_values(features: Features, position: int) -> bool:
    return is_discrete(features.columns[position], observed_values(features, position))


def grid_along(features: Features, position: int, grid: Any, trim: float = 0.01) -> np.ndarray:
    """The values given, as numbers or codes; or that many points."""
    if np.ndim(grid) > 0:
        return encoded(features.columns[position], grid)
    check_limit("grid points", whole_number("grid", grid, 2), "This effect", "Ask for fewer points.")
    return even_steps(features.columns[position], observed_values(features, position), grid, trim)


def commonest(features: Features, position: int, most: int) -> np.ndarray:
    """A discrete column's most frequent values, in their own order."""
    values, codes = np.unique(observed_values(features, position), return_inverse=True)
    return values[np.sort(commonest_levels(codes, most))]


def local_range(observed: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How long the column's range would be if it were all spaced as the grid is at these values."""
    low, high = np.quantile(observed, [0.01, 0.99])
    if width := log_width(observed):
        return (np.arcsinh(high / width) - np.arcsinh(low / width)) * np.hypot(width, values)
    return np.full(len(values), high - low or np.ptp(observed))


def typical_row(features: Features) -> np.ndarray:
    """Each column's observed median or commonest level."""
    row = np.empty(len(features.columns))
    for position, column in enumerate(features.columns):
        if column.kind == "unordered":
            row[position] = commonest(features, position, 1)[0]
        else:
            row[position] = np.quantile(observed_values(features, position), 0.5, method="lower")
    return row


def settings(features: Features, at: Mapping[Hashable, Any]) -> dict[int, float]:
    """Values by label, as numbers or codes by position."""
    if not isinstance(at, Mapping):
        raise DataError("at maps covariates to their values, as in at={'age': 50}.")
    positions = map(features.position, at)
    return {
        j: encoded(features.columns[j], [value])[0] for j, value in zip(positions, at.values(), strict=True)
    }


def labels(column: Column, values: np.ndarray) -> list[Any]:
    return [column.levels[int(code)] for code in values] if column.is_categorical else list(values)


def words(column: Column, values: np.ndarray) -> list[str]:
    """Levels by name, and numbers to four digits or as many more as tell them apart."""
    if column.is_categorical:
        return list(map(str, labels(column, values)))
    for digits in range(4, 18):
        texts = [
            f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}" for value in values
        ]
        if len(set(texts)) == len(texts):
            break
    return texts


def encoded(column: Column, values: Any) -> np.ndarray:
    series = pd.Series(values, name=column.name)
    codes = column.encode(series)
    if len(codes) == 0 or np.isnan(codes).any():
        wanted = f"levels among {list(column.levels)[:12]}" if column.is_categorical else "numbers"
        raise DataError(
            f"Column {column.name!r} cannot be set to {series[np.isnan(codes)].tolist()}. Give {wanted}."
        )
    return codes
