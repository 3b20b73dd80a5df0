import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gapsmooth as gs

METHODS = ["compatible", "forest", "pmm"]


def impute(data, method, m=2, n_iter=2, **options):
    return gs.multiple_impute(data, m, n_iter, "y", method=method, **options)


def with_gaps(frame, labels, share=0.25, seed=1):
    rng = np.random.default_rng(seed)
    return frame.assign(**{label: frame[label].mask(rng.random(len(frame)) < share) for label in labels})


@pytest.fixture(scope="module")
def mixed():
    rng, n = np.random.default_rng(0), 300
    z = rng.normal(size=n)

    def noisy():
        return z + 0.4 * rng.normal(size=n)

    columns = {
        "y": noisy(),
        "dose": np.maximum(np.exp(noisy()) - 1, 0),
        "count": pd.array(np.round(10 + 3 * noisy()), "Int64"),
        "flag": pd.array(noisy() > 0, "boolean"),
        "grade": pd.cut(noisy(), [-9, -1, -0.5, 0, 0.5, 1, 9], labels=list("fedcba")),
        "town": np.array(["b", "$c$", "a"])[np.digitize(noisy(), [-0.5, 0.5])],
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(30 * noisy()), "D"),
        "arrow": pd.array(noisy(), "float64[pyarrow]"),
    }
    full = pd.DataFrame(columns).set_axis(rng.integers(50, size=n))
    return full, with_gaps(full, full.columns)


@pytest.mark.parametrize("method", METHODS)
def test_every_gap_gets_an_observed_value_and_nothing_else_changes(mixed, method):
    data = mixed[1]
    before = data.copy()
    for frame in impute(data, method):
        assert not frame.isna().any().any()
        assert_frame_equal(frame.mask(data.isna().to_numpy()), before)
        assert all(frame[label].isin(data[label].dropna()).all() for label in data)
    assert_frame_equal(data, before)


@pytest.mark.parametrize("method", METHODS)
def test_every_kind_of_column_is_predicted_from_the_others(mixed, method):
    full, data = mixed
    frame = impute(data, method, n_iter=4)[0]
    for label in full:
        gaps = data[label].isna().to_numpy()
        truth, guess = full[label][gaps], frame[label][gaps]
        if label == "town":
            assert (truth == guess).mean() > 0.5
        else:
            assert np.corrcoef(truth.rank(), guess.rank())[0, 1] > 0.4, label


@pytest.mark.parametrize("method", ["compatible", "forest"])
def test_both_branches_of_a_parabola_are_reached(method):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 600)
    data = with_gaps(pd.DataFrame({"x": x, "y": x**2 + 0.2 * rng.normal(size=600)}), ["x"])
    high = impute(data, method, n_iter=3)[0].x[data.x.isna() & (data.y > 2)]
    assert high.abs().min() > 1
    assert 0.3 < (high > 0).mean() < 0.7


@pytest.mark.parametrize("method", METHODS)
def test_pooled_intervals_for_a_mean_cover_when_gaps_depend_on_the_outcome(method):
    errors = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=200)
        y = x + rng.normal(size=200)
        data = pd.DataFrame({"x": np.where(rng.random(200) < 1 / (1 + np.exp(1 - y)), np.nan, x), "y": y})
        frames = impute(data, method, m=5, random_state=seed)
        pooled = gs.pool(gs.Estimate(d.x.mean(), d.x.var() / 200) for d in frames)
        errors.append((float(pooled) / pooled.se[0], data.x.mean() / data.x.sem()))
    imputed, complete_cases = np.transpose(errors)
    assert abs(imputed.mean()) < 0.7 and 0.6 < imputed.std() < 1.5
    assert complete_cases.mean() < -2


@pytest.mark.parametrize("method", METHODS)
def test_draws_depend_on_the_seed_and_not_on_threads_or_units(method):
    values = np.random.default_rng(0).normal(size=(5000, 4)).cumsum(axis=1)
    data = with_gaps(pd.DataFrame(values, columns=list("abcy")), "ab", 0.05)
    one = impute(data, method, n_jobs=1)
    assert_frame_equal(one[1], impute(data, method, n_jobs=2)[1])
    assert_frame_equal(one[1] * 1024, impute(data * 1024, method)[1])
    assert not one[0].equals(one[1]) and not one[0].equals(impute(data, method, random_state=1)[0])


