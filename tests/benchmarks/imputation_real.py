"""The default imputer on real tables: mice's boys, and tables from which values are deleted at random.

python -m tests.benchmarks.imputation_real [boys pigments nhanes eusilc] [--replicates 5] [--seed 0]

For the boys it prints how many imputed children are implausible. The others come from the folder in
GAPSMOOTH_DATA. A quarter of each analysed column is deleted from 1,000 complete rows, and it prints how often
the pooled 95% intervals of means, medians and regression coefficients hold the estimate before deletion.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gapsmooth as gs
from tests.benchmarks.timing import markdown, run_r

ROWS, M = 1000, 10
# For each table: its file, the columns that stay complete, and those with gaps. The last is the outcome.
TABLES = {
    "pigments": ("nomad_hplc.csv", [], ["fuco", "perid", "hex_fuco", "zea", "chl_b", "chl_a"]),
    "nhanes": (
        "nhanes_2009_2012.csv",
        ["Age", "Gender"],
        ["Poverty", "Height", "Weight", "BMI", "TotChol", "BPSysAve"],
    ),
    "eusilc": ("eusilc.csv", ["age", "rb090", "hsize"], ["py010n", "py100n", "hy050n", "eqIncome"]),
}


def load_boys():
    columns = run_r("lapply(mice::boys, function(x) ifelse(is.na(x), -1, as.numeric(x)))")
    boys = pd.DataFrame(columns).replace(-1, np.nan)
    stages = {label: pd.Categorical(boys[label], ordered=True) for label in ("gen", "phb")}
    return boys.assign(reg=boys.reg.astype("category"), **stages)


def check_boys(boys, outcome):
    started = time.process_time()
    imputations = gs.multiple_impute(boys, 5, outcome=outcome, n_jobs=1)
    seconds, long = time.process_time() - started, imputations.to_long()
    young = long[long.age < 5]
    # Beyond every observed boy within a year of age by a tenth.
    near = np.abs(boys.age.to_numpy()[:, None] - boys.age.to_numpy()) < 1
    odd = 0
    for label in ("hgt", "wgt", "hc"):
        peers = np.where(near, boys[label], np.nan)[boys[label].isna()]
        imputed = imputations.imputed(label).to_numpy()
        odd += (
            (1.1 * np.nanmax(peers, axis=1) < imputed.T) | (0.9 * np.nanmin(peers, axis=1) > imputed.T)
        ).sum()
    return {
        "outcome": str(outcome),
        "under-fives past stage 2, %": 100 * ((young.gen > 2) | (young.phb > 2)).mean(),
        "with a volume over 6 ml, %": 100 * (young.tv > 6).mean(),
        "odd sizes": f"{odd} of {5 * boys[['hgt', 'wgt', 'hc']].isna().sum().sum()}",
        "CPU s": seconds,
    }


def analyses(source, gappy):
    *x, y = gappy
    results = [source.mean(label) for label in gappy] + [source.quantile(y, 0.5), source.glm(y, x)]
    return pd.concat(
        [
            pd.DataFrame({k: np.asarray(getattr(r, k)) for k in ("estimate", "lower", "upper")})
            for r in results
        ]
    )


def check_table(name, replicates, seed):
    file, complete, gappy = TABLES[name]
    table = pd.read_csv(Path(os.environ.get("GAPSMOOTH_DATA", "../shared/data"), file), low_memory=False)[
        complete + gappy
    ].dropna()
    held, started = [], time.process_time()
    for replicate in range(seed, seed + replicates):
        rng = np.random.default_rng(replicate)
        full = table.sample(min(ROWS, len(table)), random_state=rng)
        data = full.assign(**{label: full[label].mask(rng.random(len(full)) < 0.25) for label in gappy})
        truth = analyses(gs.Design(full), gappy).estimate
        pooled = analyses(gs.multiple_impute(data, M, random_state=replicate, n_jobs=1), gappy)
        held += list((pooled.lower <= truth) & (truth <= pooled.upper))
    seconds = (time.process_time() - started) / replicates
    return {
        "table": name,
        "intervals": len(held),
        "hold the estimate, %": 100 * np.mean(held),
        "CPU s": seconds,
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--replicates", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = options.names or ["boys", *TABLES]
    if "boys" in names:
        boys = load_boys()
        print(
            markdown([check_boys(boys, outcome) for outcome in (None, "hgt", "wgt", "hc", "tv")]), flush=True
        )
    if tables := [name for name in names if name != "boys"]:
        print(markdown([check_table(name, options.replicates, options.seed) for name in tables]))


if __name__ == "__main__":
    main()
