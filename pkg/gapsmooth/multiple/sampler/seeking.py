"""Which column to take as an outcome, when none was named.

Seen from its factors, a square or a product has two modes, which no trend of theirs can follow. So the
outcome is the column that gains most by curves, pairs and a scale over its law in a Gaussian copula. A model
of it and a copula for the rest then describe the table better than any other such split.
"""

from dataclasses import replace

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.models.matrix import scattered_rows
from gapsmooth.multiple.sampler.choices import SEARCHED_LEVELS
from gapsmooth.multiple.sampler.laws import law_of
from gapsmooth.multiple.sampler.library import Library
from gapsmooth.multiple.sampler.links import MOST_ROWS, Pair
from gapsmooth.multiple.sampler.scales import normal_scores
from gapsmooth.multiple.sampler.setting import CLEAR_EVIDENCE, Effort, Setting
from gapsmooth.multiple.table import Table
from gapsmooth.runtime.progress import track

# If trees explain this share of what a column's model leaves, leaf mates serve the table better than it.
MISFIT = 0.05


def possible_outcomes(table: Table, tight: list[Pair]) -> list[int]:
    """The columns that are free of rules, and have few enough levels for a search of each."""
    tied = {j for members in (*tight, *table.exact_sets) for j in members} | set(table.filters.values())
    return [
        j
        for j, variable in enumerate(table.variables[: len(table.variables) - table.n_offered])
        if j not in tied and variable.units is None and not variable.follows and not variable.is_censored
        if set(table.gates(j)).isdisjoint(table.incomplete)
        if len(variable.support) > 1 and len(variable.observed) > 0
        if variable.column.kind != "unordered" or len(variable.support) <= SEARCHED_LEVELS + 1
    ]


def ranked_outcomes(library: Library, candidates: list[int], rng: np.random.Generator) -> list[int]:
    """The candidates that gain more than chance gives, the best first; none if the best will not do."""
    table, values = library.table, library.values
    columns = zip(table.columns, values.T, strict=True)
    scores = [own if column.kind == "unordered" else normal_scores(own) for column, own in columns]
    copula = Setting.of(Features(np.column_stack(scores), table.columns), Effort(curves=0), table.clusters)
    gains, laws = {}, {}
    for j in track(candidates, len(candidates), "Looking for outcomes"):
        predictors, target = library.predictors(j), library.target(j)
        rows = np.flatnonzero(target.learns)
        some = table.marks(rows[scattered_rows(len(rows), MOST_ROWS)])
        laws[j] = law_of(
            library.setting.only(predictors),
            replace(target, learns=some, needed=some if len(rows) > MOST_ROWS else target.needed),
        )
        if len(rows) <= MOST_ROWS:
            library.made[j] = laws[j]
        # Each predictor's smoothing is fitted, which gains about a half by chance.
        gains[j] = laws[j].gain(library.setting, copula.only(predictors)) - len(predictors) / 2
    ranked = sorted((j for j in gains if gains[j] > CLEAR_EVIDENCE), key=lambda j: -gains[j])
    if not ranked or library.predictors(ranked[0]).isdisjoint(table.incomplete):
        return []
    if laws[ranked[0]].left_to_trees(values, rng) > MISFIT:
        return []
    # An incomplete column may gain still more with its leaf mates. Then it is the outcome, and weighs none.
    for j in (j for j in table.incomplete if j in gains and j != ranked[0]):
        count = min(len(table.variables[j].observed), MOST_ROWS)
        if gains[j] - count * np.log1p(-laws[j].left_to_trees(values, rng)) > gains[ranked[0]]:
            return []
    return ranked
