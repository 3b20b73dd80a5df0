"""A release of 20 NHANES items, timed and then judged from its files: python -m tests.benchmarks.release

The data's folder is GAPSMOOTH_DATA, or ../shared/data. Give a folder to keep the release in.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.timing import markdown

PLAN = Path(__file__).with_suffix(".toml")


def run(folder):
    shutil.copy(PLAN, folder)
    shutil.copy(Path(os.environ.get("GAPSMOOTH_DATA", "../shared/data"), "nhanes_2009_2012.csv"), folder)
    command = [sys.executable, "-m", "gapsmooth", "release", folder / PLAN.name, "--out", folder / "release"]
    started = time.perf_counter()
    subprocess.run([*command, "--replace", "--jobs", "2"], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "seconds": time.perf_counter() - started,
        "CPU seconds": used.ru_utime + used.ru_stime,
        "MB": megabytes,
    }


def broken_rules(long):
    """The plan's rules, written out again."""
    adults = long[(long[".imp"] > 0) & (long.Age >= 20)]
    off = (adults.BMI - adults.Weight / adults.Height**2 * 1e4).abs()
    broken = [
        adults.DiabetesAge.notna() != (adults.Diabetes == "Yes"),
        adults.SmokeAge.notna() != (adults.Smoke100 == "Yes"),
        adults.DiabetesAge_imputed & ~adults.DiabetesAge.between(1, adults.Age),
        adults.SmokeAge_imputed & ~adults.SmokeAge.between(1, adults.Age),
        (adults.DirectChol_imputed | adults.TotChol_imputed) & ~adults.DirectChol.between(0, adults.TotChol),
        ~adults.Poverty.between(0, 5),
        ~adults.DaysPhysHlthBad.between(0, 30),
        ~adults.DaysMentHlthBad.between(0, 30),
        adults.BMI_imputed & ~(off < 0.0051),
        adults.obese != (adults.BMI >= 30),
    ]
    return int(sum(rows.sum() for rows in broken))


def correlations(long, plan):
    """For items that are mostly missing together: where both are observed, and where both are imputed."""
    adults = long[(long.Age >= 20) & (long.weight > 0)].copy()
    for label, levels in plan["data"]["ordered"].items():
        adults[label] = adults[label].map({level: place for place, level in enumerate(levels)})
    adults["HHIncome"] = adults.HHIncome.str.extract(r"(\d+)")[0].astype(float)
    first = adults[adults[".imp"] == 1]
    numeric = [label for label in plan["impute"]["items"] if adults[label].dtype.kind in "if"]
    for a, b in combinations(numeric, 2):
        gaps = first[[f"{a}_imputed", f"{b}_imputed"]]
        if (together := gaps.all(axis=1).sum()) > gaps.sum().max() / 2:
            observed, imputed = adults[adults[".imp"] == 0], adults[adults[list(gaps)].all(axis=1)]
            yield {
                "items": f"{a}, {b}",
                "rows": together,
                "observed": observed[a].corr(observed[b]),
                "imputed": imputed[a].corr(imputed[b]),
                "completed file": first[a].corr(first[b]),
            }


def judge(release):
    long, plan = pd.read_csv(release / "imputations.csv", low_memory=False), tomllib.loads(PLAN.read_text())
    flags = [name for name in long if name.endswith("_imputed")]
    long[flags] = long[flags].eq(True)
    margins = pd.read_csv(release / "items.csv").dropna(subset="apart")
    print(f"\nRules broken: {broken_rules(long)}")
    print(f"Margins of the two routes: {len(margins)}, at most {np.abs(margins.apart).max():.2f} SE apart\n")
    print(markdown(list(correlations(long, plan))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        print(markdown([run(folder)]))
        judge(folder / "release")
