"""One table with an outcome of every kind."""

import numpy as np
import pandas as pd
from scipy.special import expit

import gapsmooth as gs

OUTCOMES = {
    "gaussian": {"y": "level"},
    "binomial": {"y": "yes"},
    "poisson": {"y": "count", "exposure": "years"},
    "negative_binomial": {"y": "visits", "family": "negative_binomial"},
    "gamma": {"y": "amount", "family": "gamma"},
    "tweedie": {"y": "claims", "family": "tweedie"},
    "cox": {"y": gs.Survival("time", "died")},
}
X = ["x", "z", "g"]


def predictor(frame):
    return 0.7 * frame.x - 0.4 * frame.z + 0.5 * (frame.g == "b") - 0.3


def table(seed=0, n=400):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": rng.normal(size=n), "z": rng.uniform(-2, 2, n), "g": rng.choice(["a", "b"], n)}
    )
    eta, years = predictor(frame), rng.uniform(0.5, 3, n)
    event, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
    return frame.assign(
        level=eta + rng.normal(size=n),
        yes=rng.random(n) < expit(eta),
        years=years,
        count=rng.poisson(years * np.exp(eta)),
        visits=rng.poisson(np.exp(eta) * rng.gamma(2, 1 / 2, n)),
        amount=np.exp(eta) * rng.gamma(3, 1 / 3, n),
        claims=rng.gamma(2 * rng.poisson(np.exp(eta)), 1 / 2),
        time=np.minimum(event, censoring),
        died=event < censoring,
        w=rng.uniform(1, 3, n),
        psu=np.arange(n) % 40,
    )


def with_gaps(frame):
    return frame.assign(x=frame.x.mask(frame.index % 4 == 0))
