import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"w": RNG.uniform(20, 200, 500), "y": RNG.gamma(4, 10, 500)})
REPLICATES = pd.DataFrame(FRAME[["w"]].to_numpy() * RNG.choice([0.3, 1, 1, 1.7], (500, 80))).add_prefix("REP")


@pytest.mark.parametrize(
    "stray",
    [1, RNG.integers(0, 2, 500), 10**6 + np.arange(500), RNG.integers(18, 200, 500), FRAME.w],
    ids=["constant", "flag", "identifier", "unrelated", "the weight itself"],
)
def test_a_column_that_cannot_be_a_replicate_weight_is_named(stray):
    with pytest.raises(gs.DataError, match="'REP' cannot be a replicate weight"):
        gs.Design(FRAME, "w", replicate_weights=REPLICATES.assign(REP=stray), replicate_type="ACS")


@pytest.mark.parametrize("method", ["jackknife", "bootstrap", "BRR", "Fay"])
@pytest.mark.parametrize("rows", ["SDMVSTRA > 0", "SDMVSTRA == 75", "SDMVSTRA == 75 and SDMVPSU == 1"])
def test_real_replicates_pass_also_in_a_subset(method, rows):
    frame = gs.datasets.load("nhanes")
    made = gs.Design(frame, "WTMEC2YR", "SDMVSTRA", "SDMVPSU").as_replicates(method).replicates
    kept = frame.eval(rows).to_numpy()
    constants = {"scale": made.scale, "rscales": made.rscales, "rho": made.rho}
    design = gs.Design(
        frame[kept], "WTMEC2YR", replicate_weights=made.weights[kept], replicate_type=made.type, **constants
    )
    assert design.total("RIAGENDR").se[0] > 0


def test_jk1_multiplies_its_scale_by_rscales():
    frame = pd.DataFrame({"y": np.arange(10.0), "w": 1.0})
    options = {"replicate_weights": (1 - np.eye(10)) * 10 / 9, "replicate_type": "JK1"}
    assert gs.Design(frame, "w", rscales=1, **options).mean("y").se[0] == pytest.approx(frame.y.sem())
    with pytest.raises(gs.DataError, match="multiplies already"):
        gs.Design(frame, "w", rscales=0.9, **options)


def test_a_jackknife_takes_memory_for_its_rows_alone():
    frame = pd.DataFrame({"y": RNG.normal(size=15_000)})
    tracemalloc.start()
    se = gs.Design(frame).as_replicates().mean("y").se[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert se == pytest.approx(frame.y.sem()) and peak < 50e6
