"""What a method is given on one draw, and the audit's own way to answer it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import gapsmooth as gs
from gapsmooth.data.frames import as_frame, is_frame
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.studies.auditing.questions import LIMITS, Coefficient, Question


@dataclass(frozen=True)
class AuditSample:
    """One problem as its analyst sees it.

    Attributes
    ----------
    data
        A `Design` or, for a simple random sample, a frame.
    route
        "impute", "multiple", "multiple with outcome" or "regress".
    y, event
        The outcome's column and, if it is a time, that of whether the event was seen.
    item
        The column with most gaps.
    questions
        What to estimate, by name.
    eligible
        The skip pattern, as {question: filter}.
    family
        The family that the analyst names to `regress`, or None.
    """

    data: pd.DataFrame | Design
    route: str
    y: str
    event: str | None
    item: str
    questions: Mapping[str, Question]
    random_state: int
    eligible: Mapping[str, Hashable] = field(default_factory=dict)
    family: str | None = None

    @property
    def frame(self) -> pd.DataFrame:
        return self.data.frame if isinstance(self.data, Design) else self.data

    @property
    def design(self) -> Design:
        return self.data if isinstance(self.data, Design) else Design(self.data)

    def fit(self, **options: Any) -> Any:
        """The route's call on this sample, with any other of its options."""
        settings: dict[str, Any] = {"random_state": self.random_state, "eligible": self.eligible or None}
        settings |= {name: value for name, value in options.items() if value is not None}
        if self.route == "impute":
            return gs.impute(self.data, self._items(), **settings)
        if self.route == "multiple":
            return gs.multiple_impute(self.data, **settings)
        outcome = self.y if self.event is None else gs.Survival(self.y, self.event)
        if self.route == "regress":
            settings.setdefault("family", self.family)
            return gs.regress(self.data, outcome, **settings)
        return gs.multiple_impute(self.data, outcome=outcome, **settings)

    def _items(self) -> str | list[str]:
        """The item, with any other column that has gaps and that the regression names."""
        model = self.questions.get("coefficient")
        named = (model.y, *model.x) if isinstance(model, Coefficient) else ()
        others = [label for label in named if label != self.item and self.frame[label].isna().any()]
        return [self.item, *others] if others else self.item

    def answers(self, result: Any) -> dict[str, pd.DataFrame]:
        """Each question's `estimate`, `lower` and `upper`, from anything that a method may return."""
        source = self.as_source(result)
        return {name: pd.DataFrame(self.answer(source, name), columns=LIMITS) for name in self.questions}

    def as_source(self, result: Any) -> Any:
        """Completed frames are put under the design, which pools them if there are several."""
        if result is None:
            raise DataError("The method returned None. Return a fit, completed frames or a dict of answers.")
        if is_frame(result):
            return self.design.with_frame(as_frame(result))
        return gs.Imputations.from_completed(self.data, result) if isinstance(result, list) else result

    def answer(self, source: Any, name: str) -> np.ndarray:
        """Estimates and their limits, in three columns; unknown if a method's own answers leave it out."""
        given = source.get(name) if isinstance(source, dict) else self.questions[name].ask(source)
        if given is None:
            return np.full((1, len(LIMITS)), np.nan)
        if isinstance(given, tuple) and len(given) == len(LIMITS):
            return np.column_stack(given).astype(float)
        if not all(hasattr(given, column) for column in LIMITS):
            raise DataError(
                f"The answer to {name!r} is a {type(given).__name__}. Give an Estimate, a tuple of "
                "(estimate, lower, upper), or a frame with those columns."
            )
        return np.column_stack([getattr(given, column) for column in LIMITS]).astype(float)
