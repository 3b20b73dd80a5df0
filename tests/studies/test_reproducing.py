"""The same numbers on one core, on two, on Dask, and from a checkpoint."""

import os
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pytest

import gapsmooth as gs
from tests.studies.cases import (
    assert_same_numbers,
    hot_deck,
    methods,
    population,
    respondent_mean,
    scenario,
    simulate,
)

QUICK = {"hot deck": hot_deck}


def both():
    return [scenario(name="fixed"), scenario(population, name="generated")]


@pytest.fixture(scope="module")
def serial():
    return simulate(both(), methods(), 6)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.jsonl"


def processes_used(n_jobs):
    records = simulate(
        scenario(), {"pid": lambda sample: time.sleep(0.05) or os.getpid()}, 12, n_jobs=n_jobs
    ).records
    return set(records.estimate[records.method == "pid"])


def test_two_processes_give_the_same_numbers(serial):
    assert_same_numbers(serial, simulate(both(), methods(), 6, n_jobs=2))
    assert os.getpid() not in processes_used(2)


def test_a_dask_cluster_gives_the_same_numbers(serial, path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        simulate(both(), methods(), 2, n_jobs=None, checkpoint=path)
        assert_same_numbers(serial, simulate(both(), methods(), 6, n_jobs=None, checkpoint=path))
        # The scheduler is free to leave a worker idle.
        used = processes_used(None)
        assert used and used <= set(client.run(os.getpid).values())


def test_a_killed_study_resumes_to_the_same_numbers(path):
    script = (
        "import sys; from tests.studies.cases import hot_deck, scenario, simulate; "
        "simulate(scenario(), {'hot deck': hot_deck}, 10**5, checkpoint=sys.argv[1])"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], cwd=Path(__file__).parents[2]) as process:
        try:
            while process.poll() is None and not (path.exists() and path.stat().st_size > 3000):
                time.sleep(0.01)
        finally:
            process.kill()
    saved = path.read_bytes()
    replicates = saved.count(b"\n") // 2 + 5
    assert replicates > 7
    assert_same_numbers(
        simulate(scenario(), QUICK, replicates), simulate(scenario(), QUICK, replicates, checkpoint=path)
    )
    assert path.read_bytes().startswith(saved)


def test_a_checkpoint_cut_anywhere_resumes_and_is_only_appended_to(path):
    one = scenario()
    whole = simulate(one, QUICK, 2, checkpoint=path)
    content = path.read_bytes()
    ends = [place for place, byte in enumerate(content) if byte == ord("\n")]
    for cut in [0, *(end + shift for end in ends for shift in (-20, -1, 0, 1))]:
        path.write_bytes(content[:cut])
        assert_same_numbers(whole, simulate(one, QUICK, 2, checkpoint=path))
        mended = path.read_bytes()
        assert mended.startswith(content[:cut])
        simulate(one, QUICK, 2, checkpoint=path)
        assert path.read_bytes() == mended


def test_replicates_methods_and_scenarios_can_be_added_and_saved_work_is_not_redone(serial, path):
    calls = []
    counted = {"hot deck": lambda sample: calls.append(1) or hot_deck(sample)}
    simulate(both()[1], counted, 4, checkpoint=path)
    calls.clear()
    assert_same_numbers(serial, simulate(both(), methods() | counted, 6, checkpoint=path))
    assert len(calls) == 6 + 2 + 1  # the new scenario, the new replicates, and the check
    assert_same_numbers(simulate(both()[0], QUICK, 3), simulate(both()[0], QUICK, 3, checkpoint=path))


def test_seeds_scenarios_and_replicates_draw_different_samples():
    runs = [
        simulate([scenario(name="a"), scenario(name="b")], QUICK, 3, random_state=seed) for seed in (0, 1)
    ]
    assert len({value for run in runs for value in run.records.estimate}) == 2 * 2 * 3 * 2


@pytest.mark.parametrize(
    ("changes", "chosen", "seed", "message"),
    [
        ({}, QUICK, 1, "the seed 0, not 1"),
        ({}, {"hot deck": respondent_mean}, 0, "different study: 'hot deck'"),
        ({"missing": 0.3}, QUICK, 0, "different study: 'hot deck'"),
        ({"table": population(size=601)}, {"new": hot_deck}, 0, "different study: 'full data'"),
        ({"estimands": {"mean": lambda fit: fit.total()}}, QUICK, 0, "different study"),
    ],
)
def test_a_checkpoint_refuses_a_different_study(path, changes, chosen, seed, message):
    simulate(scenario(), QUICK, 2, checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(gs.DataError, match=message):
        simulate(scenario(**changes), chosen, 4, checkpoint=path, random_state=seed)
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"id,y\n1,2", "not a study checkpoint"), (b'{"format":"gapsmooth study","version":2}\n', "format 2")],
)
def test_another_kind_of_file_is_refused_and_left_alone(path, content, message):
    path.write_bytes(content)
    with pytest.raises(gs.DataError, match=message):
        simulate(scenario(), QUICK, 1, checkpoint=path)
    assert path.read_bytes() == content


def test_a_checkpoint_that_cannot_be_written_is_refused(path):
    with pytest.raises(gs.DataError, match="Cannot keep the checkpoint"):
        simulate(scenario(), QUICK, 1, checkpoint=path / "inside")


def test_an_unseeded_method_resumes_with_a_warning(path):
    unseeded = {"m": lambda sample: np.random.default_rng().random()}
    simulate(scenario(), unseeded, 1, checkpoint=path)
    with pytest.warns(gs.GapsmoothWarning, match="sample.random_state"):
        assert len(simulate(scenario(), unseeded, 2, checkpoint=path).records) == 4
