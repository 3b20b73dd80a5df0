"""What the runner needs of a scenario, and one replicate of it."""

import copy
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from gapsmooth.runtime.threads import single_threaded

BASELINE = "full data"

Row = dict[str, Any]
Record = dict[str, Any]


class Trial(Protocol):
    """One data set. Methods see `sample` and nothing else."""

    @property
    def sample(self) -> Any: ...

    @property
    def estimands(self) -> list[str]: ...

    def baseline(self) -> Any:
        """The result with nothing missing."""

    def score(self, result: Any) -> list[Row]:
        """A row for each estimand."""


class Source(Protocol):
    @property
    def name(self) -> str: ...

    def draw(self, rng: np.random.Generator, random_state: int) -> Trial: ...


def draw_replicate(scenario: Source, seed: int, replicate: int) -> Trial:
    """The data, which depend on the seed, the scenario's name and `replicate` alone."""
    data, fitting = np.random.SeedSequence(seed, spawn_key=(replicate, *scenario.name.encode())).spawn(2)
    return scenario.draw(np.random.default_rng(data), int(fitting.generate_state(1)[0] >> 1))


def run_replicate(
    scenario: Source, methods: Mapping[str, Any], seed: int, replicate: int, wanted: list[str]
) -> list[Record]:
    with single_threaded():
        trial = draw_replicate(scenario, seed, replicate)
        # A scenario whose replicates differ in kind keeps their traits with the results.
        traits = {"traits": trial.traits} if hasattr(trial, "traits") else {}
        return [
            {"scenario": scenario.name, "method": name, "replicate": replicate}
            | traits
            | _attempt(trial, None if name == BASELINE else methods[name])
            for name in wanted
        ]


def failure(estimand: str, cause: Exception | str) -> Row:
    text = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
    return {"estimand": estimand, "failure": text}


def _attempt(trial: Trial, method: Callable[[Any], Any] | None) -> Record:
    # A method may change what it is given, so each has its own copy.
    sample = None if method is None else copy.deepcopy(trial.sample)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        started = time.perf_counter()
        try:
            rows = trial.score(trial.baseline() if method is None else method(sample))
        except Exception as error:
            rows = [failure(estimand, error) for estimand in trial.estimands]
        seconds = time.perf_counter() - started
    return {"seconds": seconds, "warning": str(caught[0].message) if caught else None, "rows": rows}
