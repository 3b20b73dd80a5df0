"""Drawn values exchanged for others until the file reproduces the estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gapsmooth.runtime.compiling import compiled

# Each round offers every row one other value. Gaps stop shrinking well before the last.
ROUNDS = 45
# Moving every value by a tenth of the distribution costs as much as a gap of 0.05 standard errors. Values
# that moved freely would lose their relation to other columns.
MOVING = (0.05 / 0.1) ** 2
# A missed quantile costs as much as a whole distribution that is a tenth of a standard error off.
BROKEN_LIMIT = 0.1**2
# Closer together in the tails, where a share's standard error is smaller. The quartiles are among them.
SHARES = np.sin(np.linspace(0, np.pi / 2, 121)[1:]) ** 2


@dataclass(frozen=True)
class Margin:
    """What the drawn `rows` of one domain should add up to.

    Values are positions in the sorted answers. `below[k]` is the weight wanted at or below `cuts[k]`, and
    `total` the weighted sum. Each has a rough standard error, the unit in which its gap is measured.
    The weight below each cut should also lie in its range of `limits`, which is what fixes a quantile.
    """

    rows: np.ndarray
    cuts: np.ndarray
    below: np.ndarray
    below_se: np.ndarray
    limits: np.ndarray
    total: float
    total_se: float


def cuts_of(counts: np.ndarray) -> np.ndarray:
    """Positions that pin a distribution down: all if they are few, else both sides of many quantiles."""
    if len(counts) <= len(SHARES):
        return np.arange(len(counts))
    cumulative = np.cumsum(counts)
    at = np.searchsorted(cumulative, (SHARES - 1e-12) * cumulative[-1])
    return np.union1d(at, at[at > 0] - 1)


def balanced(
    drawn: np.ndarray,
    draw: Callable[[], np.ndarray],
    values: np.ndarray,
    weight: np.ndarray,
    codings: Sequence[Sequence[Margin]],
    ranks: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Replace a row's value by another whenever that lessens the sum of squared gaps.

    Each of the `codings` puts every row in one margin. The other value is a further `draw` from the row's
    own distribution or, if values have `ranks` (from 0 to 1), a close one. So their relation to the
    predictors stays.
    """
    first, drawn, margins = drawn, drawn.copy(), [margin for coding in codings for margin in coding]
    places = [place for place, coding in enumerate(codings) for _ in coding]
    member = np.empty((len(drawn), len(codings)), dtype=np.intp)
    for number, (place, margin) in enumerate(zip(places, margins, strict=True)):
        member[margin.rows, place] = number

    def below(margin: Margin) -> np.ndarray:
        bins = np.searchsorted(margin.cuts, drawn[margin.rows])
        return np.cumsum(np.bincount(bins, weight[margin.rows], len(margin.cuts) + 1))[:-1]

    starts = np.cumsum([0, *(len(margin.cuts) for margin in margins)])
    cuts = np.concatenate([margin.cuts for margin in margins])
    gaps = np.concatenate([below(margin) - margin.below for margin in margins])
    costs = np.concatenate([1 / (len(margin.cuts) * margin.below_se**2) for margin in margins])
    limits = np.concatenate([margin.limits - margin.below[:, None] for margin in margins])
    excess = np.array([weight[margin.rows] @ values[drawn[margin.rows]] - margin.total for margin in margins])
    excess_costs = np.array([1 / margin.total_se**2 for margin in margins])
    # Totals gain weight gradually: held tight from the start, they would block every move that mends a share.
    for number, tightness in enumerate(np.geomspace(0.01, 1, ROUNDS)):
        close = ranks is not None and number % 5 > 0
        offered = _nearby(drawn, cuts, starts, member, rng) if close else draw()
        moving = np.zeros(len(drawn))
        if ranks is not None:
            moving = ((ranks[offered] - ranks[first]) ** 2 - (ranks[drawn] - ranks[first]) ** 2) / len(drawn)
        _keep_better(
            rng.permutation(len(drawn)), drawn, offered, values, weight, member,
            starts, cuts, gaps, costs, limits, excess, tightness * excess_costs, MOVING * moving,
        )  # fmt: skip
    return drawn


def _nearby(
    drawn: np.ndarray, cuts: np.ndarray, starts: np.ndarray, member: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each row, a value within a twentieth of the cuts of one of its margins."""
    margin = member[np.arange(len(drawn)), rng.integers(member.shape[1], size=len(drawn))]
    span = max(cuts.max(), drawn.max()) + 1
    keys = cuts + span * np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    place = np.searchsorted(keys, drawn + span * margin)
    reach = 1 + np.diff(starts)[margin] // 20
    return cuts[np.clip(place + rng.integers(-reach, reach + 1), starts[margin], starts[margin + 1] - 1)]


@compiled
def _keep_better(
    order: np.ndarray, drawn: np.ndarray, offered: np.ndarray, values: np.ndarray, weight: np.ndarray,
    member: np.ndarray, starts: np.ndarray, cuts: np.ndarray, gaps: np.ndarray, costs: np.ndarray,
    limits: np.ndarray, excess: np.ndarray, excess_costs: np.ndarray, moving: np.ndarray,
) -> None:  # fmt: skip
    for row in order:
        old, new = drawn[row], offered[row]
        low, high = min(old, new), max(old, new)
        # A lower value puts the row below the cuts that it passes.
        step = weight[row] if new < old else -weight[row]
        added, change = weight[row] * (values[new] - values[old]), moving[row]
        for margin in member[row]:
            change += excess_costs[margin] * added * (2 * excess[margin] + added)
            for k in range(starts[margin], starts[margin + 1]):
                if low <= cuts[k] < high:
                    change += costs[k] * step * (2 * gaps[k] + step)
                    kept = limits[k, 0] <= gaps[k] < limits[k, 1]
                    keeps = limits[k, 0] <= gaps[k] + step < limits[k, 1]
                    change += BROKEN_LIMIT * (int(kept) - int(keeps))
        if change < 0:
            drawn[row] = new
            for margin in member[row]:
                excess[margin] += added
                for k in range(starts[margin], starts[margin + 1]):
                    if low <= cuts[k] < high:
                        gaps[k] += step
