import io
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import gapsmooth as gs
from gapsmooth.curves.bands import multipliers
from gapsmooth.data.features import Features
from gapsmooth.studies.curves_scenarios import SCENARIOS

COLUMNS = ["estimate", "se", "lower", "upper", "df", "fmi", "supported"]
WAVE = SCENARIOS["B"](np.random.default_rng([*b"B", 0]))
CLUSTERED = SCENARIOS["clustered"](np.random.default_rng([*b"clustered", 0]))


@pytest.fixture(scope="module")
def curve():
    return gs.regress(WAVE.incomplete, "y")


def test_the_default_covers_and_mends_the_bias_of_complete_cases():
    table = gs.studies.run("curves", 8, scenarios="A", methods=["default", "dropna"], n_jobs=1).to_frame()
    table = table.droplevel(["scenario", "estimand"])
    assert (
        table.coverage["default"] > 90
        and table.relative_efficiency["default"] < 200 < table.relative_efficiency["dropna"]
    )


def test_intervals_leave_room_for_effects_too_faint_to_detect():
    problems = [SCENARIOS["faint"](np.random.default_rng(seed)) for seed in range(40)]
    tables = [(gs.regress(problem.full, "y").predict(problem.grid), problem.truth) for problem in problems]
    assert np.mean([(table.lower < truth) & (truth < table.upper) for table, truth in tables]) > 0.89


def test_a_contrast_is_a_difference_with_the_covariance_counted():
    curve = gs.regress(WAVE.full, "y")
    table = curve.contrast(WAVE.grid[1:4], WAVE.grid[:1])
    points, covariance = curve.predict(WAVE.grid[:4]).estimate, curve.covariance(WAVE.grid[:4]).to_numpy()
    assert_allclose(table.estimate, points[1:] - points[0])
    assert_allclose(table.se**2, covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:])
    assert curve.contrast(WAVE.grid[:2].assign(x1=[0, 9]), WAVE.grid[24:26]).supported.tolist() == [
        True,
        False,
    ]
    with pytest.raises(gs.DataError, match="baseline has 2 rows"):
        curve.contrast(WAVE.grid, WAVE.grid[:2])


def test_copies_of_a_row_in_its_cluster_do_not_make_the_curve_rougher():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(100), "y": rng.normal(size=100), "psu": range(100)})
    copied = pd.concat([frame] * 10, ignore_index=True)

    def roughness(data):
        return np.std(np.diff(gs.regress(data, "y", ["x"]).effect("x").estimate, 2))

    assert roughness(gs.Design(copied, clusters="psu")) < 0.3 * roughness(copied)


def test_complete_cases_get_intervals_only_where_gaps_do_not_follow_the_outcome():
    by_chance = WAVE.full.assign(x1=WAVE.full.x1.mask(WAVE.full.x3 > 1))
    table = gs.regress(by_chance, "y", missing="complete_case").predict(WAVE.grid)
    assert_frame_equal(table, gs.regress(by_chance.dropna(), "y").predict(WAVE.grid))
    with pytest.warns(gs.GapsmoothWarning, match="differ from the others in the outcome"):
        table = gs.regress(WAVE.incomplete, "y", missing="complete_case").predict(WAVE.grid)
    assert table.lower.isna().all() and table.estimate.notna().all()


def test_pooling_is_rubins_rules_on_the_fits_to_each_frame(curve):
    fits = [smf.ols("y ~ x1 + x2 + x3", frame).fit(cov_type="HC3") for frame in curve.imputations]
    rows = np.column_stack([np.ones(51), WAVE.grid])
    coefficients = gs.pool(fits)
    linear = gs.regress(curve.imputations, "y", learner=gs.Linear())
    assert_allclose(linear.predict(WAVE.grid).estimate, rows @ coefficients.estimate)
    assert_allclose(linear.covariance(WAVE.grid), rows @ coefficients.cov.to_numpy() @ rows.T, atol=1e-12)


def test_with_nothing_missing_and_given_smoothing_the_curve_is_the_smoothers_own():
    learner = gs.Additive(smoothing=2.0)
    table = gs.regress(WAVE.full, "y", learner=learner).predict(WAVE.grid)
    fitted = learner.fit(WAVE.full[WAVE.x], WAVE.full.y)
    e_in, e_out = WAVE.full.y - fitted.predict(WAVE.full), WAVE.full.y - fitted.held_out_weights() @ fitted.y_
    variance = (
        fitted.weights(WAVE.grid).squared((e_in * e_out).to_numpy())
        + fitted.bias_covariance(WAVE.grid).diagonal()
    )
    assert list(table) == COLUMNS and (table.fmi == 0).all()
    assert_allclose(table.estimate, fitted.predict(WAVE.grid))
    assert_allclose(table.se**2, variance, rtol=1e-6)


