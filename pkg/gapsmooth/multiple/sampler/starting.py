"""A first filling of a table, on which its models can be tuned."""

import numpy as np

from gapsmooth.multiple.sampler.library import Library
from gapsmooth.multiple.sampler.moves import Step
from gapsmooth.multiple.sampler.scales import censored_scale, truncated_normal
from gapsmooth.multiple.table import Variable
from gapsmooth.runtime.progress import track


def fill(library: Library, rng: np.random.Generator) -> None:
    """Three sweeps of chained equations, in place. A gap that is not yet filled is a level of its own."""
    table, values = library.table, library.values
    for j in table.incomplete:
        if (limits := library.target(j).limits) is not None:
            values[~np.isnan(limits), j] = _beyond_limits(table.variables[j], values, limits, rng)
    steps = table.incomplete * (3 if len(table.incomplete) > 1 else 1)
    for j in track(steps, len(steps), "Starting the imputer"):
        step = Step(j, table.variables[j].holes, library.law(j))
        step.law.update(values, rng)
        values[step.rows, j] = step.draw(table, values, step.rows, 1, rng)[:, 0]
        table.skip(values, [j])


def _beyond_limits(
    variable: Variable, values: np.ndarray, limits: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Censored cells from the column's own law. A trend fitted without them would be too flat."""
    assert variable.bounds is not None
    censored = ~np.isnan(limits)
    known, rows = censored | ~np.isnan(variable.values), np.flatnonzero(censored)
    scale = censored_scale(np.where(censored, limits, variable.values)[known], censored[known])
    low, high = map(scale.forward, variable.bounds.at(values, rows))
    return scale.back(truncated_normal(np.zeros(len(rows)), 1.0, low, high, rng.random(len(rows))))
