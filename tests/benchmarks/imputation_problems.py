"""Generated problems for the imputer. Each draws a full table and its gaps, and has an analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit, ndtr

import gapsmooth as gs


@dataclass(frozen=True)
class Problem:
    """`analyse` gives estimates and their variances. `options` go to `multiple_impute`."""

    draw: Callable
    analyse: Callable
    options: dict = field(default_factory=dict)
    clusters: str | None = None
    truth: list | None = None


def normal(rng, n, p, correlation=0.0):
    values = np.sqrt(1 - correlation) * rng.normal(size=(n, p)) + np.sqrt(correlation) * rng.normal(
        size=(n, 1)
    )
    return pd.DataFrame(values).add_prefix("x")


def kept(rng, values, log_odds):
    return values.where(rng.random(len(values)) < expit(log_odds))


def standard(values):
    return (values - values.mean()) / values.std()


def means(**columns):
    table = pd.DataFrame(columns).astype(float)
    return table.mean(), table.var() / len(table)


def regression(terms, family=None):
    def analyse(frame):
        x = pd.DataFrame({term: frame.eval(term) for term in terms}).astype(float).assign(one=1.0)
        model = sm.OLS(frame.y, x) if family is None else sm.GLM(frame.y, x, family)
        fit = model.fit()
        return fit.params, fit.bse**2

    return analyse


def friedman(rng, n):
    x = pd.DataFrame(rng.random((n, 6))).add_prefix("x")
    y = 10 * np.sin(np.pi * x.x0 * x.x1) + 20 * (x.x2 - 0.5) ** 2 + 10 * x.x3 + 5 * x.x4 + rng.normal(size=n)
    return x.assign(y=y), x.assign(y=kept(rng, y, 3 * x.x0 + 3 * x.x3 + 2 * x.x1 - 3.3))


def describe_y(frame):
    design, (estimates, variances) = gs.Design(frame), means(mean=frame.y)
    quantiles = design.quantile("y", [0.25, 0.5, 0.9])
    for name, estimate, se in zip(["q25", "median", "q90"], quantiles.estimate, quantiles.se, strict=True):
        estimates[name], variances[name] = estimate, se**2
    return estimates, variances


def mixed(rng, n):
    """An amount, a yes or no, a category and a number, all with gaps that depend on one complete column."""
    z = normal(rng, n, 5, 0.4)
    kind = np.column_stack([0 * z.x2, z.x2 + 0.5, 0.8 * z.x0 - z.x2]) + rng.gumbel(size=(n, 3))
    full = pd.DataFrame(
        {"w": z.x0, "y": np.exp(0.6 * z.x1), "b": 1.0 * (z.x3 > 0.4), "x": z.x4 + 0.5 * z.x2}
    ).assign(g=pd.Categorical(kind.argmax(axis=1)))
    slopes = {"y": -1.0, "b": 0.8, "g": -0.6, "x": 0.5}
    return full, full.assign(**{k: kept(rng, full[k], 1.1 + slope * z.x0) for k, slope in slopes.items()})


def describe_mixed(frame):
    cells = {f"b={b}, g={g}": (frame.b == b) & (frame.g == g) for b, g in [(0, 0), (1, 1), (1, 2)]}
    parts = [describe_y(frame), means(**cells)]
    for one, other in [("x", "y"), ("w", "x")]:
        a, b = standard(frame[one]), standard(frame[other])
        r, name = (a * b).mean(), f"cor({one}, {other})"
        parts.append(({name: r}, {name: (a * b - r * (a**2 + b**2) / 2).var() / len(a)}))
    return tuple(pd.concat(map(pd.Series, own)) for own in zip(*parts, strict=True))


def by_outcome(truth, outcome="normal", shape=None, gappy=("x0", "x1")):
    """x0 goes missing by the outcome, and x1 completely at random."""

    def draw(rng, n):
        x = normal(rng, n, 4, 0.4)
        x = x if shape is None else shape(x)
        eta = x.eval(truth)
        if outcome == "normal":
            y = eta + rng.normal(size=n)
        else:
            y = 1.0 * (rng.random(n) < expit(eta) if outcome == "binomial" else rng.poisson(np.exp(eta)))
        log_odds = {"x0": 0.9 - 1.2 * np.clip(standard(y), -2, 2), "x1": 1.4 + 0 * y}
        full = x.assign(y=y)
        return full, full.assign(**{label: kept(rng, x[label], log_odds[label]) for label in gappy})

    return draw


def skewed(x):
    return x.assign(x0=np.exp(0.7 * x.x0), x1=np.maximum(x.x1, 0))


def yes_no(x):
    return x.assign(x0=1.0 * (x.x0 > 0.3))


def survival(rng, n):
    x = normal(rng, n, 2)
    time, censoring = rng.exponential(np.exp(-x.x1 - x.x0 - 0.5 * x.x0**2)), rng.exponential(size=n)
    full = x.assign(y=np.minimum(time, censoring), event=1.0 * (time < censoring))
    return full, full.assign(x0=kept(rng, x.x0, 0.5 + standard(full.y)))


def cox(frame):
    x = frame[["x0", "x1"]].assign(square=frame.x0**2)
    fit = sm.PHReg(frame.y, x, frame.event).fit()
    return pd.Series(fit.params, x.columns), pd.Series(fit.bse**2, x.columns)


def schools(rng, n):
    school = np.arange(n) // 10
    count = school[-1] + 1
    full = pd.DataFrame({"school": school, "budget": rng.normal(size=count)[school], "x": rng.normal(size=n)})
    full["y"] = 0.5 * full.budget + full.x + rng.normal(0, 0.5, count)[school] + rng.normal(size=n)
    return full, full.assign(budget=full.budget.where(school % 3 > 0))


def by_school(frame):
    groups = frame.groupby("school").mean()
    parts = means(mean=groups.budget), regression(["budget", "x"])(groups)
    return tuple(pd.concat(own) for own in zip(*parts, strict=True))


def deng_lumley_table(rng, n=10_000):
    x, first, second = (normal(rng, n, p, r).to_numpy() for p, r in [(4, 0.6), (3, 0.7), (3, 0.7)])
    table = pd.DataFrame(np.hstack([x, first[:, :2], second[:, :2]]), columns=[f"x{k}" for k in range(1, 9)])
    table["b"], table["o"] = 1.0 * (first[:, 2] > 0), np.digitize(ndtr(second[:, 2]), [0.25, 0.75])
    truth = "x1 + x2 + x3 + x5 + x7 + b - o + x1**2 + x2*x3 - 3*x5*b - 2*x7*(o==1) + x7*(o==2)"
    return table.assign(y=table.eval(truth) + rng.normal(size=n), o=pd.Categorical(table.o))


def deng_lumley_gaps(rng, table):
    gappy = table.copy()
    for score, labels in {"x4": ["x1", "x2", "x3"], "x6": ["x5", "b"], "x8": ["x7", "o"]}.items():
        chance = np.array([0.6, 0.1, 0.6])[pd.qcut(table.y + table[score], 3, labels=False)]
        for label in labels:
            gappy[label] = table[label].mask(rng.random(len(table)) < chance)
    return gappy


def deng_lumley_analysis(frame):
    frame = frame.assign(o1=1.0 * (frame.o == 1), o2=1.0 * (frame.o == 2))
    terms = ["x1", "x2", "x3", "x5", "x7", "b", "o1", "o2", "x1**2", "x2*x3", "x5*b", "x7*o1", "x7*o2"]
    return regression(terms)(frame)


LINES, PRODUCT, SQUARE = ["x0", "x1", "x2"], ["x0", "x1", "x2", "x0*x1"], ["x0", "x1", "x2", "x0**2"]
LOGISTIC, POISSON = sm.families.Binomial(), sm.families.Poisson()
BASE = "x0 + 0.7*x1 + 0.5*x2"
PROBLEMS = {
    "mean and quantiles": Problem(friedman, describe_y),
    "mixed table": Problem(mixed, describe_mixed),
    "linear": Problem(by_outcome(BASE), regression(LINES)),
    "linear, skewed x": Problem(by_outcome(BASE, shape=skewed), regression(LINES)),
    "linear, yes/no x": Problem(by_outcome(BASE, shape=yes_no), regression(LINES)),
    "linear, product": Problem(by_outcome(f"{BASE} + 0.5*x0*x1"), regression(PRODUCT)),
    "linear, square": Problem(by_outcome(f"{BASE} + 0.5*x0**2"), regression(SQUARE)),
    "logistic": Problem(by_outcome(BASE, "binomial"), regression(LINES, LOGISTIC)),
    "logistic, product": Problem(
        by_outcome(f"{BASE} + 0.7*x0*x1", "binomial"), regression(PRODUCT, LOGISTIC)
    ),
    "logistic, square": Problem(
        by_outcome(f"{BASE} + 0.7*x0**2 - 0.7", "binomial"), regression(SQUARE, LOGISTIC)
    ),
    "cluster-level column": Problem(schools, by_school, clusters="school"),
    "count, named": Problem(
        by_outcome("0.6*x0 - 0.4*x1 + 0.3*x2", "poisson"),
        regression(LINES, POISSON),
        {"outcome": "y", "family": "poisson"},
    ),
    "survival, named": Problem(survival, cox, {"outcome": gs.Survival("y", "event")}, truth=[1, 1, 0.5]),
}