def test_a_weighted_mean_by_group_has_the_designs_standard_error():
    design = CLUSTERED.declared(CLUSTERED.full.assign(high=CLUSTERED.full.x1 > 0))
    ours = gs.regress(design, "y", "high", gs.Linear()).effect("high")
    theirs = design.mean("y", by="high")
    assert_allclose(ours.estimate, theirs.estimate)
    assert_allclose(ours.se, theirs.se, rtol=0.03)
    assert (ours.df == design.df).all()


def test_under_a_design_the_variance_is_that_of_a_total_of_weighted_residuals():
    design, learner, grid = (
        gs.Design(CLUSTERED.full, "weight", "stratum"),
        gs.Additive(smoothing=2.0),
        CLUSTERED.grid[::9],
    )
    curve = gs.regress(design, "y", CLUSTERED.x, learner)
    X, y = CLUSTERED.full[CLUSTERED.x], CLUSTERED.full.y.to_numpy()
    fitted = learner.fit(X, y, design.weights)
    inside, outside = y - fitted.predict(X), y - fitted.held_out_predictions()
    scores = fitted.weights(grid).toarray() * inside * np.sqrt(outside / inside) / design.weights
    variance = curve._estimator.fits.at(curve._queries(grid), True).variance
    assert_allclose(variance, design.covariance(scores.T), atol=1e-9)


def test_under_clustering_the_variance_is_the_jackknifes():
    rng, psu = np.random.default_rng(0), np.arange(300) % 12
    frame = pd.DataFrame({"x": rng.uniform(-2, 2, 12)[psu], "psu": psu})
    frame["y"] = frame.x + rng.normal(size=12)[psu] + rng.normal(size=300)
    learner, ends = gs.Additive(smoothing=30.0), pd.DataFrame({"x": [-1.5, 1.5]})
    fits = gs.regress(gs.Design(frame, clusters="psu"), "y", ["x"], learner)._estimator.fits
    frozen = learner.fit(frame[["x"]], frame.y).frozen()
    rises = [
        np.diff(frozen.fit(frame.loc[psu != k, ["x"]], frame.y[psu != k]).predict(ends)) for k in range(12)
    ]
    variance = fits.at(Features.from_frame(ends), True).variance
    assert 0.6 < (variance[0, 0] + variance[1, 1] - 2 * variance[0, 1]) / (11 * np.var(rises)) < 1.3


@pytest.mark.parametrize("y", ["y", gs.Survival("time", "died")], ids=str)
def test_a_covariate_of_whole_clusters_is_not_fitted_to_their_noise(y):
    errors = []
    for seed in range(4):
        rng, psu = np.random.default_rng(seed), np.arange(600) % 15
        frame = pd.DataFrame({"x": rng.uniform(-2, 2, 15)[psu], "psu": psu, "died": 1})
        level = 0.4 * frame.x + 0.5 * rng.normal(size=15)[psu]
        frame = frame.assign(y=level + rng.normal(size=600), time=rng.exponential(np.exp(-level)))
        curves = (gs.regress(data, y, ["x"]) for data in (gs.Design(frame, clusters="psu"), frame))
        tables = [curve.effect("x", scale="link") for curve in curves]
        errors.append([np.var(table.estimate - 0.4 * table.index) for table in tables])
    declared, ignored = np.mean(errors, axis=0)
    assert declared < 0.5 * ignored


def test_informative_weights_remove_the_bias_of_selection():
    biases = []
    for seed in range(6):
        problem = SCENARIOS["clustered"](np.random.default_rng(seed))
        weighted, plain = (
            gs.regress(data, "y", problem.x, m=3, n_iter=2).predict(problem.grid)
            for data in (problem.declared(problem.incomplete), problem.incomplete)
        )
        biases.append([(table.estimate - problem.truth).mean() for table in (weighted, plain)])
        assert weighted.df.max() <= 45
    with_weights, without = np.mean(biases, axis=0)
    assert abs(with_weights) < 0.06 and without > 0.12