@pytest.mark.parametrize("method", METHODS)
def test_exact_relations_duplicates_and_constants_are_imputed(method):
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    data = with_gaps(pd.DataFrame({"x": x, "y": 2 * x, "one": 1.0, "z": z, "twin": z}), ["x", "one", "twin"])
    frame = impute(data, method, n_iter=5)[0]
    assert (frame.one == 1).all() and np.median(np.abs(frame.x - x)[data.x.isna()]) < 0.1
    assert np.median(np.abs(frame.twin - z)[data.twin.isna()]) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_column_is_resampled(method):
    data = pd.DataFrame({"y": [1.0, 2, 3, 4, 5, 6, np.nan, np.nan]})
    assert impute(data, method)[0].y.isin(data.y.dropna()).all()


@pytest.mark.parametrize("method", METHODS)
def test_skipped_questions_are_neither_imputed_nor_donors(method):
    rng = np.random.default_rng(0)
    smokes = pd.array(rng.random(300) < 0.4, "boolean")
    daily = np.where(smokes, rng.integers(1, 30, 300), np.where(rng.random(300) < 0.5, 0, np.nan))
    data = with_gaps(pd.DataFrame({"smokes": smokes, "daily": daily, "y": rng.normal(size=300)}), ["daily"])
    data.loc[data.index[:60][data.daily[:60] != 0], "smokes"] = pd.NA
    for frame in impute(data, method, eligible={"daily": "smokes"}):
        assert (frame.daily[frame.smokes] >= 1).all()
        assert frame.daily[~frame.smokes].equals(data.daily[~frame.smokes])
        assert frame.smokes[data.daily > 0].all()


@pytest.mark.parametrize("method", ["compatible", "forest"])
def test_the_design_informs_the_imputer(method):
    rng = np.random.default_rng(0)
    psu, weight = np.arange(600) % 20, rng.uniform(1, 9, 600)
    full = pd.DataFrame({"psu": psu, "w": weight, "y": rng.normal(size=600)})
    full = full.assign(
        a=rng.normal(size=20)[psu] + 0.3 * rng.normal(size=600), b=weight + rng.normal(size=600)
    )
    data = with_gaps(full, "ab")
    frame = impute(gs.Design(data, weights="w", clusters="psu"), method, n_iter=4)[0]
    for label in "ab":
        assert frame[label][data[label].isna()].corr(full[label]) > 0.6


def test_rows_of_weight_zero_do_not_move_the_estimate():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = with_gaps(pd.DataFrame({"x": x, "y": x + rng.normal(size=400), "w": 1.0}), "y")
    padded = pd.concat([data, data.head(150).assign(w=0.0, y=data.y + 100)], ignore_index=True)
    plain, found = (gs.multiple_impute(gs.Design(own, "w"), m=10).mean("y") for own in (data, padded))
    assert abs(float(found) - float(plain)) < plain.se[0] / 2


def test_a_binary_outcome_guides_imputation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=800)
    data = with_gaps(pd.DataFrame({"x": x, "y": rng.random(800) < 1 / (1 + np.exp(2 - 2 * x**2))}), "xy")
    frame = impute(data, "compatible")[0]
    for label in "xy":
        spread = (frame.x**2)[data[label].isna()].groupby(frame.y).mean()
        assert spread.iloc[1] > 3 * spread.iloc[0]


def test_identifiers_are_left_out_and_named(mixed):
    data = mixed[1][["y", "dose"]].assign(name=[f"p{i}" for i in range(300)], id=range(300))
    imputations = gs.multiple_impute(data, 2, 1)
    assert set(imputations.left_out) == {"name", "id"} and "'name'" in repr(imputations)
    with pytest.warns(gs.GapsmoothWarning, match="Gaps remain in 'name'"):
        gs.multiple_impute(with_gaps(data, ["name"]), 2, 1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"dose": np.nan}, {}, "'dose' has 0 observed"),
        ({"dose": [1.0, 2, 3, 4] + [np.nan] * 296}, {}, "at least 5"),
        ({"dose": np.inf}, {}, "infinite"),
        ({}, {"m": 1}, "m is 1"),
        ({}, {"m": 10**6}, "limit"),
        ({}, {"n_iter": 0}, "n_iter"),
        ({}, {"method": "mean"}, "'forest'"),
        ({}, {"family": "poisson"}, "outcome="),
        ({}, {"outcome": "town", "family": "poisson"}, "unordered"),
        ({}, {"outcome": "y", "family": "gamma"}, "above 0"),
        ({}, {"outcome": "y", "family": "cox"}, "Survival"),
        ({}, {"outcome": "Y"}, "Did you mean 'y'"),
        ({}, {"eligible": {"y": "dose"}}, "true or false"),
        ({}, {"eligible": {"flag": "flag"}}, "its own filter"),
        ({}, {"outcome": "y", "interactions": ["dose"]}, "pairs"),
    ],
)
def test_bad_input_is_named(mixed, change, options, message):
    with pytest.raises(gs.DataError, match=message):
        gs.multiple_impute(mixed[1].assign(**change), **options)
