"""The default imputer beside mice's CART on real tables: energy distance, and CPU time at equal m.

python -m tests.benchmarks.imputation_tables [NAME...] [--patterns 3] [--m 5] [--seed 0] [--keep FOLDER]

A fifth of every column is deleted at random. Both tables are standardised by the true one, with categories as
indicators, and the distance is averaged over imputations and patterns. Three tables come from the folder in
GAPSMOOTH_DATA, the others from R. With --keep, mice's results are saved there and used again.
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import gapsmooth as gs
from tests.benchmarks.timing import markdown, run_r

FILES = ["concrete", "airfoil", "german_credit"]
FROM_R = ["MASS::Boston", "MASS::crabs", "MASS::Pima.te", "MASS::cpus", "datasets::quakes", "datasets::iris"]
CART = """
suppressPackageStartupMessages(library(mice))
set.seed(1)
invisible(mice(nhanes, m = 1, maxit = 1, method = "cart", printFlag = FALSE))
used <- system.time(imputed <- mice(data, {m}, "cart", printFlag = FALSE, remove.collinear = FALSE))
list(seconds = used[[1]] + used[[2]], frames = unname(lapply(complete(imputed, "all"), as.list)))
"""


def load(name):
    if name in FILES:
        table = pd.read_csv(Path(os.environ.get("GAPSMOOTH_DATA", "../shared/data"), f"{name}.csv"))
    else:
        table = pd.DataFrame(run_r(f"as.list({name})")).drop(columns=["name", "index"], errors="ignore")
    return table.set_axis([f"v{k}" for k in range(table.shape[1])], axis=1)


def energy_distance(full, completed):
    truth = pd.get_dummies(full, dtype=float)
    other = pd.get_dummies(completed, dtype=float).reindex(columns=truth.columns, fill_value=0.0)
    a, b = (((own - truth.mean()) / truth.std()).to_numpy() for own in (truth, other))
    return 2 * cdist(a, b).mean() - cdist(a, a).mean() - cdist(b, b).mean()


def saved(folder, name, work):
    """`work()`, which gives something that JSON can hold."""
    path = None if folder is None else Path(folder, f"{name.replace(':', '_')}.json")
    if path is not None and path.exists():
        return json.loads(path.read_text())
    result = work()
    if path is not None:
        path.write_text(json.dumps(result))
    return result


def compare(name, options):
    full = pd.DataFrame(saved(options.keep, name, lambda: load(name).to_dict("list")))
    figures = []
    for seed in range(options.seed, options.seed + options.patterns):
        data = full.mask(np.random.default_rng(seed).random(full.shape) < 0.2)

        def by_cart(data=data):
            cart = run_r(CART.format(m=options.m), data=data.astype(object).fillna("NA"))
            return cart["seconds"], np.mean([energy_distance(full, pd.DataFrame(f)) for f in cart["frames"]])

        # Boston's tax rate of 666 is real.
        data = gs.declare_codes(data, real={"v9": [666]}) if name == "MASS::Boston" else data
        started = time.process_time()
        imputations = gs.multiple_impute(data, options.m, columns=list(data), random_state=seed, n_jobs=1)
        seconds = time.process_time() - started
        ours = seconds, np.mean([energy_distance(full, frame) for frame in imputations[:5]])
        figures.append([*ours, *saved(options.keep, f"{name}-{seed}-{options.m}", by_cart)])
    seconds, distance, cart_seconds, cart_distance = np.mean(figures, axis=0)
    return {
        "table": name,
        "size": "{} x {}".format(*full.shape),
        "distance / CART's": distance / cart_distance,
        "CPU s": seconds,
        "CART's / ours": cart_seconds / seconds,
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--patterns", type=int, default=3)
    parser.add_argument("--m", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", metavar="FOLDER")
    options = parser.parse_args()
    gs.multiple_impute(
        gs.datasets.load("airquality").assign(hot=lambda f: (f.Temp > 80).where(f.Wind > 5)), 2
    )
    rows = [compare(name, options) for name in options.names or FILES + FROM_R]
    print(markdown(rows))
    print(f"Median ratio of distances: {np.median([row[list(row)[2]] for row in rows]):.2f}")


if __name__ == "__main__":
    main()
