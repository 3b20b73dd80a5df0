"""The outcome of the analysis to come, and the likelihoods that any outcome gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gapsmooth.models.families import Family, as_family
from gapsmooth.models.outcome import Outcome
from gapsmooth.multiple.sampler.amounts import has_heavy_ties
from gapsmooth.multiple.sampler.choices import modelled_levels
from gapsmooth.multiple.sampler.laws import spike_of
from gapsmooth.multiple.sampler.likelihoods import AmountLikelihood, Likelihood
from gapsmooth.multiple.table import FEWEST_OBSERVED, Table

# Up to this many values, each gets a model of its own.
FEW_VALUES = 5


@dataclass(frozen=True)
class Analysis:
    """An outcome, by position. Without a `family`, its values decide its model.

    A time to an event has its `event` column, and the values there that mark one: `event_values`.
    `pairs` and `in_full` are those of an `Effort`.
    """

    position: int
    family: Family | None = None
    exposure: int | None = None
    event: int | None = None
    event_values: Sequence[float] = ()
    pairs: Sequence[tuple[int, ...]] = ()
    in_full: bool = False

    @property
    def columns(self) -> list[int]:
        return [self.position] if self.event is None else [self.position, self.event]


def likelihoods_of(table: Table, analysis: Analysis, active: np.ndarray) -> list[Likelihood]:
    """The factors of the outcome's law, in the `active` rows."""
    variable, family = table.variables[analysis.position], analysis.family
    y, distinct = variable.values[~np.isnan(variable.values)], variable.support.values
    is_count = not variable.column.is_categorical and distinct[0] == 0 and variable.support.decimals == 0
    read = partial(_read, analysis, active)
    if analysis.event is not None:
        return [Likelihood(read, as_family("cox"))]
    if len(distinct) == 1:
        return []
    if family is not None and not family.is_linear and not (len(distinct) == 2 and family.name == "binomial"):
        # Counts that vary more than Poisson's would pin the gaps down too tightly.
        overdispersed = family.name == "poisson" and family.has_log_link and variable.support.decimals == 0
        return [Likelihood(read, as_family("negative_binomial") if overdispersed else family)]
    spike = None if variable.column.is_categorical else spike_of(y)
    if variable.column.kind == "unordered" or len(distinct) <= FEW_VALUES:
        levels = modelled_levels(y)
    elif is_count and has_heavy_ties(y) and spike is None and np.median(y) < distinct[-1] / 2:
        return [Likelihood(read, as_family("negative_binomial"))]
    else:
        levels = np.array([] if spike is None else [spike])
    factors = [
        Likelihood(partial(read, earlier=levels[:place], level=level), as_family("binomial"))
        for place, level in enumerate(levels)
    ]
    if variable.column.kind != "unordered" and len(np.setdiff1d(distinct, levels)) > FEWEST_OBSERVED:
        factors.append(AmountLikelihood(partial(read, earlier=levels)))
    return factors


def _read(
    analysis: Analysis,
    active: np.ndarray,
    values: np.ndarray,
    earlier: Sequence[float] = (),
    level: float | None = None,
) -> Outcome:
    """y, or whether it is `level`, in the rows that have none of the `earlier` levels."""
    own = values[:, analysis.position]
    skipped = ~active | np.isnan(own)
    for value in earlier:
        skipped |= own == value
    offset = event = None
    if analysis.exposure is not None and level is None:
        skipped |= ~(values[:, analysis.exposure] > 0)
        offset = np.log(np.where(skipped, 1.0, values[:, analysis.exposure]))
    if analysis.event is not None:
        event = 1.0 * np.isin(values[:, analysis.event], analysis.event_values)
    y = np.where(skipped, np.nan, own if level is None else own == level)
    return Outcome(y, np.ones(len(y)), offset, event)
