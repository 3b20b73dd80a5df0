"""Input that trips other survey and imputation packages, through imputation, curves and the command line."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import gapsmooth as gs
from tests.cli.running import run

N = 160
ROWS = np.arange(N)
GAP = ROWS % 5 == 0
FIGURES = ["estimate", "se", "lower", "upper"]
METHODS = ["forest", "pmm", "compatible"]


def sample():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, N))
    group, flag = rng.choice(["a", "b", "c"], N), rng.random(N) < 0.5
    y = 2 * x + z + 4 * (group == "c") + flag + 0.3 * noise
    return pd.DataFrame({"x": x, "z": z, "group": group, "flag": flag, "y": y})


FULL = sample()
FRAME = FULL.assign(x=FULL.x.mask(GAP))


def impute(data, method, m=2, **options):
    outcome = {"outcome": "y"} if method == "compatible" else {}
    return gs.multiple_impute(data, m, 3, method=method, n_jobs=1, **outcome, **options)


def regress(data, x=None):
    return gs.regress(data, "y", x, m=3, n_iter=3, n_jobs=1)


def effect(data, x=None):
    return regress(data, x).effect("x")[FIGURES]


def test_psus_numbered_alike_in_every_stratum_are_nested():
    frame = pd.DataFrame({"h": list("AABB"), "psu": [1, 2, 1, 2], "y": [1, 4, 10, 14]})
    total = gs.Design(frame, strata="h", clusters="psu").total("y")
    assert (total.se[0], total.df[0]) == (pytest.approx(np.hypot(4 - 1, 14 - 10)), 2)


@pytest.mark.parametrize("method", METHODS)
def test_with_nothing_missing_pooling_gives_the_complete_data_figures(method):
    pooled = gs.pool([gs.Design(frame).mean("y") for frame in impute(FULL, method)])
    assert_allclose([pooled.estimate[0], pooled.se[0], pooled.df[0]], [FULL.y.mean(), FULL.y.sem(), N - 1])


def test_a_pooled_rare_proportion_stays_inside_zero_and_one():
    frame = FULL.assign(rare=pd.Series(np.isin(ROWS, [1, 2]), dtype="boolean").mask(GAP))
    pooled = gs.pool([gs.Design(each).proportion("rare") for each in impute(frame, "pmm", 5)])
    assert (pooled.lower > 0).all() and (pooled.upper < 1).all()


@pytest.mark.parametrize("method", METHODS)
def test_gaps_in_one_row_are_all_filled_under_a_repeated_index_and_stay_positive(method):
    frame = FRAME.assign(x=np.exp(FRAME.x), y=FULL.y.mask(ROWS % 10 == 0)).set_axis(10 + ROWS // 2 * 3)
    for completed in impute(frame, method):
        assert completed.notna().all(axis=None) and completed.x.min() > 0
        assert_frame_equal(completed.mask(frame.isna().to_numpy()), frame)


@pytest.mark.parametrize("method", METHODS)
def test_every_dtype_gives_the_same_imputations(method):
    expected = impute(FRAME, method)[0].x
    for form in (FRAME.convert_dtypes(), FRAME.convert_dtypes(dtype_backend="pyarrow")):
        completed = impute(form, method)[0]
        assert completed.dtypes.equals(form.dtypes)
        assert_allclose(completed.x.astype(float), expected)
    assert_allclose(impute(pl.from_pandas(FRAME), method)[0].x, expected)


def test_every_dtype_and_index_gives_the_same_curve():
    expected = effect(FRAME)
    for form in (
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(FRAME),
        FRAME.astype({"group": "category", "flag": int}).set_axis(ROWS // 2),
    ):
        assert_allclose(effect(form), expected)


def test_a_date_gives_the_curve_of_its_days():
    days = (100 * FULL.z).round()
    dated = FRAME.assign(z=pd.Timestamp(0) + pd.to_timedelta(days, unit="D"))
    assert_allclose(effect(dated), effect(FRAME.assign(z=days)))


def test_a_curve_is_unmoved_by_the_scale_of_weights_and_follows_a_huge_shift():
    frame = FRAME.assign(w=1.0 + ROWS % 3)
    expected = effect(gs.Design(frame, "w"))
    assert_allclose(effect(gs.Design(frame.assign(w=1000 * frame.w), "w")), expected, atol=1e-6)
    shifted = effect(gs.Design(frame.assign(y=frame.y + 1e9), "w"))
    assert_allclose(shifted - [1e9, 0, 1e9, 1e9], expected, atol=1e-3)


def test_constant_and_identifying_columns_leave_the_slope():
    curve = regress(FRAME.assign(one=1.0, twin=FRAME.z, id=ROWS + 1))
    assert "id" not in curve.x and "'id'" in str(curve.summary())
    table = curve.effect("x")
    assert np.polyfit(table.index, table.estimate, 1)[0] == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("count", [0, 4])
def test_a_curve_names_an_outcome_with_too_few_values(count):
    with pytest.raises(gs.DataError, match="'y'"):
        regress(FRAME.assign(y=FULL.y.where(count > ROWS)))


def test_a_curve_does_not_support_a_level_seen_only_among_nonrespondents():
    frame = FULL.assign(y=FULL.y.mask(GAP), group=FULL.group.mask(ROWS % 10 == 0, "new"))
    new = pd.DataFrame({"x": 0.0, "z": 0.0, "flag": True, "group": ["a", "new"]})
    assert regress(frame).predict(new).supported.tolist() == [True, False]


@pytest.mark.parametrize(
    "call", [regress, lambda frame: impute(frame, "pmm")], ids=["regress", "multiple_impute"]
)
def test_a_spike_at_a_missing_code_stops_the_call(call):
    with pytest.raises(gs.DataError, match="99999"):
        call(FULL.assign(y=FULL.y.mask(GAP, 99999), x=FULL.x.mask(ROWS % 7 == 0)))


def test_a_predictor_missing_exactly_where_the_outcome_is_leaves_the_curve():
    frame = FULL.assign(y=FULL.y.mask(GAP), z=FULL.z.mask(GAP))
    assert_allclose(effect(frame), effect(FULL[~GAP]), atol=0.05)


@pytest.mark.filterwarnings("ignore:.*cannot be used as read")
@pytest.mark.parametrize(
    "command", [["estimate", "--y", "x", "--learner", "linear"], ["curve", "--y", "y", "--m", "2"]]
)
def test_a_command_minds_a_stray_word_only_in_a_column_that_it_uses(command, tmp_path, capsys):
    def result(frame, *options):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return run(capsys, command[0], tmp_path / "a.csv", *command[1:], "--json", "--jobs", 1, *options)

    stray = FRAME.assign(hours=[*range(5), "refused", *range(N - 6)])
    found, clean = (result(frame, "--x", "z").json() for frame in (stray, FRAME))
    cautions = (found["x"] if command[0] == "estimate" else found)["cautions"]
    assert "'hours' cannot be used as read" in cautions.pop(0)
    assert found == clean
    for refused in (result(stray), result(stray, "--x", "hours")):
        assert refused.status == 2 and "'refused' on line 7" in refused.err
