"""Covariates of each kind, made from standard normal latent values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

Transform = Callable[[np.ndarray], np.ndarray]
CONTINUOUS = ("normal", "uniform", "skewed", "cluster-level")


@dataclass(frozen=True)
class Column:
    """`values` maps latent values to numbers, or to codes from 0 if there are `categories`.

    `places` gives each category's position on the scale along which the outcome varies.
    """

    kind: str
    values: Transform
    categories: pd.CategoricalDtype | None = None
    places: np.ndarray | None = None

    def position(self, values: np.ndarray) -> np.ndarray:
        """From 0 at the 5th percentile to 1 at the 95th, and linear in a number."""
        if self.places is not None:
            return self.places[values]
        low, high = self.values(ndtri(np.array([0.05, 0.95])))
        return (values - low) / (high - low)


def draw_column(rng: np.random.Generator, kind: str, rows: int) -> Column:
    if kind == "ordered":
        return categorical(rng, kind, int(rng.integers(3, 7)))
    if kind == "few levels":
        return categorical(rng, kind, int(rng.integers(3, 6)))
    if kind == "many levels":
        return categorical(rng, kind, min(int(rng.integers(12, 31)), rows // 8))
    spread, cut = rng.uniform(0.5, 1), rng.uniform(-0.8, 0.5)
    transforms: dict[str, Transform] = {
        "normal": lambda latent: latent,
        "cluster-level": lambda latent: latent,
        "uniform": ndtr,
        "skewed": lambda latent: np.exp(spread * latent),
        "zero-inflated": lambda latent: np.expm1(spread * np.maximum(latent - cut, 0)),
        "counts": lambda latent: np.floor(np.exp(0.8 + spread * latent)),
        "yes/no": lambda latent: (latent > -cut).astype(float),
    }
    return Column(kind, transforms[kind])


def categorical(rng: np.random.Generator, kind: str, count: int) -> Column:
    """Levels of unequal sizes. Unless they are ordered, their names say nothing of their effects."""
    shares = rng.uniform(1, 4, count)
    cuts = ndtri(np.cumsum(shares)[:-1] / shares.sum())
    places = (np.arange(count) + rng.uniform(0.1, 0.9, count)) / count
    ordered = kind == "ordered"
    codes = np.arange(count) if ordered else rng.permutation(count)
    return Column(
        kind,
        lambda latent: codes[np.searchsorted(cuts, latent)],
        level_names(count, ordered),
        places if ordered else rng.permutation(places),
    )


def level_names(count: int, ordered: bool) -> pd.CategoricalDtype:
    return pd.CategoricalDtype([f"level {code + 1}" for code in range(count)], ordered)


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
