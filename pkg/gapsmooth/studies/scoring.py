"""The true values of a survey scenario's estimands, and how near a method comes to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

import gapsmooth as gs
from gapsmooth.data.frames import as_frame, is_frame
from gapsmooth.errors import DataError
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.intervals import logit_limits, t_limits
from gapsmooth.estimands.variable import Estimands
from gapsmooth.studies.trial import Row, failure

Estimand = Callable[[Any], Any]


def complete(design: Design, y: Any) -> Any:
    """Complete variables in the shape of an imputed fit."""
    if isinstance(y, list):
        return {item: complete(design, item) for item in y}
    return Estimands(design, CompleteItem(design.frame, y, design.weights))


class Targets:
    """Estimands, evaluated once on the population. One with several rows gives a target for each."""

    def __init__(self, estimands: Mapping[str, Estimand], population: Design, y: Any) -> None:
        if not (isinstance(estimands, Mapping) and estimands and all(map(callable, estimands.values()))):
            raise DataError(
                "estimands must map names to functions, such as {'total': lambda fit: fit.total()}."
            )
        self._estimands, self._y = dict(estimands), y
        self._truths: dict[str, list[tuple[Any, str, float]]] = {}
        variables = complete(population, y)
        for name, estimand in estimands.items():
            truth = _as_estimate(estimand(variables))
            if not np.isfinite(truth.estimate).all():
                raise DataError(f"The estimand {name!r} has no value on the population.")
            labels = [str(name)] if len(truth) == 1 else [f"{name}: {spelled(key)}" for key in truth.index]
            self._truths[name] = list(zip(truth.index, labels, truth.estimate.tolist(), strict=True))
        self.labels = [label for rows in self._truths.values() for _, label, _ in rows]
        if len(set(self.labels)) < len(self.labels):
            raise DataError("Two estimands, or two rows of one, have the same name. Rename one.")

    def score(self, result: Any, design: Design) -> list[Row]:
        """`result` is a fit, a completed frame, several of them, or the estimate of the only estimand."""
        evaluate = self._evaluator(result, design)
        rows: list[Row] = []
        for name, estimand in self._estimands.items():
            try:
                rows += list(_compare(_as_estimate(evaluate(estimand)), self._truths[name]))
            except Exception as error:
                rows += [failure(label, error) for _, label, _ in self._truths[name]]
        return rows

    def _evaluator(self, result: Any, design: Design) -> Callable[[Estimand], Any]:
        if result is None:
            raise DataError("The method returned None. Return a fit, completed frames or an estimate.")
        if isinstance(result, Estimate | Real):
            if len(self._estimands) > 1:
                raise DataError(
                    "One estimate cannot serve several estimands. Return a fit or completed frames."
                )
            return lambda estimand: result
        if is_frame(result):
            fit = complete(design.with_frame(as_frame(result)), self._y)
            return lambda estimand: estimand(fit)
        if isinstance(result, Sequence):
            fits = [complete(design.with_frame(frame), self._y) for frame in result]
            return lambda estimand: gs.pool([estimand(fit) for fit in fits])
        return lambda estimand: estimand(result)


def spelled(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _as_estimate(value: Any) -> Estimate:
    if isinstance(value, Real):
        return Estimate(value, np.nan)
    if not isinstance(value, Estimate):
        raise DataError(f"An estimand gave a {type(value).__name__}. It must give an Estimate or a number.")
    return value


def _compare(found: Estimate, truths: list[tuple[Any, str, float]]) -> Iterator[Row]:
    columns = {"estimate": found.estimate, "se": found.se, "lower": found.lower, "upper": found.upper}
    if found.naive_se is not None:
        rule = logit_limits if found.interval == "logit" else t_limits
        columns["naive_lower"], columns["naive_upper"] = rule(
            found.estimate, found.naive_se, found.df, found.level
        )
    positions = {key: position for position, key in enumerate(found.index)}
    for key, label, truth in truths:
        position = 0 if len(truths) == len(found) == 1 else positions.get(key)
        if position is None or not np.isfinite(found.estimate[position]):
            yield failure(label, "No estimate was given.")
            continue
        row = {name: float(values[position]) for name, values in columns.items()}
        row |= {"truth": truth, "squared_error": (row["estimate"] - truth) ** 2}
        for prefix in ("", "naive_"):
            if not np.isnan(width := row.get(f"{prefix}upper", np.nan) - row.get(f"{prefix}lower", np.nan)):
                row[f"{prefix}width"] = width
                row[f"{prefix}covered"] = float(row[f"{prefix}lower"] <= truth <= row[f"{prefix}upper"])
        yield {"estimand": label} | {name: value for name, value in row.items() if not np.isnan(value)}
