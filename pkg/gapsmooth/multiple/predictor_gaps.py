"""Draws of the gaps in predictors, for estimators that treat the outcome's gaps in their own way."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.multiple.chains import run_chains
from gapsmooth.multiple.imputing import burnt_in
from gapsmooth.multiple.table import Table, Variable


def draw_predictor_gaps(
    features: Features,
    item: Column,
    answers: np.ndarray,
    targets: Sequence[int],
    m: int,
    rng: np.random.Generator,
    clusters: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> list[np.ndarray]:
    """m copies of `features.values`, with the gaps of the columns at `targets` drawn.

    A gap is drawn given the other predictors, whether the item was answered, and the answer if there is
    one (`answers` is NaN elsewhere). Response to the item may therefore depend on the unreported value.
    """
    answered = ~np.isnan(answers)
    variables = [
        Variable.of(column, values, None if j in targets else ~np.isnan(values))
        for j, (column, values) in enumerate(zip(features.columns, features.values.T, strict=True))
    ]
    variables += [Variable.of(Column("(answered)"), answered * 1.0), Variable.of(item, answers, answered)]
    table = Table(tuple(variables), {}, clusters)
    trunk = burnt_in(table, item.name, (), rng)
    finals, _ = run_chains(table, trunk.fork, rng.spawn(min(m, 4)), m, 3, n_jobs)
    copies = [features.values.copy() for _ in range(m)]
    for j, codes in finals.items():
        for copy, own in zip(copies, codes, strict=True):
            copy[variables[j].holes, j] = variables[j].donors[own]
    return copies


def draws_without_outcome(
    frame: pd.DataFrame,
    x: Sequence[Hashable],
    y: Hashable,
    pairs: Sequence[Sequence[Hashable]],
    rows: np.ndarray,
    seed: int,
) -> np.ndarray:
    """The covariates of `rows` (which may repeat), with each gap drawn given the other covariates alone."""
    table = Table.from_frame(frame, [*x, y], {})
    chain = burnt_in(table, y, pairs, np.random.default_rng(seed))
    return table.features(chain.fill_without_outcome(rows, 4), range(len(x))).values
