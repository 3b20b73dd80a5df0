"""Chains of imputation sweeps, run until they have mixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from gapsmooth.multiple.completing import Draws
from gapsmooth.multiple.diagnostics import MIXED, UNMIXED, split_r_hat
from gapsmooth.multiple.table import Table
from gapsmooth.runtime.progress import track
from gapsmooth.runtime.threads import serial_blas, spans, thread_count, thread_map

# Smaller tables spend their time in the interpreter, where threads only queue.
THREADED_FROM_CELLS = 20_000
CELLS_IN_FLIGHT = 4_000_000
# Past eight times the usual run, the user is told and decides.
MOST_DOUBLINGS = 3


class Chain(Protocol):
    """`values` is rows by variables; a sweep redraws every hole once."""

    values: np.ndarray

    def sweep(self, kept: bool) -> None: ...

    def watched(self) -> Sequence[float]:
        """Any figures, besides the means of the imputed values, that must settle."""


@dataclass(frozen=True)
class Run:
    """`means` and `spreads` of the imputed values are chains by sweeps by incomplete variables."""

    draws: Draws
    means: np.ndarray
    spreads: np.ndarray
    r_hat: np.ndarray
    spacing: int

    def traces(self, names: Sequence[object]) -> pd.DataFrame:
        """One row for each sweep and column, with the imputation that the sweep leads to."""
        chain, step, place = np.indices(self.means.shape).reshape(3, -1)
        table = {"column": pd.Series(names, dtype=object).to_numpy()[place], "chain": chain}
        table |= {
            "imputation": step // self.spacing * len(self.means) + chain,
            "sweep": step % self.spacing + 1,
        }
        traces = pd.DataFrame(table | {"mean": self.means.ravel(), "sd": self.spreads.ravel()})
        return traces[traces["imputation"] < len(next(iter(self.draws.values())))].reset_index(drop=True)


def threads_for(n_cells: int, n_jobs: int | None) -> int:
    """Threads for work that holds a copy of the table in each."""
    most = max(CELLS_IN_FLIGHT // n_cells, 1) if n_cells >= THREADED_FROM_CELLS else 1
    return min(thread_count(n_jobs), most)


def run_chains(
    table: Table,
    start: Callable[[np.random.Generator], Chain],
    generators: Sequence[np.random.Generator],
    m: int,
    spacing: int,
    until_mixed: bool,
    n_jobs: int | None,
) -> Run:
    """One chain for each generator. They give the m imputations in turn, `spacing` sweeps apart.

    With `until_mixed` the chains and their spacing are doubled for as long as any R-hat is too high.
    """
    turns = -(-m // len(generators))
    logs = [_Log(table, partial(start, rng)) for rng in generators]
    threads = threads_for(table.n_rows * len(table.variables), n_jobs)
    # The mean of a handful of holes is noisy, and moves no estimate.
    variables = [table.variables[j] for j in table.incomplete]
    slight = [k for k, own in enumerate(variables) if len(own.holes) < len(own.observed) / 100]
    for doublings in range(MOST_DOUBLINGS + 1):
        ends = [end for end in range(spacing, spacing * turns + 1, spacing) if end > len(logs[0].figures)]
        tasks = [(end, logs[some]) for end in ends for some in spans(len(logs), threads)]
        with serial_blas():
            for end, some in track(tasks, len(tasks), "Imputing"):
                last = not until_mixed and end == ends[-1]
                list(thread_map(partial(_Log.advance, end=end, spacing=spacing, last=last), some, threads))
        figures = np.array([log.figures for log in logs])
        # The sweeps before the first imputation are the burn-in.
        r_hat = split_r_hat(figures[:, min(spacing - 1, figures.shape[1] // 2) :])
        n_variables = len(table.incomplete)
        judged = np.delete(r_hat[n_variables:], slight)
        # Among very many columns, a few pass the threshold by chance. The dearest doubling needs more cause.
        doubtful = (judged > MIXED).sum() > n_variables // 50 and doublings < MOST_DOUBLINGS - 1
        too_high = doubtful or (judged > UNMIXED).any()
        if not (until_mixed and too_high) or doublings == MOST_DOUBLINGS:
            break
        spacing *= 2
    kept = [log.states[spacing * (turn + 1)] for turn in range(turns) for log in logs][:m]
    draws = {j: np.array([state[place] for state in kept]) for place, j in enumerate(table.incomplete)}
    own = slice(n_variables, 2 * n_variables)
    return Run(draws, figures[:, :, own], figures[:, :, :n_variables], r_hat[own], spacing)


class _Log:
    """A chain's holes at the sweeps that may be kept, and for every sweep: their spreads, their means, and
    what else the chain watches."""

    def __init__(self, table: Table, start: Callable[[], Chain]) -> None:
        self._table, self._start = table, start
        self._chain: Chain | None = None
        self.figures: list[list[float]] = []
        self.states: dict[int, list[np.ndarray]] = {}

    def advance(self, end: int, spacing: int, last: bool) -> None:
        chain, table = self._chain or self._start(), self._table
        while len(self.figures) < end:
            chain.sweep(kept=(len(self.figures) + 1) % spacing == 0)
            state = [chain.values[table.variables[j].holes, j] for j in table.incomplete]
            means, spreads = zip(*map(_moments, state), strict=True)
            self.figures.append([*spreads, *means, *chain.watched()])
        self.states = {sweep: own for sweep, own in self.states.items() if sweep % spacing == 0} | {
            end: state
        }
        self._chain = None if last else chain


def _moments(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    count = max(len(values), 1)
    deviations = values - (mean := values.sum() / count)
    return mean, np.sqrt(deviations @ deviations / count)
