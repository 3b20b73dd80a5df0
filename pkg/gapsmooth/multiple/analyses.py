"""An analysis of each completed table, pooled."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.frames import as_labels
from gapsmooth.design.domains import read_mask
from gapsmooth.errors import DataError, caution
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.results import Answer
from gapsmooth.estimands.routes import OneTable, grouping_columns, measured_columns
from gapsmooth.multiple.pooling import PooledEstimate, pool

AVERAGED = ("n", "n_imputed", "srs_variance")


@dataclass(frozen=True, eq=False)
class CompletedTables:
    """`completed(number, labels)` is the table with these columns filled, and `filled` marks where."""

    design: Design
    m: int
    completed: Callable[[int, Sequence[Hashable]], pd.DataFrame]
    filled: Mapping[Hashable, np.ndarray]
    eligible: Mapping[Hashable, Any]

    def tables(self, call: Origin) -> Iterator[OneTable]:
        """Only the columns that the call can read are filled."""
        named = measured_columns(call) + grouping_columns(call, self.design.frame)
        filters = {label: self._filters_of(label) for label in named if label in self.eligible}
        masks = [call.options.get("where"), call.options.get("among"), *chain(*filters.values())]
        named += [mask for mask in masks if pd.api.types.is_hashable(mask)]
        labels = [label for label in self.filled if label in named or any(map(callable, masks))]
        for number in range(self.m):
            design = copy.copy(self.design)
            design.frame = frame = self.completed(number, labels)
            # A filter that is still missing was itself not asked.
            nobody = np.zeros(len(frame), dtype=bool)
            asked = {
                label: np.logical_and.reduce([read_mask(frame, mask, nobody, "eligible") for mask in own])
                for label, own in filters.items()
            }
            yield OneTable(design, filled=self.filled, asked=asked)

    def _filters_of(self, label: Hashable) -> list[Any]:
        """A question's filter, that filter's own, and so on."""
        mask = self.eligible[label]
        return [
            mask,
            *(self._filters_of(mask) if pd.api.types.is_hashable(mask) and mask in self.eligible else ()),
        ]

    def answers(self, call: Origin) -> Iterator[Answer]:
        for number, table in enumerate(self.tables(call), 1):
            try:
                yield from table.answers(call)
            except DataError as error:
                if number == 1:
                    raise
                raise DataError(f"In imputation {number}: {error}") from error

    def combined(self, estimates: Sequence[Estimate], call: Origin | None = None) -> Estimate:
        if call is not None:
            estimates = with_the_same_rows(estimates, call)
        pooled, first = pool(estimates), estimates[0]
        for name in AVERAGED:
            if all(getattr(estimate, name) is not None for estimate in estimates):
                mean = np.mean([getattr(estimate, name) for estimate in estimates], axis=0)
                setattr(pooled, name, mean if name == "srs_variance" else mean.round().astype(int))
        # The table has the columns that it would have from any other source, and the fmi.
        pooled.extra = {"fmi": pooled.fmi}
        for name in first.extra:
            pooled.extra[name] = np.mean([estimate.extra[name] for estimate in estimates], axis=0)
        # A table's own reason for having no interval says more than that it had none.
        for estimate in estimates:
            explains = np.isnan(pooled.lower) & np.isnan(estimate.lower) & (estimate._notes != "")
            pooled._notes[explains] = estimate._notes[explains]
        return pooled


def with_the_same_rows(estimates: Sequence[Estimate], call: Origin) -> Sequence[Estimate]:
    """A domain or a level can be empty in some of the completed tables. There it has a count or a share
    of zero, and no other figure.
    """
    indexes = [estimate.index for estimate in estimates]
    # A model that lacks a level may have another reference, which `pool` refuses.
    if call.name == "glm" or all(index.equals(indexes[0]) for index in indexes):
        return estimates
    longest = max(indexes, key=len)
    index = longest.append(indexes).unique()
    return [_widened(estimate, index, call) for estimate in estimates]


def _widened(estimate: Estimate, index: pd.Index, call: Origin) -> Estimate:
    places = estimate.index.get_indexer(index)
    is_there, depth = places >= 0, len(as_labels(call.options["by"]))
    is_zero = np.full(len(index), call.name == "total")
    if estimate.interval == "logit" and index.nlevels > depth:
        inner = list(range(depth, index.nlevels))
        is_zero |= index.droplevel(inner).isin(estimate.index.droplevel(inner)) if depth else True
    absent = np.where(is_zero, 0.0, np.nan)

    def widen(values: np.ndarray, absent: Any) -> np.ndarray:
        return np.where(is_there, values[places], absent)

    cov = np.where(is_there & is_there[:, None], estimate.cov.to_numpy()[np.ix_(places, places)], 0)
    np.fill_diagonal(cov, widen(estimate.se**2, absent))
    wide = Estimate(
        widen(estimate.estimate, absent),
        cov,
        widen(estimate.df, np.inf),
        index=index,
        level=estimate.level,
        title=estimate.title,
        interval=estimate.interval,
        extra=estimate.extra,
        limits=(widen(estimate.lower, absent), widen(estimate.upper, absent)),
        notes=widen(
            estimate._notes, np.where(is_zero, "", "No estimate: in some imputations it has no row.")
        ),
    )
    for name in AVERAGED:
        if (values := getattr(estimate, name)) is not None:
            setattr(wide, name, widen(values, 0))
    return wide


def pooled_fits(
    analysis: Callable[[pd.DataFrame], Any],
    frames: Iterable[pd.DataFrame],
    design: Design | None,
    df: float | None,
    level: float | None,
) -> PooledEstimate:
    if not callable(analysis):
        raise DataError("fit takes a function of a frame, as in lambda frame: smf.ols('y ~ x', frame).fit().")
    results = []
    for frame in frames:
        results.append(analysis(frame))
        if len(results) == 1 and hasattr(results[0], "model"):
            _check_design_is_counted(results[0], design)
    return pool(results, df=df, level=level)


def _check_design_is_counted(result: Any, design: Design | None) -> None:
    """statsmodels takes weights for counts of rows or for precisions, and a survey's are neither."""
    remedy = "Use imputations.glm(formula, family=...) on a Design."
    counts = np.asarray(getattr(result.model, "freq_weights", 1))
    is_model_based = getattr(result, "cov_type", "nonrobust") == "nonrobust"
    surveyed = np.zeros(0) if design is None or not np.ptp(design.weights) else design.weights
    for name in ("freq_weights", "var_weights", "weights"):
        weights = np.atleast_1d(getattr(result.model, name, 1))
        is_misread = name == "freq_weights" or is_model_based
        if (counts % 1).any() or (
            is_misread and weights.max() != weights.min() and np.isin(weights, surveyed).all()
        ):
            raise DataError(
                f"These weights are a survey's, and statsmodels gives them no design variance. {remedy}"
            )
    if design is not None and is_model_based and (len(surveyed) or design.psu_codes is not None):
        caution(f"This fit does not use the design's weights or clusters. {remedy}")