@pytest.mark.parametrize(
    "learner",
    [gs.Kernel(), gs.Kernel(degree=0), gs.Kernel(degree=2), gs.Forest(50), gs.Neighbors(), gs.KernelPLS(),
     gs.Stack([gs.Forest(30), gs.Additive()])],
    ids=repr,
)  # fmt: skip
def test_every_smoother_gives_intervals_around_the_truth(curve, learner):
    few = gs.Imputations.from_completed(WAVE.incomplete, curve.imputations[:4])
    fitted = gs.regress(few, "y", learner=learner)
    table = fitted.predict(WAVE.grid)
    assert ((table.lower < WAVE.truth) & (table.upper > WAVE.truth)).mean() > 0.85
    assert table.se.median() < 0.4
    assert_allclose(np.diag(fitted.covariance(WAVE.grid)), table.se**2)


@pytest.mark.parametrize("learner", [gs.Additive(), gs.Kernel()], ids=repr)
def test_em_recovers_the_wave_that_conditional_means_flatten(learner):
    def error(missing):
        fitted = gs.regress(WAVE.incomplete, "y", learner=learner, missing=missing, m=3)
        return np.mean((fitted.predict(WAVE.grid).estimate - WAVE.truth) ** 2)

    with pytest.warns(gs.GapsmoothWarning, match="No interval"):
        assert error("em") < 0.5 * error("conditional_mean")


def test_conditional_means_are_the_regression_of_x_on_the_other_x():
    data = WAVE.full.assign(x1=WAVE.incomplete.x1)
    filled = data.fillna({"x1": smf.ols("x1 ~ x2 + x3", data).fit().predict(data)})
    fitted = gs.regress(data, "y", learner=gs.Linear(), missing="conditional_mean")
    with pytest.warns(gs.GapsmoothWarning, match="biased"):
        table = fitted.predict(WAVE.grid)
    assert_allclose(table.estimate, smf.ols("y ~ x1 + x2 + x3", filled).fit().predict(WAVE.grid))
    assert table.lower.isna().all() and "biased" in repr(fitted.summary())


def test_rows_that_are_not_fitted_are_counted():
    data = WAVE.incomplete.assign(y=WAVE.full.y.mask(WAVE.full.index < 40))
    fitted = gs.regress(data, "y", missing="complete_case")
    assert fitted.n_rows == len(data.dropna())
    assert f"{460 - fitted.n_rows} of 500 rows lack a covariate" in repr(fitted.summary())
    assert "40 of 500 rows have no outcome" in repr(gs.regress(data, "y", m=2).summary())


def test_an_auxiliary_proxy_recovers_information(curve):
    data = WAVE.incomplete.assign(proxy=WAVE.full.x1 + 0.1 * np.random.default_rng(0).normal(size=500))
    helped = gs.regress(data, "y", auxiliary=["proxy"])
    assert helped.x == WAVE.x
    assert helped.effect("x1").fmi.mean() < 0.7 * curve.effect("x1").fmi.mean()


def test_bands_have_the_exact_multiplier_for_independent_and_for_identical_points():
    df = np.full(10, np.inf)
    assert_allclose(multipliers(df, 0.95, np.eye(10)), 2.7996, atol=0.03)
    assert_allclose(multipliers(df, 0.95, np.ones((10, 10))), 1.96, atol=0.04)


def test_the_band_follows_unequal_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1000)
    data = pd.DataFrame({"x": x, "y": np.sin(4 * x) + np.where(x < 0, 0.1, 2) * rng.normal(size=1000)})
    data.loc[:150, "x"] = np.nan
    left, right = gs.regress(data, "y").effect("x", grid=[-0.6, 0.6]).se
    assert right > 2 * left


def test_extrapolation_is_flagged():
    rng = np.random.default_rng(0)
    age = np.append(rng.uniform(9, 30, 150), rng.uniform(60, 80, 150))
    data = pd.DataFrame({"age": age, "twin": age + rng.normal(size=300), "sex": rng.choice(["f", "m"], 300)})
    fitted = gs.regress(data.assign(y=rng.normal(size=300), age=data.age.mask(data.index % 9 == 0)), "y", m=3)
    new = pd.DataFrame(
        [(20, 20, "f"), (2, 9, "f"), (45, 30, "f"), (20, 70, "f"), (20, 20, "?"), (None, 20, "f")],
        columns=data.columns,
    )
    assert fitted.predict(new).supported.tolist() == [True] + [False] * 5
    assert "unsupported" in [text.get_text() for text in fitted.plot().legends[0].texts]


def test_nothing_past_the_ends_of_a_skewed_covariate_is_supported():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.exp(1.5 * rng.normal(size=300)), "y": rng.normal(size=300)})
    low, high = data.x.min(), data.x.max()
    table = gs.regress(data, "y").effect("x", grid=[-0.5, low / 2, low, 1, high, 1.01 * high])
    assert table.supported.tolist() == [False, False, True, True, True, False]


