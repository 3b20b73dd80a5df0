"""One problem of the audit, and how answers to it are scored."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.errors import DataError
from gapsmooth.runtime.threads import single_threaded
from gapsmooth.studies.auditing.questions import LIMITS
from gapsmooth.studies.auditing.sample import AuditSample
from gapsmooth.studies.auditing.targets import Target
from gapsmooth.studies.auditing.traits import Traits
from gapsmooth.studies.methods import read_methods
from gapsmooth.studies.trial import BASELINE, Row, failure

# An interval of no width would otherwise outweigh every other draw.
LARGEST_T = 10
WIDTH_IN_STANDARD_ERRORS = 3.92


@dataclass(frozen=True)
class Problem:
    """One draw of the audit.

    Attributes
    ----------
    traits
        The level of each trait.
    sample, full
        What a method is given, and the same sample with nothing missing.
    targets
        For each question, its `truth`.
    """

    traits: Traits
    sample: AuditSample
    full: AuditSample
    targets: Mapping[str, Target]

    @property
    def estimands(self) -> list[str]:
        return list(self.targets)

    def baseline(self) -> Any:
        return self.full.fit() if self.full.route == "regress" else self.full.design

    def score(self, result: Any) -> list[Row]:
        source, rows = self.sample.as_source(result), []
        for name in self.targets:
            try:
                rows.append(self._scored(source, name))
            except Exception as error:
                rows.append(failure(name, error))
        return rows

    def run(self, methods: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Answer this problem alone, with `methods` as for `audit`. An error is raised, not counted."""
        with single_threaded():
            results = {
                name: method(copy.deepcopy(self.sample)) for name, method in read_methods(methods).items()
            }
            rows = [
                {"method": method} | self._scored(self.sample.as_source(result), name)
                for method, result in ({BASELINE: self.baseline()} | results).items()
                for name in self.targets
            ]
        table = pd.DataFrame(rows).rename(columns={"estimand": "question"}).set_index(["method", "question"])
        table = table.reindex(columns=["truth", *LIMITS, "covered", "width", "squared_error"])
        return table.dropna(axis=1, how="all")

    def _scored(self, source: Any, name: str) -> Row:
        answer = self.sample.answer(source, name)
        scores = (
            {} if np.isnan(answer).all() else _compare(answer, self.targets[name], together=name == "band")
        )
        return {"estimand": name} | scores

    def __repr__(self) -> str:
        frame = self.sample.frame
        gaps = frame.isna().mean().loc[lambda shares: shares > 0]
        lines = [f"{trait}: {level}" for trait, level in self.traits.items()]
        lines.append(f"\n{frame.head()}\n")
        lines += [repr(self.sample.design)]
        lines.append("Missing: " + ", ".join(f"{name} {share:.0%}" for name, share in gaps.items()))
        return "\n".join(lines + [f"{name}: {question}" for name, question in self.sample.questions.items()])


def _compare(answer: np.ndarray, target: Target, together: bool) -> Row:
    estimate, lower, upper = answer.T
    if len(estimate) != np.size(target.truth):
        raise DataError(f"The answer has {len(estimate)} rows, and the question {np.size(target.truth)}.")
    error, width = estimate - target.truth, upper - lower
    row = {"squared_error": np.mean(error**2)}
    if len(estimate) == 1:
        row |= {"truth": np.mean(target.truth), "estimate": estimate[0], "lower": lower[0], "upper": upper[0]}
    if not np.isnan(error + width).any():
        holds = (lower <= target.truth) & (target.truth <= upper)
        t = np.clip(error / np.maximum(width / WIDTH_IN_STANDARD_ERRORS, 1e-100), -LARGEST_T, LARGEST_T)
        row |= {"covered": holds.all() if together else holds.mean(), "width": width.mean()}
        row |= {} if together else {"t": np.mean(target.lean * t)}
        row |= {"impossible": target.is_chance and (lower.min() < -1e-9 or upper.max() > 1 + 1e-9)}
    return {name: float(value) for name, value in row.items() if not np.isnan(value)}
