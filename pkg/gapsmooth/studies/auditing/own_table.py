"""`audit_table`: how far estimates move when a real table loses more values."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

import gapsmooth as gs
from gapsmooth.data.arguments import whole_number
from gapsmooth.data.frames import as_labels, get_column
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.studies.auditing.borrowed_gaps import BorrowedGaps
from gapsmooth.studies.scoring import spelled
from gapsmooth.studies.simulation import simulate
from gapsmooth.studies.trial import Row

Analysis = Callable[[Any], Estimate | pd.DataFrame]


def audit_table(
    data: Any,
    columns: Any,
    analyses: Mapping[str, Analysis] | None = None,
    replicates: int = 50,
    *,
    checkpoint: str | PathLike[str] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Delete known values from a table as its real gaps fall, and see how far the estimates move.

    An analysis that undoes such gaps is not shifted by more of them, and moves only as far as its standard
    error grows. No deletion can show what gaps do that depend on the missing value itself.

    Parameters
    ----------
    data
        A frame or a `Design`, with its real gaps.
    columns
        The columns with gaps that the analyses are about.
    analyses
        Names, each with a function from data like `data` to an `Estimate`, or to a frame with `estimate` and
        `se`. By default, each column's mean by `impute`, by `multiple_impute`, and among its respondents.
    checkpoint, random_state, n_jobs
        As for `gapsmooth.simulate`.

    Returns
    -------
    DataFrame
        A row for each analysis and figure, with its `estimate` and `se` on the table as it is. Then, in
        units of that `se`: the mean move `shift`, its Monte Carlo error `shift_mcse`, the root mean square
        `move`, and `expected_move`, the root of the growth in the variance. `failures` counts the replicates
        that gave no figure.

    Examples
    --------
    >>> gs.studies.audit_table(gs.datasets.load("airquality"), "Ozone", replicates=10)
    """
    design = data if isinstance(data, Design) else Design(data)
    labels = list(dict.fromkeys(as_labels(columns)))
    if not labels:
        raise DataError("columns is empty. Name a column that has gaps.")
    for label in labels:
        if not get_column(design.frame, label).isna().any():
            raise DataError(
                f"Column {label!r} has no gaps to imitate. To choose how a complete table loses values, "
                "simulate a Scenario with sampling=Census()."
            )
    analyses = _means(labels) if analyses is None else analyses
    if not (isinstance(analyses, Mapping) and analyses and all(map(callable, analyses.values()))):
        raise DataError("analyses must map names to functions, such as {'mean': lambda data: ...}.")
    replicates, seed = (
        whole_number("replicates", replicates, 2),
        whole_number("random_state", random_state, 0),
    )
    before = pd.concat({name: _figures(analysis(data)) for name, analysis in analyses.items()})
    scenario = _FurtherGaps(design if data is design else None, BorrowedGaps(design, labels, seed))
    study = simulate(scenario, analyses, replicates, checkpoint=checkpoint, random_state=seed, n_jobs=n_jobs)
    return _movement(before.rename_axis(["method", "estimand"]), study.records, replicates)


def _means(labels: list[Hashable]) -> dict[str, Analysis]:
    def by_item(data: Any) -> pd.DataFrame:
        return pd.concat({label: _figures(gs.impute(data, label).mean()) for label in labels})

    def by_imputations(data: Any) -> pd.DataFrame:
        imputations = gs.multiple_impute(data)
        return pd.concat({label: _figures(imputations.mean(label)) for label in labels})

    def among_respondents(data: Any) -> pd.DataFrame:
        design = data if isinstance(data, Design) else Design(data)
        means = {label: design.mean(label, where=design.frame[label].notna()) for label in labels}
        return pd.concat({label: _figures(mean) for label, mean in means.items()})

    return {"impute": by_item, "multiple": by_imputations, "respondents only": among_respondents}


def _figures(result: Estimate | pd.DataFrame) -> pd.DataFrame:
    table = result.to_frame() if isinstance(result, Estimate) else result
    if not isinstance(table, pd.DataFrame) or not {"estimate", "se"} <= set(table):
        raise DataError(
            f"An analysis gave a {type(result).__name__}. Return an Estimate, or a frame of estimate and se."
        )
    # A measurement's mean is labelled by its column twice over.
    labels = [
        spelled(tuple(dict.fromkeys(map(str, key))) if isinstance(key, tuple) else key) for key in table.index
    ]
    if len(set(labels)) < len(labels):
        raise DataError("Two rows of an analysis have the same label. Give its result a unique index.")
    return table[["estimate", "se"]].astype(float).set_axis(labels)


@dataclass(frozen=True)
class _FurtherGaps:
    design: Design | None
    gaps: BorrowedGaps
    name = "further gaps"

    def draw(self, rng: np.random.Generator, random_state: int) -> "_Deletion":
        frame = self.gaps.draw(rng)
        return _Deletion(frame if self.design is None else self.design.with_frame(frame))


@dataclass(frozen=True)
class _Deletion:
    """Nobody knows the table with nothing missing, so the baseline has no figures."""

    sample: pd.DataFrame | Design

    @property
    def estimands(self) -> list[str]:
        return ["every figure"]

    def baseline(self) -> None:
        return None

    def score(self, result: Estimate | pd.DataFrame | None) -> list[Row]:
        if result is None:
            return []
        return _figures(result).dropna().rename_axis("estimand").reset_index().to_dict("records")


def _movement(before: pd.DataFrame, records: pd.DataFrame, replicates: int) -> pd.DataFrame:
    after = records.join(before.add_suffix("_before"), on=before.index.names)
    move = (after["estimate"] - after["estimate_before"]) / after["se_before"]
    terms = after.assign(move=move, square=move**2, growth=(after["se"] / after["se_before"]) ** 2 - 1)
    grouped = terms.groupby(list(before.index.names))
    table = before.assign(
        shift=grouped["move"].mean(),
        shift_mcse=grouped["move"].sem(),
        move=np.sqrt(grouped["square"].mean()),
        expected_move=np.sqrt(grouped["growth"].mean().clip(lower=0)),
        failures=replicates - grouped["estimate"].count().reindex(before.index, fill_value=0),
    )
    return table.rename_axis(["analysis", "figure"])