def test_an_imputed_outcome_supports_nothing():
    rng = np.random.default_rng(0)
    age, girl = rng.uniform(0, 20, 400), rng.random(400) < 0.5
    data = pd.DataFrame({"age": age, "girl": girl, "height": age + rng.normal(size=400)})
    data["y"] = np.where(age > np.where(girl, 15, 8), age + rng.normal(size=400), np.nan)
    fitted = gs.regress(data, "y", ["age", "girl"], auxiliary=["height"], m=3, n_iter=1)
    table = fitted.predict(pd.DataFrame({"age": [1, 9, 9, 17], "girl": [False, False, True, True]}))
    assert fitted.n_rows == 400 and table.supported.tolist() == [False, True, False, True]


def test_the_test_finds_a_pure_interaction_and_spares_noise():
    p_values = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
        data = data.assign(y=data.a * data.b + rng.normal(size=300), c=data.c.mask(data.index < 90))
        p_values.append(gs.regress(data, "y", m=5).tests().p_value)
    p_values = pd.DataFrame(p_values)
    assert (p_values[["a", "b"]] < 0.001).all().all() and (p_values.c < 0.05).sum() <= 2


def test_units_and_shifts_carry_over(curve):
    def fitted(change):
        completed = [change(frame) for frame in curve.imputations[:3]]
        return gs.regress(gs.Imputations.from_completed(change(WAVE.incomplete), completed), "y")

    plain = fitted(lambda frame: frame).effect("x1")
    moved = fitted(lambda frame: frame.assign(x1=frame.x1 * 1024, y=frame.y + 1e6))
    assert_allclose(moved.effect("x1").estimate - 1e6, plain.estimate, atol=1e-4)
    assert_allclose(moved.effect("x1").se, plain.se, rtol=1e-3)


def test_effects_run_over_levels_and_can_be_moved():
    problem = SCENARIOS["categorical"](np.random.default_rng(0))
    fitted = gs.regress(problem.incomplete, "y", m=3)
    effect = fitted.effect("x2", at={"x1": 1.0, "x3": 0.0})
    new = pd.DataFrame({"x1": 1.0, "x2": list("abc"), "x3": 0.0}, index=effect.index)
    assert list(effect.index) == list("abc")
    assert_frame_equal(effect, fitted.predict(new))
    with pytest.raises(gs.DataError, match="levels among"):
        fitted.effect("x1", at={"x2": "z"})


def test_a_skipped_covariate_stays_a_group_of_its_own():
    rng = np.random.default_rng(0)
    smokes, daily = rng.random(400) < 0.5, rng.uniform(1, 20, 400)
    data = pd.DataFrame(
        {"smokes": smokes, "daily": np.where(smokes & (rng.random(400) < 0.8), daily, np.nan)}
    )
    data["y"] = np.where(smokes, 1 + 0.1 * daily, 0) + 0.3 * rng.normal(size=400)
    fitted = gs.regress(data, "y", eligible={"daily": "smokes"}, m=3)
    table = fitted.predict(pd.DataFrame({"smokes": [False, True], "daily": [np.nan, 15]}))
    assert_allclose(table.estimate, [0, 2.5], atol=0.15)
    assert table.supported.all()


