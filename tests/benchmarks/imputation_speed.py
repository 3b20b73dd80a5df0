"""CPU time of the default imputer with m = 20: long and wide tables, and small ones beside mice and smcfcs.

python -m tests.benchmarks.imputation_speed [cart smcfcs long wide] [--jobs 1]

Columns are normal with correlations 0.4, and a fifth of each incomplete column is missing at random.
"""

import argparse
import time

import numpy as np
from scipy.special import expit

import gapsmooth as gs
from tests.benchmarks.imputation_problems import normal
from tests.benchmarks.timing import markdown, run_r

# Rows, columns, and columns with gaps.
SIZES = {"cart": (300, 10, 10), "smcfcs": (1000, 2, 1), "long": (100_000, 10, 3), "wide": (500, 300, 300)}
# Each peer makes 4 imputations, one chain after another, and its time is multiplied by 5.
PEERS = {
    "cart": 'library(mice); run <- function(m) mice(data, m, "cart", printFlag = FALSE)',
    "smcfcs": """library(smcfcs); data$square <- data$x0^2
run <- function(m) smcfcs(data, "logistic", "y ~ x1 + x0 + square", c("norm", "", "", "x0^2"), m = m)""",
}
TIMED = "\ninvisible(run(1)); used <- system.time(run(4)); 5 * (used[[1]] + used[[2]])"


def measure(name, jobs):
    rng, (rows, columns, gappy) = np.random.default_rng(0), SIZES[name]
    data, options = normal(rng, rows, columns, 0.4), {}
    if name == "smcfcs":
        data["y"] = 1.0 * (rng.random(rows) < expit(data.x1 + data.x0 + data.x0**2))
        options = {"outcome": "y"}
    data.iloc[:, :gappy] = data.iloc[:, :gappy].mask(rng.random((rows, gappy)) < 0.2)
    started, clock = time.process_time(), time.perf_counter()
    gs.multiple_impute(data, n_jobs=jobs, **options)
    seconds, wall = time.process_time() - started, time.perf_counter() - clock
    ratio = run_r(PEERS[name] + TIMED, data=data) / seconds if name in PEERS else ""
    return {
        "case": name,
        "size": f"{rows} x {columns}",
        "CPU s": seconds,
        "wall s": wall,
        "peer / ours": ratio,
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    air = gs.datasets.load("airquality")
    gs.multiple_impute(air.assign(hot=air.Temp > 80), 2, 1, "hot")
    print(markdown([measure(name, options.jobs) for name in options.names or SIZES]))


if __name__ == "__main__":
    main()
