"""Plain chained equations, for the methods that are kept for comparison."""

from collections.abc import Callable

import numpy as np

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.multiple.table import Table, Variable

DonorRule = Callable[[Features, Variable, np.random.Generator, bool], np.ndarray]


class DonorChain:
    """Redraws each column from its observed rows. `rule` gives, for each hole, the row to copy."""

    def __init__(self, table: Table, rule: DonorRule, rng: np.random.Generator) -> None:
        self._table, self._rule, self._rng = table, rule, rng
        self.values = table.random_start(rng)
        for own in self.values.T:
            if (skipped := np.isnan(own)).any() and not skipped.all():
                own[skipped] = np.quantile(own[~skipped], 0.5, method="lower")

    def sweep(self, kept: bool) -> None:
        table, rng = self._table, self._rng
        for target in table.incomplete:
            variable = table.variables[target]
            if len(variable.support) == 1:
                continue
            features = table.features(self.values, table.predictors_of(target))
            if table.clusters is not None:
                features = features.joined(Column("(cluster)"), _cluster_level(variable, table.clusters, rng))
            if features.columns:
                rows = self._rule(features, variable, rng, kept)
            else:
                rows = rng.choice(rng.choice(variable.observed, len(variable.observed)), len(variable.holes))
            self.values[variable.holes, target] = variable.values[rows]

    def watched(self) -> list[float]:
        return []


def _cluster_level(variable: Variable, clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mean code in the other half of each row's cluster. The row's own would leak into a plain mean."""
    halves = 2 * clusters + rng.integers(2, size=len(clusters))
    codes, groups = variable.codes[variable.observed], halves[variable.observed]
    size = 2 * clusters.max() + 2
    return (np.bincount(groups, codes - codes.mean(), size) / (np.bincount(groups, minlength=size) + 1))[
        halves ^ 1
    ]
