"""Forest imputation of 5,000 rows by 10 columns, 20% missing, m = 2 and 5 sweeps, on one thread each.

python -m tests.benchmarks.imputation [--miceforest PYTHON]

PYTHON is an interpreter that has miceforest and lightgbm 4.6. Quality is scored against the hidden values,
in standard deviations: by the CRPS of the draws, which is least for draws from the true conditional law,
and by the error they leave in the correlations of the columns and of their squares.
"""

import argparse
import io
import os
import subprocess

import numpy as np
import pandas as pd

import gapsmooth as gs
from tests.benchmarks.timing import best_time, markdown, run_r

M, SWEEPS = 2, 5
MICE = f"""
suppressPackageStartupMessages({{ library(mice); library(ranger) }})
options(ranger.num.threads = 1)
set.seed(1)
seconds <- system.time(imputed <- mice(data, m = {M}, maxit = {SWEEPS}, method = "rf", printFlag = FALSE))
list(seconds = seconds[["elapsed"]], frames = unname(lapply(complete(imputed, "all"), as.list)))
"""
MICEFOREST = f"""
import sys, time
import miceforest, pandas
data = pandas.read_csv(sys.stdin)
started = time.perf_counter()
kernel = miceforest.ImputationKernel(data, num_datasets={M}, random_state=1)
kernel.mice({SWEEPS}, num_threads=1)
print(time.perf_counter() - started)
pandas.concat([kernel.complete_data(t) for t in range({M})]).to_csv(sys.stdout, index=False)
"""


def make_data(n=5000):
    rng = np.random.default_rng(0)
    z = np.sqrt(0.5) * (rng.standard_normal((5, n)) + rng.standard_normal(n))
    linked = [z[0] + z[1], np.sin(2 * z[1]), z[2] ** 2, z[2] * z[3], np.exp(z[4] / 2)]
    full = pd.DataFrame(np.vstack([z, linked + 0.4 * rng.standard_normal((5, n))]).T).add_prefix("x")
    full = (full - full.mean()) / full.std()
    return full, full.mask(rng.random(full.shape) < 0.2)


def quality(full, gaps, frames):
    first, second = (frame.to_numpy()[gaps] for frame in frames)
    truth = full.to_numpy()[gaps]
    crps = np.mean(np.abs(first - truth) + np.abs(second - truth) - np.abs(first - second)) / 2

    def correlations(frame):
        return np.corrcoef(np.hstack([frame, frame**2]).T)

    drift = np.mean([correlations(frame) for frame in frames], axis=0) - correlations(full)
    return {"CRPS": float(crps), "correlation RMSE": float(np.sqrt(np.mean(drift**2)))}


def miceforest(python, data):
    command, settings = [python, "-W", "ignore", "-c", MICEFOREST], os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, input=data.to_csv(index=False), env=settings, stdout=subprocess.PIPE, text=True, check=True
    )
    seconds, table = done.stdout.split("\n", 1)
    stacked = pd.read_csv(io.StringIO(table))
    return float(seconds), [stacked[t * len(data) : (t + 1) * len(data)] for t in range(M)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--miceforest", metavar="PYTHON")
    python = parser.parse_args().miceforest
    full, data = make_data()
    runs = {
        "gapsmooth": best_time(lambda: list(gs.multiple_impute(data, M, SWEEPS, method="forest", n_jobs=1)))
    }
    mice = run_r(MICE, data=data)
    runs["mice (rf)"] = mice["seconds"], [pd.DataFrame(frame) for frame in mice["frames"]]
    if python:
        runs["miceforest"] = miceforest(python, data)
    rows = [
        {"imputer": name, "seconds": seconds, "time / ours": seconds / runs["gapsmooth"][0]}
        | quality(full, data.isna().to_numpy(), frames)
        for name, (seconds, frames) in runs.items()
    ]
    print(markdown(rows))


if __name__ == "__main__":
    main()
