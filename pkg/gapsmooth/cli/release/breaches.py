"""The declared rules, tried again on the files that are about to be released."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.cli.release.survey import Survey
from gapsmooth.data.columns import numeric_values
from gapsmooth.data.frames import name_rows
from gapsmooth.errors import DataError


def check_rules(survey: Survey, frame: pd.DataFrame, flags: Mapping[Any, np.ndarray]) -> dict[str, int]:
    """Refuse a table in which an imputed value breaks a rule. Returns how many rows each rule bears on."""
    checked = {}
    for rule, concerned, holds in _rules(survey, frame, flags):
        if (broken := np.asarray(concerned & ~holds)).any():
            raise DataError(
                f"The imputed values of {name_rows(frame.iloc[:, 0], broken)} break the rule that {rule}. "
                "Check that the observed values of these rows leave room for it, and that the rules agree."
            )
        checked[rule] = int(np.sum(concerned))
    return checked


def _rules(
    survey: Survey, frame: pd.DataFrame, flags: Mapping[Any, np.ndarray]
) -> Iterator[tuple[str, Any, Any]]:
    """Each rule in words, the rows where it bears on an imputed value, and the rows where it holds."""

    def imputed(*labels: Any) -> np.ndarray:
        return np.any([flags.get(label, np.zeros(len(frame), dtype=bool)) for label in labels], axis=0)

    for label, asked in survey.filters.items():
        rows = asked(frame).to_numpy(dtype=bool, na_value=False)
        filled = np.where(rows, frame[label].notna(), ~imputed(label))
        yield f"{label} is filled in just where {asked}", rows | imputed(label), filled
    for label, ends in survey.plan.rules.bounds.items():
        values = numeric_values(frame[label])
        for end, sign, word in zip(ends, (1, -1), ("least", "most"), strict=True):
            if end not in (np.inf, -np.inf):
                limit = numeric_values(frame[end]) if isinstance(end, str) else end
                yield f"{label} is at {word} {end}", imputed(label, end), ~(sign * values < sign * limit)
    for label in survey.imputed:
        if limits := survey.limits.get(label):
            values = numeric_values(frame[label])
            holds = (limits.low <= values) & (values <= limits.high)
            yield f"{label} lies beyond its detection limit", limits.censored & imputed(label), holds
    for total, parts in survey.plan.rules.sums.items():
        whole, pieces = numeric_values(frame[total]), [numeric_values(frame[part]) for part in parts]
        holds = np.isnan(whole) | np.isclose(whole, np.nansum(pieces, axis=0))
        yield f"{total} is the sum of {', '.join(parts)}", imputed(total, *parts), holds
    for label, group in survey.plan.rules.within.items():
        # Members may have given different answers. An imputed value is then one of theirs.
        pairs = frame.groupby([group, label], observed=True)[label]
        is_answer = pd.Series(~imputed(label), frame.index).groupby(pairs.ngroup()).transform("any")
        is_shared = frame.groupby(group, observed=True)[label].transform("nunique") == 1
        yield f"{label} is the same within each {group}", imputed(label), is_answer | is_shared
    for label, formula in survey.formulas.items():
        rows, expected = imputed(label), formula.compute(frame)
        holds = np.ones(len(frame), dtype=bool)
        if expected.dtype.kind == "f":
            holds[rows] = np.isclose(numeric_values(frame[label])[rows], expected[rows])
        else:
            holds[rows] = frame[label][rows].to_numpy(object) == expected[rows].to_numpy(
                object, na_value=None
            )
        yield f"{label} follows from {', '.join(formula.inputs)}", rows, holds
