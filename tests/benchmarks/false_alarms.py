"""How often clean columns are stopped or left out, and how often planted missing codes are found.

python -m tests.benchmarks.false_alarms [COLUMNS_PER_KIND] [SEED]
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit

from gapsmooth.data.code_signs import suspected_codes
from gapsmooth.data.roles import assign_roles

SIZES = [30, 100, 500, 2000]


def ordered(rng, z, levels):
    return np.digitize(z, np.sort(rng.normal(size=levels - 1))) + rng.integers(2)


def counts(rng, z):
    return rng.poisson(np.exp(rng.uniform(-1.5, 4) + rng.uniform(0, 1.3) * z))


KINDS = {
    "counts": counts,
    "zero-inflated counts": lambda rng, z: counts(rng, z) * (rng.random(len(z)) < rng.uniform(0.05, 0.8)),
    "zero-inflated amounts": lambda rng, z: np.round(np.exp(z + rng.uniform(0, 9)) * (z > rng.normal())),
    "ordered": lambda rng, z: ordered(rng, z, rng.integers(2, 9)),
    "heavy-tailed": lambda rng, z: np.round(
        z + rng.standard_t(rng.uniform(1, 4), len(z)) * rng.uniform(1, 30)
    ),
    "Pareto": lambda rng, z: np.round(rng.pareto(rng.uniform(0.8, 3), len(z)) * 10 ** rng.uniform(0, 3)),
    "skewed": lambda rng, z: np.round(np.exp(rng.uniform(0.3, 2) * z + rng.uniform(0, 8)), rng.integers(3)),
    "rounded normal": lambda rng, z: np.round(z * rng.uniform(1, 20) + rng.uniform(0, 80)),
    "continuous": lambda rng, z: z * 10 ** rng.uniform(-2, 4),
}
PLANTED = {
    "9 on a scale of five": (lambda rng, z: np.digitize(z, [-1.3, -0.5, 0.3, 1.1]) + 1, [9]),
    "97-99 on a scale of ten": (lambda rng, z: np.clip(np.round(5 + 2.5 * z), 0, 10), [97, 98, 99]),
    "9999 beside values near 50": (lambda rng, z: 50 + 14 * z, [9999]),
    "9999 among incomes": (lambda rng, z: np.round(np.exp(10 + z)), [9999]),
    "-9 and -8 under counts": (lambda rng, z: rng.poisson(3, len(z)), [-9, -8]),
}


def table(rng):
    """Related columns of random kinds, some with gaps that depend on what they have in common."""
    common = rng.normal(size=rng.choice(SIZES))
    loading, columns = rng.choice([0, 0.7, 0.99]), {}
    for number in range(10):
        z = loading * common + np.sqrt(1 - loading**2) * rng.normal(size=len(common))
        values = KINDS[rng.choice(list(KINDS))](rng, z)
        gaps = rng.random(len(z)) < expit(common + rng.uniform(-3, 0)) * (number < 4)
        columns[f"x{number}"] = np.where(gaps, np.nan, values)
    return pd.DataFrame(columns)


def main(repeats=5000, seed=0):
    rng = np.random.default_rng(seed)
    for name, draw in KINDS.items():
        found = [suspected_codes(draw(rng, rng.normal(size=rng.choice(SIZES))) * 1.0) for _ in range(repeats)]
        print(f"{name}: {sum(map(bool, found))} false stops in {repeats:,} columns", *filter(None, found))
    for name, (draw, codes) in PLANTED.items():
        caught = Counter()
        for count in [1, 3, 10, 50] * 100:
            values = np.append(draw(rng, rng.normal(size=500)), rng.choice(codes, count))
            caught[count] += bool(suspected_codes(values * 1.0))
        print(f"{name}: % found, by coded rows beside 500 answers: {dict(caught)}")
    roles = [assign_roles(frame, frame.columns) for frame in (table(rng) for _ in range(repeats // 5))]
    dropped, barred = (sum(bool(getattr(one, part)) for one in roles) for part in ("unused", "barred"))
    print(f"Of {len(roles):,} clean tables, {dropped} lose a column, and {barred} bar one from some gaps.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
