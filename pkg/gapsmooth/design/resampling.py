"""Replicate weights made from a design's strata and clusters."""

from typing import Any

import numpy as np

from gapsmooth.data.arguments import one_of, whole_number
from gapsmooth.design.jackknife import Jackknife
from gapsmooth.design.matrices import group_totals
from gapsmooth.design.probabilities import Probabilities
from gapsmooth.design.replicates import Replicates, check_size, fay_coefficient
from gapsmooth.design.stages import Stage, stage_inclusion
from gapsmooth.errors import DataError, caution

METHODS = ("jackknife", "JK1", "JKn", "bootstrap", "BRR", "Fay")
BOOTSTRAP_REPLICATES = 500


def make_replicates(
    stages: tuple[Stage, ...],
    probabilities: Probabilities | None,
    weights: np.ndarray,
    method: Any,
    *,
    count: Any,
    rho: Any,
    mse: bool,
    random_state: Any,
) -> tuple[Replicates, np.ndarray]:
    """Replicates, and for each row the part of its own variance that they leave out."""
    method = one_of("method", method, METHODS, any_case=True)
    if count is not None and method != "bootstrap":
        raise DataError(f"The design fixes the number of {method} replicates. Leave replicates= out.")
    if rho is not None and method != "Fay":
        raise DataError(f"rho= belongs to method='Fay', not {method!r}.")
    if probabilities is not None and (probabilities.joint is not None or method != "bootstrap"):
        raise DataError(
            "A Poisson design has only 'bootstrap' replicates, and one with joint probabilities has none. "
            "Use the design as it is."
        )
    rng = np.random.default_rng(random_state)
    if method == "bootstrap":
        count = BOOTSTRAP_REPLICATES if count is None else whole_number("replicates", count, 2)
        count = check_size(len(weights), count)
        if probabilities is None:
            factors, inclusion = _bootstrap(stages, count, rng), stage_inclusion(stages)
        else:
            factors, inclusion = _poisson(probabilities.first, count, rng), probabilities.first
        factors *= weights[:, None]
        return Replicates(factors, method, 1 / (count - (not mse)), np.ones(count), mse), inclusion

    first = stages[0]
    if not (first.scale.any() or len(first.adjusted)):
        raise DataError(f"No stratum has two PSUs drawn at random, which {method} replicates need.")
    if any(stage.share.any() for stage in stages[1:]):
        caution(f"{method} replicates leave out the variance of later stages; 'bootstrap' keeps it.")
    if method in ("BRR", "Fay"):
        rho = fay_coefficient(0.5 if rho is None else rho) if method == "Fay" else None
        factors = 1 + (1 - (rho or 0)) * _half_samples(first, rng)
        count = factors.shape[1]
        factors = factors[first.units]
        factors *= weights[:, None]
        made = Replicates(factors, method, 1 / (count * (1 - (rho or 0)) ** 2), np.ones(count), mse, rho)
    else:
        if method == "JK1" and len(first.sampled) > 1:
            raise DataError("JK1 is for designs without strata. Use 'jackknife' or 'JKn'.")
        check_size(len(first.unit_stratum), len(first.adjusted))
        rule = Jackknife(first, weights, 1 - _lonely_shifts(first, np.eye(len(first.adjusted))))
        method, scale = ("JKn", 1.0) if len(first.sampled) > 1 else ("JK1", float(rule.rscales[0]))
        made = Replicates(rule, method, scale, rule.rscales / scale, mse)
    return made, stage_inclusion(stages[:1])


def most_df(made: Replicates) -> float:
    """Half samples and a bootstrap may have fewer degrees of freedom than the design."""
    if made.type in ("BRR", "Fay"):
        return made.rank() - 1
    return len(made.rscales) - 1 if made.type == "bootstrap" else np.inf


def _lonely_shifts(stage: Stage, signs: np.ndarray) -> np.ndarray:
    """Shifts in unit factors that set each adjusted lonely unit against the mean unit of its parent."""
    parents, lonely = stage.parent[stage.unit_stratum], stage.adjusted
    shifts = np.zeros((len(parents), signs.shape[1]))
    shifts[lonely] = signs * np.sqrt(stage.share[stage.unit_stratum[lonely]])[:, None]
    sizes = np.bincount(parents)
    return shifts - (group_totals(shifts, parents, len(sizes)) / sizes[:, None])[parents]


def _units_by_stratum(stage: Stage) -> list[tuple[int, np.ndarray]]:
    groups = np.split(np.argsort(stage.unit_stratum, kind="stable"), np.cumsum(stage.sampled)[:-1])
    return [(int(stratum), groups[stratum]) for stratum in np.flatnonzero(stage.scale)]


def _bootstrap(stages: tuple[Stage, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    """Rao and Wu's rescaled bootstrap, n - 1 draws from each stratum's n units, at every stage."""
    factors = np.ones((len(stages[0].units), count))
    for stage in (stage for stage in stages if stage.share.any()):
        shifts = _lonely_shifts(stage, rng.choice([-1.0, 1.0], (len(stage.adjusted), count)))
        for stratum, units in _units_by_stratum(stage):
            n = len(units)
            drawn = rng.integers(n, size=(n - 1, count)) * count + np.arange(count)
            times = np.bincount(drawn.ravel(), minlength=n * count).reshape(n, count)
            shifts[units] += np.sqrt(stage.scale[stratum] * (n - 1) / n) * (times * n / (n - 1) - 1)
        # The factors of earlier stages multiply these, and have mean square 2 - reach.
        shifts /= np.sqrt(2 - stage.reach)[stage.unit_stratum, None]
        shifts += 1
        factors *= shifts[stage.units]
    return factors


def _poisson(probabilities: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Independent factors of mean 1 and variance 1 - π."""
    return 1 + np.sqrt(1 - probabilities)[:, None] * rng.choice([-1.0, 1.0], (len(probabilities), count))


def _half_samples(stage: Stage, rng: np.random.Generator) -> np.ndarray:
    """Balanced shifts in PSU factors. Larger strata are split at random into pairs, and one triple if odd."""
    from scipy.linalg import hadamard

    lonely = len(stage.adjusted)
    pairs = lonely + int((stage.sampled[stage.scale > 0] // 2).sum())
    signs = hadamard(check_size(len(stage.units), 2 ** pairs.bit_length()), dtype=np.int8)[1:]
    shifts, used = _lonely_shifts(stage, signs[:lonely]), lonely
    for stratum, units in _units_by_stratum(stage):
        n = len(units)
        pair, side = np.minimum(np.arange(n) // 2, n // 2 - 1), np.resize([1.0, -1.0], n)
        if n % 2:
            side[-3:] = np.sqrt(0.5), -np.sqrt(2), np.sqrt(0.5)
        size = np.sqrt(stage.scale[stratum] * (n - 1) / n)
        shifts[rng.permutation(units)] += size * side[:, None] * signs[used + pair]
        used += n // 2
    return shifts
