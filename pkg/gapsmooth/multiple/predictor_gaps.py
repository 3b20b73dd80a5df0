"""Draws of the gaps in predictors, for estimators that treat the outcome's gaps in their own way."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.multiple.chains import run_chains
from gapsmooth.multiple.sampler.outcomes import Analysis
from gapsmooth.multiple.sampler.tuning import ROUND, Tuner
from gapsmooth.multiple.table import Table, Variable
from gapsmooth.runtime.threads import serial_blas


def draw_predictor_gaps(
    features: Features,
    item: Column,
    answers: np.ndarray,
    targets: Sequence[int],
    m: int,
    rng: np.random.Generator,
    clusters: np.ndarray | None = None,
    n_jobs: int | None = None,
    responded: np.ndarray | None = None,
) -> list[np.ndarray]:
    """m copies of `features.values`, with the gaps of the columns at `targets` drawn.

    A gap is drawn given the other predictors, whether the row `responded` to the item, and the answer if
    there is one (`answers` is NaN elsewhere). Response may therefore depend on the unreported value.
    """
    responded = ~np.isnan(answers) if responded is None else responded
    columns = enumerate(zip(features.columns, features.values.T, strict=True))
    variables = [Variable.of(column, values, drawn=j in targets) for j, (column, values) in columns]
    variables += [Variable.of(item, answers), Variable.of(Column("(responded)"), 1.0 * responded)]
    table = Table(tuple(variables), clusters=clusters, n_offered=1)
    copies = [features.values.copy() for _ in range(m)]
    if not table.incomplete:
        return copies
    with serial_blas():
        chain = Tuner(table, Analysis(len(features.columns)), rng).chain
    run = run_chains(table, chain.fork, rng.spawn(2), m, ROUND, False, n_jobs)
    for j, draws in run.draws.items():
        for copy, own in zip(copies, draws, strict=True):
            copy[variables[j].holes, j] = own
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
    features, rng = Features.from_frame(frame, [*x, y]), np.random.default_rng(seed)
    columns = enumerate(zip(features.columns, features.values.T, strict=True))
    table = Table(tuple(Variable.of(column, values, drawn=j < len(x)) for j, (column, values) in columns))
    analysis = Analysis(len(x), pairs=[tuple(map(table.position, pair)) for pair in pairs])
    with serial_blas():
        tuner = Tuner(table, analysis, rng)
        return next(tuner.redraw(table.take(rows), 1, ROUND, rng, frozenset([len(x)])))[:, :-1]
