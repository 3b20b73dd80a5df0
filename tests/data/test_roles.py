import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gapsmooth as gs
from gapsmooth.data.roles import assign_roles

N = 600
RNG = np.random.default_rng(5)
Z = RNG.normal(size=N)
FULL = pd.Series(50 + 10 * Z + RNG.normal(0, 10, N))
GAP = RNG.random(N) < expit(1.2 * Z - 0.7)
FRAME = pd.DataFrame(
    {"z": Z, "size": RNG.integers(1, 7, N), "other": RNG.gamma(4, 10, N), "y": FULL.mask(GAP)}
)
Y = FRAME.y
BANDS = [-99, 35, 45, 55, 65, 200]


def roles_of(frame, **options):
    return assign_roles(frame, frame.columns, **options)


def feeds_y(column, frame=FRAME, **options):
    roles = roles_of(frame.assign(new=column), **options)
    assert set(frame.columns) <= set(roles.used) - set(roles.barred.get("y", ()))
    return "new" in roles.used and "new" not in roles.barred.get("y", ())


MADE = {
    "flag": Y > 60,
    "rare flag": Y.nlargest(6).min() < Y,
    "flag of the middle": Y.between(40, 60),
    "bands with a default": np.select([Y < 40, Y < 60], ["a", "b"], "c"),
    "bands as text": pd.cut(Y, BANDS).astype(str).fillna("nan"),
    "bands with reasons": pd.cut(Y, BANDS).astype(object).mask(GAP, RNG.choice(["refused", "unsure"], N)),
    "bands": pd.cut(Y, BANDS),
    "bands that miss both ends": pd.cut(Y, [30, 50, 70]),
    "logarithm": np.log(Y.clip(1)),
    "square about the mean": (Y - 50) ** 2,
    "rank": Y.rank(),
    "zero at gaps": Y.fillna(0),
    "median at gaps": Y.fillna(Y.median()),
    "rounded, zero at gaps": Y.fillna(0).round(-1),
    "group means at gaps": Y.fillna(Y.groupby(FRAME["size"]).transform("mean")),
    "carried forward": Y.ffill().bfill(),
    "interpolated": Y.interpolate(),
    "group medians at gaps": Y.fillna(Y.groupby(FRAME["size"]).transform("median")).round(),
    "above the group's mean": Y.gt(Y.groupby(FRAME["size"]).transform("mean")),
    "either of two flags": Y.gt(50) | FRAME.other.gt(45),
    "response flag": Y.isna(),
    "status": np.where(GAP, RNG.integers(3, 5, N), RNG.integers(1, 3, N)),
    "ratio, zero at gaps": (Y / FRAME["size"]).fillna(0),
    "flag on a ratio": Y / FRAME["size"] > 15,
    "flag on a difference": FRAME.other < Y,
    "flag on two columns": (Y > 50) & (FRAME["size"] > 2),
    "row sum": FRAME[["y", "other"]].sum(axis=1),
    "rounded row mean": FRAME[["y", "other", "size"]].mean(axis=1).round(1),
    "difference": FRAME.other - Y.fillna(0),
}
REAL = {
    "bracket": pd.cut(FULL, BANDS),
    "bracket that some refused": pd.cut(FULL, BANDS).mask(GAP & (RNG.random(N) < 0.5)),
    "double": 2 * FULL,
    "total": FULL + FRAME.other,
    "group that holds every gap": GAP | (FULL + RNG.normal(0, 5, N) > 50),
    "year in which nobody was asked": np.where(GAP, 2021, RNG.integers(2018, 2021, N)),
}


@pytest.mark.parametrize("name", MADE)
def test_a_column_made_from_a_gappy_one_never_feeds_it(name):
    assert not feeds_y(MADE[name])
    assert not feeds_y(MADE[name], named=["new"])


@pytest.mark.parametrize("name", REAL)
def test_a_real_follow_up_does(name):
    assert feeds_y(REAL[name])


@pytest.mark.parametrize("labels", [None, ["under 35", "35-45", "45 to 55", "$55 - $65", "65+"]])
def test_a_bracket_asked_only_of_nonrespondents_is_not_passed_over(labels):
    with pytest.raises(gs.DataError, match="brackets of 'y'"):
        feeds_y(pd.cut(FULL, BANDS, labels=labels).where(GAP))


