"""Questions about a curve, each with its true answer from the drawn function."""

import numpy as np
from scipy.special import ndtri

from gapsmooth.studies.auditing.columns import CONTINUOUS
from gapsmooth.studies.auditing.outcomes import YES_OR_NO
from gapsmooth.studies.auditing.population import Population, Values
from gapsmooth.studies.auditing.questions import AveragedEffect, Points, SubgroupDifference
from gapsmooth.studies.auditing.targets import DOMAIN, Target

GRID_POINTS = 30


def curve_targets(population: Population, seen: Values, others: dict[str, object]) -> dict[str, Target]:
    """`seen` holds each covariate's observed values, and `others` the grid's value of any further column."""
    points, outcome = _grid(population, seen), population.traits["outcome"]
    grid, truth = population.frame(points).assign(**others), population.curve(points)
    found, baseline = {}, None
    # Among nearly collinear covariates, moving one alone leaves the data.
    if len(grid) > 1 and population.traits["correlation"] != "nearly collinear":
        found = _effects(population, points, others)
    if outcome == "time to event":
        # A hazard has no level of its own, only ratios.
        rest = np.arange(len(grid)) != len(grid) // 2
        grid, baseline, truth = grid[rest], grid[~rest], truth[rest] - truth[~rest]
    if grid.empty:
        return {}
    flatter = -np.sign(truth - (truth.mean() if baseline is None else 0))
    return {
        name: Target(Points(grid, name == "band", baseline), truth, flatter, outcome in YES_OR_NO)
        for name in ("curve", "band")
    } | found


def _effects(population: Population, points: Values, others: dict[str, object]) -> dict[str, Target]:
    """Of moving the focal covariate across the middle two thirds of the grid."""
    count, is_time = len(points["focal"]), population.traits["outcome"] == "time to event"
    focal, group = population.names["focal"], population.names["group"]
    ends = points["focal"][[count // 6, -(count // 6) - 1]]
    corners = {role: np.repeat(values[count // 2], 4) for role, values in points.items()}
    corners |= {"focal": np.tile(ends, 2), "group": np.array([0, 0, 1, 1])}
    table, heights = population.frame(corners).assign(**others), population.curve(corners)
    low, high = table[focal].tolist()[:2]
    at = table.drop(columns=[focal, group]).to_dict("records")[0]
    difference = np.array([1, -1, -1, 1]) @ heights
    question = SubgroupDifference(focal, low, high, group, DOMAIN, "link" if is_time else "response", at)
    found = {}
    # The manual limits the levels of a covariate whose effect is compared between subgroups.
    if population.traits["kind"] != "many levels":
        found["subgroup difference"] = Target(question, difference, -np.sign(difference))
    if not is_time:
        means = [
            population.curve(population.values | {"focal": np.full(population.size, end)}).mean()
            for end in ends
        ]
        change = means[1] - means[0]
        found["averaged effect"] = Target(AveragedEffect(focal, low, high), change, -np.sign(change))
    return found


def _grid(population: Population, seen: Values) -> Values:
    """From the focal covariate's 5th percentile to its 95th, within what was observed of every covariate."""
    points = population.along(ndtri(np.linspace(0.05, 0.95, GRID_POINTS)))
    for role, column in population.columns.items():
        if column.categories is None:
            points[role] = np.clip(points[role], seen[role].min(), seen[role].max())
        else:
            commonest = np.bincount(seen[role]).argmax()
            points[role] = np.where(np.isin(points[role], seen[role]), points[role], commonest)
    kept = np.sort(np.unique(points["focal"], return_index=True)[1])
    focal, signal = population.columns["focal"], population.signal
    if focal.kind in (*CONTINUOUS, "zero-inflated"):
        # No sample can tell on which side of a jump the points nearest to it lie.
        distances = np.abs(focal.position(points["focal"][kept])[:, None] - signal.jumps)
        clear = (distances > signal.resolution).all(axis=1)
        kept = kept[clear] if clear.any() else kept
    return {role: values[kept] for role, values in points.items()}
