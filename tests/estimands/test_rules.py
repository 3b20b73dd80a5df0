"""The rules of a table, declared to `impute`."""

import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs

RNG, N = np.random.default_rng(0), 450
FULL = pd.DataFrame({"home": np.arange(N) // 3, "age": RNG.integers(20, 80, N).astype(float)})
FULL["rent"] = RNG.gamma(5, 100, N // 3).round()[FULL.home]
FULL["food"], FULL["fuel"] = RNG.gamma(4, FULL.age).round(), RNG.gamma(2, 40, N).round()
FULL["spent"] = FULL.food + FULL.fuel
FULL["ill"] = pd.array(RNG.random(N) < FULL.age / 100, "boolean")
FULL["onset"] = (FULL.age * RNG.uniform(0.5, 1, N)).round().where(FULL.ill)
FRAME = FULL.assign(
    rent=FULL.rent.mask((RNG.random(N // 3) < 0.2)[FULL.home]),
    **{label: FULL[label].mask(RNG.random(N) < 0.15) for label in ("food", "fuel", "spent", "ill", "onset")},
)
FRAME["onset"] = FRAME.onset.mask(FRAME.ill.isna())


def quick(frame, items, **options):
    return gs.impute(frame, items, learner=gs.Linear(), m=3, n_jobs=1, **options)


def test_the_completed_file_and_every_imputation_keep_the_rules():
    fits = quick(
        FRAME,
        ["rent", "spent", "onset", "share"],
        bounds={"onset": (0, "age")},
        sums={"spent": ["food", "fuel"]},
        derived={"share": lambda frame: frame.food / frame.spent},
        within={"rent": "home"},
        eligible={"onset": lambda frame: frame.ill == 1},
    )
    for frame in [fits.completed(), fits.completed(draws=False), *fits.imputations]:
        assert frame.drop(columns="onset").notna().all(axis=None)
        assert frame.onset.notna().equals(frame.ill.astype(bool)) and not (frame.onset > frame.age).any()
        assert np.allclose(frame.spent, frame.food + frame.fuel) and np.allclose(
            frame.share, frame.food / frame.spent
        )
        assert (frame.groupby("home").rent.nunique() == 1).all()
    completed = fits.completed()
    assert completed.onset_imputed.equals(completed.onset.notna() & FRAME.onset.isna())
    for label, truth in (("onset", FULL.onset), ("share", FULL.food / FULL.spent), ("spent", FULL.spent)):
        mean = fits[label].mean()
        assert mean.lower < truth.mean() < mean.upper and label in repr(fits[label])
    assert fits["spent"].mean().naive_se is not None


def test_one_item_keeps_a_bound_that_is_a_column():
    frame = FRAME.assign(ill=FULL.ill)
    completed = quick(frame, "onset", bounds=(0, "age"), eligible="ill").completed()
    assert completed.onset[FULL.ill].notna().all() and not (completed.onset > completed.age).any()


def test_values_under_a_detection_limit_are_not_taken_as_missing_at_random():
    lead = RNG.lognormal(0, 1, N).round(3)
    as_text = pd.DataFrame({"age": FULL.age, "lead": pd.Series(lead, dtype=object).mask(lead < 0.5, "<0.5")})
    as_gaps = as_text.assign(lead=np.where(lead < 0.5, np.nan, lead))
    for fit in (quick(as_text, "lead"), quick(as_gaps, "lead", bounds=(0, 0.5))):
        assert float(fit.mean()) == pytest.approx(lead.mean(), abs=0.04)
        assert fit.completed().lead[lead < 0.5].between(0, 0.5).all()
