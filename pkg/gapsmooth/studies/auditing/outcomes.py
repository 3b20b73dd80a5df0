"""Outcomes of each kind, whose mean given the signal is known exactly.

The noise is standard normal in the population however it is shared within clusters or tied to the sampling,
so neither changes that mean.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, log_ndtr, ndtr

from gapsmooth.studies.auditing.columns import Transform, level_names

YES_OR_NO = ("common yes", "rare yes")
MEASURED = ("continuous", "heavy-tailed", "unequal noise")


@dataclass(frozen=True)
class Outcome:
    """`curve` maps the signal to the mean, or for a time to event to the log hazard. Categories have none."""

    values: np.ndarray
    curve: Transform = np.positive
    categories: pd.CategoricalDtype | None = None
    event: np.ndarray | None = None


def draw_outcome(
    rng: np.random.Generator, kind: str, signal: np.ndarray, noise: np.ndarray, rows: int
) -> Outcome:
    if kind in MEASURED:
        return _measurement(rng, kind, signal, noise)
    if kind in YES_OR_NO:
        share = rng.uniform(0.25, 0.6) if kind == "common yes" else max(rng.uniform(0.03, 0.1), 10 / rows)
        slope = rng.uniform(0.6, 1.6)
        intercept = offset_for(slope * signal[:5000], share)
        chance = lambda s: expit(intercept + slope * s)  # noqa: E731
        return Outcome((ndtr(-noise) < chance(signal)).astype(float), chance)
    if kind in ("ordered", "unordered"):
        return _categories(rng, kind == "ordered", signal, noise)
    if kind == "time to event":
        return _time_to_event(rng, signal, noise)
    return _positive(rng, kind, signal, noise)


def offset_for(log_odds: np.ndarray, share: float) -> float:
    """The intercept that makes the chances average `share`."""
    return brentq(lambda offset: expit(offset + log_odds).mean() - share, -40, 40)


def _measurement(rng: np.random.Generator, kind: str, signal: np.ndarray, noise: np.ndarray) -> Outcome:
    strength = np.exp(rng.uniform(np.log(0.6), np.log(3)))
    if kind == "heavy-tailed":
        df = rng.uniform(3, 5)
        noise = noise * np.sqrt((df - 2) / rng.chisquare(df, len(noise)))
    if kind == "unequal noise":
        noise = noise * np.exp(rng.choice([-1, 1]) * rng.uniform(0.6, 1.2) * np.tanh(signal))
    return Outcome(strength * signal + noise, lambda s: strength * s)


def _tamed(signal: np.ndarray) -> np.ndarray:
    """The exponential of a long-tailed signal would have no mean."""
    return np.clip(signal, -4, 4)


def _positive(rng: np.random.Generator, kind: str, signal: np.ndarray, noise: np.ndarray) -> Outcome:
    level, slope = rng.uniform(0.5, 5), rng.uniform(0.3, 0.8)
    spread = rng.uniform(0, 0.6) if kind == "count" else rng.uniform(0.5, 1)
    mean = lambda s: level * np.exp(slope * _tamed(s))  # noqa: E731
    values = mean(signal) * np.exp(spread * noise - spread**2 / 2)
    if kind == "count":
        values = rng.poisson(values).astype(float)
    if kind == "amount with zeros":
        positive = expit(rng.uniform(0, 1.5) + slope * _tamed(signal))
        values = values * (rng.random(len(values)) < positive) / positive
    return Outcome(values, mean)


def _categories(rng: np.random.Generator, ordered: bool, signal: np.ndarray, noise: np.ndarray) -> Outcome:
    count, strength = int(rng.integers(3, 6)), rng.uniform(0.6, 1.6)
    latent = strength * signal + noise
    if ordered:
        shares = rng.uniform(1, 4, count)
        codes = np.searchsorted(np.quantile(latent, np.cumsum(shares)[:-1] / shares.sum()), latent)
    else:
        loadings = rng.permutation(np.linspace(-1, 1, count))
        codes = np.argmax(latent[:, None] * loadings + rng.gumbel(size=(len(latent), count)), axis=1)
    return Outcome(codes, categories=level_names(count, ordered))


def _time_to_event(rng: np.random.Generator, signal: np.ndarray, noise: np.ndarray) -> Outcome:
    """Weibull times under proportional hazards, censored independently."""
    slope, shape = rng.uniform(0.4, 1), rng.uniform(0.7, 2)
    time = (-log_ndtr(-noise) / np.exp(slope * _tamed(signal))) ** (1 / shape)
    censoring = rng.exponential(np.median(time) * rng.uniform(1, 5), len(time))
    return Outcome(np.minimum(time, censoring), lambda s: slope * _tamed(s), event=1.0 * (time <= censoring))
