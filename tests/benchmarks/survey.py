"""`gs.impute` on real surveys: `python -m tests.benchmarks.survey [time] [memory] [files] [shared-gaps]`.

It reads nhanes_2009_2012.csv and eusilc.csv from the folder in GAPSMOOTH_DATA.
"""

import os
import sys
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import gapsmooth as gs

CODES = {"PhysActiveDays": [99], "TVHrsDayChild": [77, 99], "CompHrsDayChild": [77]}
HOUSEHOLD = ["Age", "Race1", "HomeOwn", "HomeRooms"]


def table(name):
    return pd.read_csv(Path(os.environ.get("GAPSMOOTH_DATA", "../shared/data")) / name, low_memory=False)


def nhanes():
    frame = gs.declare_codes(table("nhanes_2009_2012.csv"), missing=CODES)
    return gs.Design(frame, "WTINT2YR", strata="SDMVSTRA", clusters="SDMVPSU")


def timing():
    design = nhanes()
    # Loads the compiled loops and the libraries.
    gs.impute(design.frame[:1500], "HHIncome", ["Age", "Race1", "Poverty"], n_jobs=1)
    for item in ("Poverty", "HHIncome"):
        started = time.process_time()
        gs.impute(design, item, n_jobs=1).mean()
        print(f"{item}: {time.process_time() - started:.1f} CPU-s")


def memory():
    rng = np.random.default_rng(0)
    full = pd.DataFrame(rng.normal(size=(5000, 22)) + 0.5 * rng.normal(size=(5000, 1))).add_prefix("x")
    for count in (1, 4, 17):
        items = list(full)[:count]
        frame = full.assign(**{item: full[item].mask(rng.random(5000) < 0.05) for item in items})
        tracemalloc.start()
        fits = gs.impute(frame, items, list(full)[17:], n_jobs=1)
        held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        print(f"{len(fits)} items: {held:.0f} MB held, {peak:.0f} MB at the peak")


def largest_gaps(fit, item, domains, points):
    """Between the drawn file and the fit, in the fit's standard errors."""
    drawn = fit.design.with_frame(fit.completed(draws=True)).variable(item)
    for name, arguments in (("total", ()), ("cdf", (points,)), ("quantile", ([0.25, 0.5, 0.75],))):
        pairs = [
            [getattr(source, name)(*arguments, by=by) for source in (fit, drawn)] for by in (None, *domains)
        ]
        gaps = np.concatenate([np.abs(a.estimate - b.estimate) / np.fmax(a.se, 1e-12) for a, b in pairs])
        print(f"{item} {name}: largest of {len(gaps)} is {gaps.max():.2f}; {np.sum(gaps > 0.25)} exceed 0.25")


def files():
    domains = ["Race1", "Gender"]
    largest_gaps(gs.impute(nhanes(), "Poverty", domains=domains), "Poverty", domains, [0.5, 1, 1.3, 2, 3.5])
    people, items, domains = (
        table("eusilc.csv").dropna(subset="py010n"),
        ["py010n", "py050n"],
        ["db040", "rb090"],
    )
    lost = np.random.default_rng(0).random(len(people)) < expit(-1 + (40 - people.age) / 25)
    gappy = people.assign(**{item: people[item].mask(lost) for item in items})
    design = gs.Design(gappy, "rb050", strata="db040", clusters="db030")
    fits = gs.impute(design, items, ["age", "pl030", *domains], domains=domains, m=5)
    for item in items:
        largest_gaps(fits[item], item, domains, [0, 5000, 10000, 20000, 30000])
    alone = pd.DataFrame({item: fits[item].completed()[item] for item in items})
    for name, frame in (("true", people), ("together", fits.completed(draws=False)), ("one by one", alone)):
        print(f"Both incomes among the imputed, {name}: {(frame[items][lost] != 0).all(axis=1).mean():.1%}")


def shared_gaps(replicates=40, n=1500):
    """The error of a mean, from that of the same rows with nothing deleted, with and without HHIncome."""
    complete = nhanes().frame[["Poverty", "HHIncome", *HOUSEHOLD]].dropna()
    for together, alone, kept in ((0.2, 0.025, 0), (0.2, 0.1, 0), (0.16, 0.025, 0.04)):
        errors = []
        for seed in range(replicates):
            rng = np.random.default_rng(seed)
            full, chance = complete.sample(n, random_state=rng), rng.random(n)
            frame = full.assign(
                Poverty=full.Poverty.mask((chance < together) | (chance > 1 - kept)),
                HHIncome=full.HHIncome.mask(chance < together + alone),
            )
            means = [
                gs.impute(frame, "Poverty", x, n_jobs=1).mean() for x in (HOUSEHOLD, [*HOUSEHOLD, "HHIncome"])
            ]
            errors.append([float(mean) - full.Poverty.mean() for mean in means])
        without, added = np.sqrt(np.mean(np.square(errors), axis=0))
        print(
            f"Both lost in {together:.0%}, HHIncome alone in {alone:.1%}, Poverty alone in {kept:.0%}: ",
            end="",
        )
        print(f"{without:.4f} without it, {added:.4f} with it", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gs.GapsmoothWarning)
    parts = {"time": timing, "memory": memory, "files": files, "shared-gaps": shared_gaps}
    for name in sys.argv[1:] or parts:
        parts[name]()
