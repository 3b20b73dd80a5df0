"""Run methods on the same replicates of a scenario."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from gapsmooth.data.arguments import whole_number
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError, caution
from gapsmooth.studies.checkpoint import Checkpoint, Key, key_of
from gapsmooth.studies.methods import read_methods
from gapsmooth.studies.results import Study
from gapsmooth.studies.trial import BASELINE, Record, Source
from gapsmooth.studies.workers import Task, Workers


def simulate(
    scenario: Any,
    methods: Mapping[str, Any] | None = None,
    replicates: int = 1000,
    *,
    checkpoint: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Study:
    """Compare methods by simulation, beside the same samples with nothing missing.

    Parameters
    ----------
    scenario
        A `Scenario` or `CurveScenario`, or a list of them with different names.
    methods
        Names, each with None for the defaults, a learner, a dict of options for `impute` or `regress`, or
        a function of the sample. A function returns a fit, a completed frame, a list of completed frames to
        be pooled, or an estimate. One that raises is counted as a failure.
    checkpoint
        A file that keeps each replicate as it finishes. The study resumes from it, and may gain replicates,
        methods or scenarios.
    random_state
        Replicate i depends on this, on the scenario's name and on i, and on nothing else.
    n_jobs
        Worker processes. Inside `joblib.parallel_config(backend="dask")` a Dask cluster does the work.
    """
    scenarios, functions = _read_scenarios(scenario), read_methods(methods)
    replicates, seed = (
        whole_number("replicates", replicates, 1),
        whole_number("random_state", random_state, 0),
    )
    names = [BASELINE, *functions]
    check_limit("study fits", replicates * len(scenarios) * len(names), "The study", "Run it in parts.")
    workers = Workers(scenarios, functions, seed, n_jobs)
    saved = None if checkpoint is None else Checkpoint(checkpoint, seed)
    done: dict[Key, Record] = {}
    if saved is not None:
        done = {
            key: record for key, record in saved.records.items() if key[0] in scenarios and key[1] in names
        }
        _confirm_same_study(workers, done, saved)
    # Scenarios advance together, so that a study stopped early has as many replicates of each.
    tasks = [
        (label, replicate, wanted)
        for replicate in range(replicates)
        for label in scenarios
        if (wanted := [name for name in names if (label, name, replicate) not in done])
    ]
    for records in workers.run(tasks, "Simulating"):
        done.update((key_of(record), record) for record in records)
        if saved is not None:
            saved.append(records)
    ordered = [done[label, name, i] for label in scenarios for name in names for i in range(replicates)]
    study = Study(ordered, seed)
    if len(study.failures):
        first = study.failures.iloc[0]
        caution(f"Some replicates failed; see the study's failures. {first.method!r} gave {first.failure}")
    return study


def _read_scenarios(given: Any) -> dict[str, Source]:
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not listed or not all(hasattr(scenario, "draw") for scenario in listed):
        raise DataError(
            "Give a Scenario or CurveScenario from gapsmooth.studies, or a list of them. "
            "For a built-in study, use gapsmooth.studies.run(name)."
        )
    scenarios = {scenario.name: scenario for scenario in listed}
    if len(scenarios) < len(listed):
        raise DataError("Two scenarios have the same name. Give each its own name=.")
    return scenarios


def _confirm_same_study(workers: Workers, done: Mapping[Key, Record], saved: Checkpoint) -> None:
    """Repeat one saved replicate of each method in each scenario.

    Names cannot show that a function, the data or a library has changed. The numbers can.
    """
    witnesses: dict[tuple[str, str], Record] = {}
    for record in sorted(
        done.values(), key=lambda r: (sum("failure" in row for row in r["rows"]), key_of(r))
    ):
        witnesses.setdefault(key_of(record)[:2], record)
    tasks = [_task(record) for record in witnesses.values()]
    fresh = [record for (record,) in workers.run(tasks, "Checking the checkpoint")]
    for record in sorted(fresh, key=lambda record: (record["method"] != BASELINE, key_of(record))):
        if _agree(record, done[key_of(record)]):
            continue
        subject = f"{record['method']!r} in scenario {record['scenario']!r}"
        [(again,)] = workers.run([_task(record)], "Checking the checkpoint")
        if _agree(record, again):
            raise DataError(
                f"{saved.path} holds a different study: {subject} no longer gives the numbers saved there. "
                "The scenario, the method or the software has changed. Use another file, or rename what did. "
                "gapsmooth.studies.load reads the saved results."
            )
        caution(
            f"{subject} gives different numbers each time, so it cannot be checked against {saved.path}. "
            "Seed a method from sample.random_state, and a population from the generator it is given."
        )


def _task(record: Record) -> Task:
    return record["scenario"], record["replicate"], [record["method"]]


def _agree(one: Record, other: Record) -> bool:
    """The same rows, to within what another machine's rounding could change. Failures may be worded anew."""
    shapes = [[(row["estimand"], sorted(row)) for row in record["rows"]] for record in (one, other)]
    return shapes[0] == shapes[1] and all(
        math.isclose(value, second[name], rel_tol=1e-6, abs_tol=1e-20)
        for first, second in zip(one["rows"], other["rows"], strict=True)
        for name, value in first.items()
        if isinstance(value, float)
    )