def test_the_plot_draws_each_effect_and_the_curve_pickles(curve):
    figure = pickle.loads(pickle.dumps(curve)).plot()
    figure.savefig(io.BytesIO(), dpi=30)
    assert [axis.get_xlabel()[:2] for axis in figure.axes] == WAVE.x
    assert_allclose(figure.axes[0].lines[0].get_ydata(), curve.effect("x1", grid=100).estimate)
    assert f"{WAVE.incomplete.x1.isna().mean():.0%} missing" in figure.axes[0].get_xlabel()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": np.nan}, {}, "'y' has no observed value"),
        ({"y": [1.0, 2, 3, 4] + [np.nan] * 496}, {}, "at least 10"),
        ({"y": pd.Categorical(list("abcd") * 125)}, {}, "4 levels"),
        ({}, {"x": ["x1", "y"]}, "not the outcome"),
        ({}, {"x": ["X1"]}, "Did you mean 'x1'"),
        ({}, {"missing": "drop"}, "complete_case"),
        ({}, {"learner": "kernel"}, "smoother"),
        ({}, {"missing": "em", "learner": gs.Forest()}, "use 'multiple'"),
        ({}, {"missing": "em", "auxiliary": ["x3"]}, "auxiliary"),
        ({}, {"missing": "em", "learner": gs.Additive(reweight=True)}, "cannot reweight"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(gs.DataError, match=message):
        gs.regress(WAVE.incomplete.assign(**change), "y", **options)


def test_benzene_runs_under_its_design(data_folder):
    frame = gs.read(data_folder / "nhanes_voc_1999_2000.csv")
    design = gs.Design(frame, weights="WTSVOC2Y", strata="SDMVSTRA", clusters="SDMVPSU")
    fitted = gs.regress(design, "LBXZBZ", ["age", "race", "VTQ030", "VTQ050", "VTQ110"], m=4)
    effect = fitted.effect("VTQ110")
    assert fitted.n_rows == 669 and (effect.df <= 14).all() and (effect.lower > 0).all()
    assert (fitted.imputations.imputed("LBXZBZ") > 0).all().all()


def test_clusters_with_no_fitted_row_lend_no_degrees_of_freedom():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(400), "y": rng.normal(size=400), "psu": np.arange(400) % 40})
    design = gs.Design(frame.assign(x=frame.x.mask(frame.psu >= 10)), clusters="psu")
    assert gs.regress(design, "y", ["x"], missing="complete_case").effect("x").df.max() <= 9


def test_a_census_has_the_degrees_of_freedom_of_its_imputations():
    census = gs.Design(WAVE.incomplete.assign(size=500), fpc="size")
    assert gs.regress(census, "y", m=4).effect("x1").df.min() >= 3


def test_em_gives_no_interval_where_it_strays_from_the_imputations():
    def effect(noise):
        y = 2 * WAVE.full.x1 + noise * np.random.default_rng(0).normal(size=500)
        return gs.regress(WAVE.incomplete.assign(y=y), "y", missing="em", m=3).effect("x1")

    assert effect(1.5).se.notna().all()
    with pytest.warns(gs.GapsmoothWarning, match="all but determine"):
        table = effect(0.02)
    assert table.se.isna().all() and table.estimate.notna().all()


def test_the_default_finds_three_covariates_that_act_jointly():
    problem = SCENARIOS["G"](np.random.default_rng(0), n=1500)

    def error(learner):
        table = gs.regress(problem.full, "y", learner=learner).predict(problem.grid)
        return np.mean((table.estimate - problem.truth) ** 2)

    assert error(None) < 0.5 * error(gs.Additive(interactions="all"))


def test_a_point_that_rests_on_few_rows_has_few_degrees_of_freedom():
    rng, group = np.random.default_rng(0), np.repeat(["few", "many"], [6, 3000])
    data = pd.DataFrame({"group": group, "y": 50 * (group == "few") + rng.normal(size=3006)})
    curve = gs.regress(data, "y")
    assert_allclose(curve.effect("group").df, [6, 3000], rtol=0.1)
    assert_allclose(curve.effect("group", grid=["few"], baseline="many").df, 6, rtol=0.1)


def test_the_rules_of_the_table_reach_the_imputer():
    data = WAVE.incomplete[:200]
    rules = {"bounds": {"x1": (-1, 1)}, "derived": {"size": lambda frame: frame.x1.abs()}}
    fitted = gs.regress(data, "y", ["size", "x3"], auxiliary=["x1"], m=2, n_iter=1, **rules)
    assert fitted.n_rows == 200 and fitted.imputations.imputed("x1").abs().max().max() <= 1
    assert fitted.tests().n_missing["size"] == data.x1.isna().sum()


def test_an_outcome_below_its_detection_limit_is_imputed_and_fitted():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 300)
    y = pd.Series(np.exp(x + 0.4 * rng.normal(size=300)))
    data = pd.DataFrame({"x": x, "y": y.astype(object).mask(y < 2, "<2")})
    fitted = gs.regress(data, "y", m=3, n_iter=3, family="gamma")
    assert fitted.n_rows == 300 and fitted.effect("x", grid=[0.2]).estimate.item() < 1.8


def test_rows_that_were_not_asked_the_outcome_take_no_part():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(20, 70, 300), "smokes": rng.random(300) < 0.4})
    data["daily"] = np.where(data.smokes, 10 + rng.normal(size=300), 0)
    fitted = gs.regress(data, "daily", ["age"], eligible={"daily": "smokes"}, m=2)
    assert fitted.n_rows == data.smokes.sum() and "were not asked" in repr(fitted.summary())
    assert_allclose(fitted.effect("age", grid=3, average=True).estimate, 10, atol=0.6)