def test_recodings_of_a_scale_are_found():
    scale = FRAME.assign(y=pd.cut(Y, BANDS, labels=False) + 1)
    assert not feeds_y(scale.y >= 4, scale)
    assert not feeds_y(scale.y.map({1: "b", 2: "a", 3: "b", 4: "c", 5: "a"}).fillna("a"), scale)
    assert feeds_y(FULL > 55, scale)


def test_a_filter_that_every_nonrespondent_passed_is_used():
    receives = GAP | (Z > 0)
    frame = FRAME.assign(y=Y.where(receives, 0))
    with pytest.warns(gs.GapsmoothWarning, match="none is 0"):
        assert feeds_y(np.where(receives, "yes", "no"), frame)
    assert not feeds_y(frame.y > 0, frame)
    assert not feeds_y(frame.y == 0, frame)


@pytest.mark.parametrize("count", [8, 30])
def test_measures_of_a_cluster_are_not_taken_for_functions_of_each_other(count):
    cluster = np.arange(N) % count
    y, x = RNG.normal(size=(2, count))[:, cluster]
    frame = pd.DataFrame({"y": np.where(cluster < 1, np.nan, y)})
    assert feeds_y(x, frame)
    assert feeds_y(np.where(cluster < 1, np.nan, x), frame)


@pytest.mark.parametrize("order", [np.arange(N), RNG.permutation(N)], ids=["sorted", "shuffled"])
def test_identifiers_are_told_by_their_values_alone(order):
    turnover = np.sort(RNG.choice(np.arange(20_000, 120_000), N, replace=False))
    useful = {
        "turnover": turnover,
        "day": np.arange(N),
        "year": 1500 + RNG.permutation(N),
        "amount": [f"{value} kr" for value in turnover],
        "date": pd.date_range("2020-01-01", periods=N).strftime("%d/%m/%Y"),
    }
    names = {
        "person_id": RNG.choice(10**9, N, replace=False),
        "number": 1 + RNG.permutation(N),
        "name": [f"P{value}" for value in turnover],
    }
    roles = roles_of(pd.DataFrame(useful | names).iloc[order])
    assert roles.used == list(useful)
    assert roles.left_out == dict.fromkeys(names, "an identifier")


def test_row_numbers_given_after_sorting_by_the_item_do_not_feed_it():
    assert not feeds_y(np.arange(N), FRAME.sort_values("y"))


def test_row_numbers_that_run_through_the_clusters_are_an_identifier():
    frame = pd.DataFrame({"n": np.arange(N), "x": RNG.normal(size=30)[np.arange(N) // 20]})
    assert roles_of(frame, groups=np.arange(N) // 20).used == ["x"]


def pooled_mean(imputations):
    return np.mean([frame.y.mean() for frame in imputations])


@pytest.mark.parametrize("name", ["flag", "logarithm", "row sum"])
def test_no_entry_point_is_moved_by_a_made_column(name):
    cluttered = FRAME.assign(new=MADE[name])
    fits = [gs.impute(frame, "y", learner=gs.Linear()) for frame in (FRAME, cluttered)]
    assert float(fits[1].mean()) == float(fits[0].mean())
    assert pooled_mean(gs.multiple_impute(cluttered, m=2)) == pooled_mean(gs.multiple_impute(FRAME, m=2))
    curves = [gs.regress(frame, "y", learner=gs.Linear(), m=2) for frame in (FRAME, cluttered)]
    pd.testing.assert_frame_equal(
        curves[1].predict(cluttered[:3])[["estimate"]], curves[0].predict(FRAME[:3])[["estimate"]]
    )


def test_a_copy_is_completed_from_its_source():
    frame = FRAME.assign(band=pd.cut(Y, BANDS), cube=Y**3)[["band", "z", "y", "cube"]]
    for completed in gs.multiple_impute(frame, m=2):
        pd.testing.assert_series_equal(completed.band, pd.cut(completed.y, BANDS), check_names=False)
        np.testing.assert_allclose(completed.cube, completed.y**3)
