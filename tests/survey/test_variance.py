"""The linearised variance against resampling, which knows nothing of its formula."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gapsmooth as gs


def test_the_variance_is_that_of_a_bootstrap_which_imputes_afresh():
    """Whole PSUs respond or not, so that the design and the imputation both count."""
    rng = np.random.default_rng(0)
    size = 5
    psu = np.arange(600) // size
    x = rng.uniform(-2, 2, 600)
    y = 0.5 * x + rng.normal(size=600)[psu] + rng.normal(0, 0.5, 600)
    frame = pd.DataFrame({"x": x, "y": np.where(rng.random(600)[psu] < expit(0.5 * x), y, np.nan)})

    def estimate(rows):
        design = gs.Design(frame.iloc[rows].assign(psu=psu), clusters="psu")
        return gs.impute(design, "y", ["x"], learner=gs.Linear(), n_jobs=1).mean()

    members = np.arange(600).reshape(-1, size)
    resampled = [float(estimate(rng.choice(members, len(members)).ravel())) for _ in range(100)]
    ours = estimate(np.arange(600))
    # A standard deviation from 100 replicates is itself uncertain by 7%.
    assert ours.se[0] == pytest.approx(np.std(resampled, ddof=1), rel=0.17)
    assert ours.naive_se[0] < 0.7 * np.std(resampled, ddof=1)
