"""Coverage and size after joint imputation, with gaps in outcomes, covariates and domains together.

python -m tests.estimands.coverage generated|eusilc|one-item [replicates] [m] [first seed] [--joint]

An interrupted run reports the samples that it has done.
With --joint the source is `multiple_impute` on the same columns, which skips the items' own fits.
Each line is also scored on the same sample with nothing missing. eusilc needs the folder GAPSMOOTH_DATA.
"""

import os
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pandas as pd
from scipy.special import expit

import gapsmooth as gs
from tests.benchmarks.timing import markdown

KINDS = ("imputed", "full")


class Generated:
    """40 PSUs of 25 people from 10 strata. `colour` and `noise` have nothing to do with anything else."""

    items = ("income", "bmi", "ill", "education", "colour", "noise")
    rules = MappingProxyType({})
    STRATA, PSUS, SIZE, DRAWN = 10, 400, 25, 4

    def __init__(self):
        rng, count = np.random.default_rng(0), self.STRATA * self.PSUS
        psu = np.repeat(np.arange(count), self.SIZE)
        n, stratum = len(psu), psu // self.PSUS

        def clustered():
            return 0.3 * rng.normal(size=count)[psu] + 0.95 * rng.normal(size=n)

        age, score, urban = rng.uniform(20, 80, n), clustered(), rng.random(n) < 0.4
        education = np.digitize(0.6 * score - (age - 50) / 40 + 0.8 * clustered(), [-0.5, 0.6])
        log_income = 0.2 * education + 0.15 * score + 0.03 * stratum - ((age - 50) / 60) ** 2
        log_income += 0.4 * clustered()
        bmi = 26 + (age - 50) / 12 - 0.7 * education - 1.5 * log_income + rng.gamma(6, 1.4, n) - 8.4
        ill = rng.random(n) < expit(-1.2 + 0.15 * (bmi - 26) + (age - 50) / 30 - 0.3 * education)
        self.population = pd.DataFrame(
            {
                "stratum": stratum, "psu": psu, "w": 50.0 + 10 * stratum,
                "age": age, "score": score, "urban": urban, "older": age > 50,
                "education": pd.Categorical.from_codes(education, ["low", "middle", "high"]),
                "income": 20_000 * np.exp(log_income), "bmi": bmi, "ill": np.where(ill, "yes", "no"),
                "colour": rng.choice(["blue", "green", "red"], n), "noise": rng.normal(size=n),
            }
        )  # fmt: skip
        self.whole = gs.Design(self.population, "w")

    def sample(self, rng):
        psus = rng.integers(self.PSUS, size=(self.STRATA, self.DRAWN)) + self.PSUS * np.c_[: self.STRATA]
        rows = (psus.reshape(-1, 1) * self.SIZE + np.arange(self.SIZE)).ravel()
        full = self.population.take(rows).reset_index(drop=True).assign(psu=np.arange(len(rows)) // self.SIZE)
        push = {"age": (full.age - 50) / 25, "score": 0.7 * full.score, "urban": full.urban - 0.4}
        together = rng.random(len(full)) < expit(-2.3 + push["score"])
        gaps = {
            "income": (-1.6, "score"), "bmi": (-1.8, "age"), "ill": (-1.8, "urban"),
            "education": (-1.8, "age"), "colour": (-2, "urban"), "noise": (-2, "score"),
        }  # fmt: skip
        gappy = full.copy()
        for label, (base, cause) in gaps.items():
            lost = rng.random(len(full)) < expit(base + push[cause])
            gappy[label] = full[label].mask(lost | (together & (label in ("income", "bmi"))))
        return [gs.Design(frame, "w", "stratum", "psu") for frame in (full, gappy)]

    def estimates(self, s):
        means = s.mean("income", by="education")
        return {
            "mean by an imputed domain": means,
            "standardised mean": s.mean("bmi", by="education", standardize={"older": {False: 3, True: 2}}),
            "table cell": s.table("ill", "education"),
            "correlation": s.correlation("bmi", "income"),
            "Gini": s.gini("income"),
            "Gini by domain": s.gini("income", by="education"),
            "poverty rate": s.poverty_rate("income"),
            "poverty rate by domain": s.poverty_rate("income", by="education"),
            "linear coefficient": s.glm("bmi ~ np.log(income) + education + age"),
            "logistic coefficient": s.glm("ill ~ bmi + education + age", family="binomial"),
            "quotient of estimates": means / s.mean("income"),
        }

    def tests(self, s):
        return {
            "Rao-Scott test": s.table("colour", "education").test(),
            "Wald test, logistic": s.glm("ill ~ bmi + colour + noise", family="binomial").wald_test(
                ["colour", "noise"]
            ),
            "Wald test, linear": s.glm("bmi ~ education + colour").wald_test("colour"),
        }


class Eusilc:
    """The adults of 500 households. Income is lost by household. `colour` is drawn afresh in each sample."""

    items = ("income", "wages", "work", "colour")
    rules = MappingProxyType({"within": {"income": "db030"}})

    def __init__(self):
        frame = pd.read_csv(Path(os.environ.get("GAPSMOOTH_DATA", "../shared/data"), "eusilc.csv"))
        frame = gs.declare_codes(frame[frame.age >= 16].reset_index(drop=True), real="all")
        work = frame.pl030.map({1: "full time", 2: "part time", 5: "retired"}).fillna("other")
        self.population = frame[["db030", "rb050", "hsize", "age"]].assign(
            sex=frame.rb090, income=frame.eqIncome, wages=frame.py010n, work=work, older=frame.age > 50
        )
        self.members = list(self.population.groupby("db030").indices.values())
        self.whole = gs.Design(self.population, "rb050")

    def sample(self, rng):
        drawn = [self.members[k] for k in rng.integers(len(self.members), size=500)]
        household = np.repeat(np.arange(500), list(map(len, drawn)))
        full = self.population.take(np.concatenate(drawn)).reset_index(drop=True).assign(db030=household)
        full["colour"] = rng.choice(["blue", "green", "red"], len(full))
        young, n = (45 - full.age) / 30, len(full)
        gaps = {
            "income": rng.random(500)[household] < expit(-2.2 + 0.3 * full.hsize),
            "wages": rng.random(n) < expit(-1.6 + young),
            "work": rng.random(n) < expit(-2 - 0.5 * young + 0.5 * (full.sex == "male")),
            "colour": rng.random(n) < 0.15,
        }
        gappy = full.assign(**{label: full[label].mask(lost) for label, lost in gaps.items()})
        return [gs.Design(frame, "rb050", clusters="db030") for frame in (full, gappy)]

    def estimates(self, s):
        return {
            "mean by an imputed domain": s.mean("income", by="work"),
            "standardised mean": s.mean(
                "income", by="sex", where=lambda f: f.wages > 0, standardize={"older": {False: 3, True: 2}}
            ),
            "table cell": s.table("work", "sex", where=lambda f: f.income < 20_000),
            "correlation": s.correlation("wages", "income"),
            "Gini": s.gini("income"),
            "Gini by domain": s.gini("income", by="work"),
            "poverty rate": s.poverty_rate("income"),
            "poverty rate by domain": s.poverty_rate("income", by="work"),
            "linear coefficient": s.glm("income ~ work + age + sex"),
            "logistic coefficient": s.glm("I(income < 15000) ~ work + hsize", family="binomial"),
            "quotient of estimates": s.total("wages") / s.total("income"),
        }

    def tests(self, s):
        return {
            "Rao-Scott test": s.table("colour", "work").test(),
            "Wald test, logistic": s.glm("I(income < 15000) ~ work + colour", family="binomial").wald_test(
                "colour"
            ),
            "Wald test, linear": s.glm("wages ~ work + colour").wald_test("colour"),
        }


class OneItem(Eusilc):
    """The same households with gaps in income alone, whose estimates are then doubly robust."""

    items = ("income",)

    def sample(self, rng):
        full, gappy = super().sample(rng)
        return full, gappy.with_frame(full.frame.assign(income=gappy.frame.income))

    def estimates(self, s):
        return {
            "standardised mean": s.mean("income", by="sex", standardize={"older": {False: 3, True: 2}}),
            "Gini": s.gini("income"),
            "Gini by domain": s.gini("income", by="sex"),
            "poverty rate": s.poverty_rate("income"),
            "poverty rate by domain": s.poverty_rate("income", by="sex"),
            "quotient of estimates": s.total("wages") / s.total("income"),
        }

    def tests(self, s):
        return {}


def imputed(problem, design, joint, **options):
    options |= problem.rules
    return (
        gs.multiple_impute(design, **options) if joint else gs.impute(design, list(problem.items), **options)
    )


def main(name, replicates=400, m=20, first=0, joint=False):
    problem = {"generated": Generated, "eusilc": Eusilc, "one-item": OneItem}[name]()
    truths = {name: found.estimate for name, found in problem.estimates(problem.whole).items()}
    scores, rejected = defaultdict(list), defaultdict(list)
    for seed in range(first, first + replicates):
        full, gappy = problem.sample(np.random.default_rng([1, seed]))
        try:
            with warnings.catch_warnings(action="ignore", category=gs.GapsmoothWarning):
                sources = [imputed(problem, gappy, joint, m=m, random_state=seed, n_jobs=1), full]
                results = [(problem.estimates(source), problem.tests(source)) for source in sources]
        except (gs.DataError, np.linalg.LinAlgError) as error:
            print(f"Seed {seed} gave no result, and is left out: {error}", flush=True)
            continue
        except KeyboardInterrupt:
            break
        for kind, (estimates, tests) in zip(KINDS, results, strict=True):
            for name, found in estimates.items():
                covers = (found.lower <= truths[name]) & (truths[name] <= found.upper)
                scores[name, kind].append([covers, found.estimate, found.se])
            for name, test in tests.items():
                rejected[name, kind].append(test.p_value < 0.05)
    print(f"{len(scores['Gini', 'full'])} samples")
    table = []
    for name in truths:
        (covers, estimates, se), (full_covers, full_estimates, _) = (
            np.moveaxis(scores[name, kind], 1, 0) for kind in KINDS
        )
        # Against the same samples with nothing missing, which takes out most of the noise.
        bias = (estimates - full_estimates).mean(axis=0) / np.nanmean(se, axis=0)
        table.append(
            {
                "estimand": name,
                "rows": len(bias),
                "covered %": 100 * covers.mean(),
                "worst row %": 100 * covers.mean(axis=0).min(),
                "nothing missing %": 100 * full_covers.mean(),
                "largest bias / se": round(np.abs(bias).max(), 2),
            }
        )
    sizes = [
        {
            "test of a true null": name,
            "rejects %": 100 * np.mean(rejected[name, "imputed"]),
            "nothing missing %": 100 * np.mean(rejected[name, "full"]),
        }
        for name, kind in rejected
        if kind == "full"
    ]
    print(*(markdown(rows) for rows in (table, sizes) if rows), sep="\n\n")


if __name__ == "__main__":
    name, *numbers = (argument for argument in sys.argv[1:] if argument != "--joint")
    main(name, *map(int, numbers), joint="--joint" in sys.argv)
