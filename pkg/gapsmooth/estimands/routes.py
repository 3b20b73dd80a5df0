"""How a source answers a call: from one table, or from several completed ones."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gapsmooth.data.columns import COINCIDENCE
from gapsmooth.data.frames import as_labels
from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.errors import DataError
from gapsmooth.estimands import summaries
from gapsmooth.estimands.cells import cell_shares
from gapsmooth.estimands.correlation import correlation
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.formulas import ModelFormula
from gapsmooth.estimands.glm import glm
from gapsmooth.estimands.inequality import gini, poverty_rate
from gapsmooth.estimands.items import Item
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.results import Answer
from gapsmooth.estimands.scope import Scope
from gapsmooth.estimands.standardising import read_standard

ESTIMANDS: dict[str, Callable[..., Answer]] = {
    "total": summaries.total,
    "mean": summaries.mean,
    "ratio": summaries.ratio,
    "proportion": summaries.proportion,
    "cdf": summaries.cdf,
    "quantile": summaries.quantile,
    "table": cell_shares,
    "correlation": correlation,
    "gini": gini,
    "poverty_rate": poverty_rate,
    "glm": glm,
}
SHARED_OPTIONS = ("by", "where", "level", "standardize")


class Route(Protocol):
    @property
    def design(self) -> SampleDesign: ...

    def answers(self, call: Origin) -> Iterator[Answer]:
        """One for each table."""

    def combined(self, estimates: Sequence[Estimate], call: Origin | None = None) -> Estimate:
        """The one estimate that those of the tables make."""


@dataclass(frozen=True, eq=False)
class OneTable:
    """The columns of a design's table. The attributes are those of `Scope`."""

    design: SampleDesign
    items: Mapping[Hashable, Item] = field(default_factory=dict)
    filled: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    asked: Mapping[Hashable, np.ndarray] = field(default_factory=dict)

    def scope(self, call: Origin) -> Scope:
        shared = {name: value for name, value in call.options.items() if name in SHARED_OPTIONS}
        named = measured_columns(call) + grouping_columns(call, self.design.frame)
        imputed = {label: item.imputed for label, item in self.items.items() if item.imputed is not None}
        for argument in ("where", "among"):
            _refuse_stale_mask(
                argument, call.options.get(argument), self.design.frame, {**imputed, **self.filled}
            )
        return Scope(self.design, self.items, self.filled, self.asked, named, **shared)

    def answers(self, call: Origin) -> Iterator[Answer]:
        own = {name: value for name, value in call.options.items() if name not in SHARED_OPTIONS}
        yield ESTIMANDS[call.name](self.scope(call), *call.arguments, **own)

    def combined(self, estimates: Sequence[Estimate], call: Origin | None = None) -> Estimate:
        return estimates[0]


def measured_columns(call: Origin) -> list[Hashable]:
    """The columns whose values the call summarises."""
    first = call.arguments[0]
    labels = [*first.labels, call.options["exposure"]] if isinstance(first, ModelFormula) else call.arguments
    return [label for label in labels if label is not None and pd.api.types.is_hashable(label)]


def grouping_columns(call: Origin, frame: pd.DataFrame) -> list[Hashable]:
    """The columns that it names to pick and group rows."""
    options = call.options
    labels = [] if isinstance(options["by"], pd.Series | pd.DataFrame) else as_labels(options["by"])
    labels += [options.get("where"), options.get("among")]
    if options.get("standardize") is not None:
        labels += read_standard(frame, options["standardize"])[0]
    return [
        label
        for label in labels
        if label is not None and pd.api.types.is_hashable(label) and not callable(label)
    ]


def _refuse_stale_mask(
    argument: str, mask: Any, frame: pd.DataFrame, imputed: Mapping[Hashable, np.ndarray]
) -> None:
    """`frame.age >= 18` is False wherever age is missing, whatever is imputed there.

    A comparison of one column keeps its name. One of several treats more gaps alike than chance would.
    """
    if not isinstance(mask, pd.Series) or mask.dtype != bool or len(mask) != len(frame):
        return
    values = mask.to_numpy()
    for label, gaps in imputed.items():
        if mask.name not in (None, label) or len(np.unique(values[gaps])) != 1 or values.all():
            continue
        alike = values[~gaps & frame[label].notna().to_numpy()] == values[gaps][0]
        # A mask of where the column is known, or is not, means what it says.
        if alike.any() and (mask.name == label or alike.mean() ** gaps.sum() < COINCIDENCE):
            raise DataError(
                f"{argument}= treats all the gaps of {label!r} alike, as if it was worked out before they "
                f"were imputed. Give a function of the table, as in {argument}=lambda frame: "
                f"frame[{label!r}] >= 18. To use the mask as it is, pass its .to_numpy()."
            )
