"""A small survey of households, and a plan for it with one rule of each kind."""

import numpy as np
import pandas as pd

BANDS = ["under 500", "500-1999", "2000-9999", "10000+"]
PLAN = """
title = "=Living conditions <b>2024</b>"

[data]
file = "people.csv"

[design]
weights = "w"
clusters = "household"

[impute]
items = ["income", "rent", "smoker", "onset"]
predictors = ["age", "register"]
m = 3

[derived]
left = { sum = { income = 1, rent = -1 } }

[rules]
eligible = { onset = "smoker = yes" }
bounds = { onset = [10, "age"] }
within = { rent = "household" }

[output]
withhold = "register"

[[tables]]
name = "by_size"
mean = "income"
by = "town"

[[tables]]
name = "by_smoking"
mean = "income"
by = "smoker"

[[tables]]
name = "onset"
mean = "onset"
"""


def households(n=300):
    rng, household = np.random.default_rng(0), np.arange(n) // 2
    age, register = rng.integers(18, 80, n), rng.gamma(9, 200, n).round()
    smokes = rng.random(n) < 0.5
    frame = pd.DataFrame(
        {
            "household": household,
            "w": rng.uniform(50, 90, n).round(1)[household],
            "town": rng.choice(BANDS, n, p=[0.32, 0.32, 0.31, 0.05])[household],
            "age": age,
            "register": register,
            "income": (register * rng.lognormal(0, 0.2, n)).round(),
            "rent": rng.gamma(9, 60, n).round()[household],
            "smoker": np.where(smokes, "yes", "no"),
            "onset": np.where(smokes, rng.integers(10, age + 1), np.nan),
            "pet": np.where(np.arange(n) < 40, np.nan, rng.integers(0, 2, n)),
        }
    )
    for label in ("income", "rent", "smoker", "onset"):
        frame[label] = frame[label].mask(rng.random(n) < 0.15)
    return frame.assign(onset=frame.onset.mask(frame.smoker.isna()))


def place(folder, plan=PLAN):
    households().to_csv(folder / "people.csv", index=False)
    (folder / "plan.toml").write_text(plan, encoding="utf-8")
    return folder / "plan.toml"
