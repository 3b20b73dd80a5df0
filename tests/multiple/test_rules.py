import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs


def deleted(frame, labels, share=0.3, seed=1):
    rng = np.random.default_rng(seed)
    return frame.assign(**{label: frame[label].mask(rng.random(len(frame)) < share) for label in labels})


def impute(data, m=3, n_iter=2, **options):
    return gs.multiple_impute(data, m, n_iter, **options)


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(0), 400
    z = rng.normal(size=n)
    frame = pd.DataFrame({"z": z, "age": rng.integers(20, 80, n)})
    frame["onset"] = np.floor(frame.age * rng.random(n) ** 0.3).astype("Int64")
    frame["height"] = (1.7 + 0.05 * z + 0.07 * rng.normal(size=n)).round(2)
    frame["weight"] = (frame.height**2 * np.exp(3.2 + 0.15 * rng.normal(size=n))).round(1)
    frame["food"] = np.exp(4 + 0.3 * z + 0.4 * rng.normal(size=n)).round(2)
    frame["fuel"] = (np.exp(3 + 0.5 * rng.normal(size=n)) * (rng.random(n) < 0.7)).round(2)
    frame["rent"] = np.exp(5 + 0.3 * rng.normal(size=n)).round(2)
    return frame.assign(
        spent=frame.food + frame.fuel + frame.rent, bmi=(frame.weight / frame.height**2).round(2)
    )


def test_a_bound_that_is_a_column_holds_whichever_of_the_two_is_missing(people):
    data = deleted(people[["z", "age", "onset"]], ["age", "onset"])
    for frame in impute(data, bounds={"onset": (5, "age")}):
        assert (frame.onset <= frame.age).all() and (frame.onset[data.onset.isna()] >= 5).all()
        assert frame.onset.dtype == "Int64" and (frame.age % 1 == 0).all()


@pytest.mark.parametrize("declared", [False, True])
def test_values_under_a_detection_limit_are_imputed_under_it(declared):
    rng = np.random.default_rng(0)
    z = rng.normal(size=1000)
    lead = pd.Series(np.exp(-2.5 + 0.7 * z + 0.7 * rng.normal(size=1000)))
    low = lead < 0.05
    data = pd.DataFrame(
        {"z": z, "lead": lead.mask(low) if declared else lead.astype(object).mask(low, "<0.05")}
    )
    imputations = impute(data, 10, None, bounds={"lead": (0, 0.05)} if declared else None)
    values = imputations.imputed("lead").to_numpy()
    assert values.min() > 0 and values.max() <= 0.05
    assert np.log(values).mean() == pytest.approx(np.log(lead[low]).mean(), abs=0.08)
    slopes = [np.polyfit(z, np.log(frame.lead), 1)[0] for frame in imputations]
    assert np.mean(slopes) == pytest.approx(np.polyfit(z, np.log(lead), 1)[0], abs=0.04)


@pytest.mark.parametrize(("sign", "limit"), [("<", 0.7), (">", 1.5)])
def test_an_ordinary_gap_falls_beyond_a_detection_limit_as_often_as_an_answer(sign, limit):
    rng = np.random.default_rng(0)
    z = rng.normal(size=1000)
    lead = pd.Series(np.exp(0.5 * z + 0.8 * rng.normal(size=1000)).round(3))
    is_beyond, lost = np.less if sign == "<" else np.greater, rng.random(1000) < 0.3
    cells = lead.astype(object).mask(is_beyond(lead, limit), f"{sign}{limit}").mask(lost)
    drawn = impute(pd.DataFrame({"z": z, "lead": cells})).imputed("lead").loc[lead.index[lost]].to_numpy()
    assert drawn.min() > 0
    assert is_beyond(drawn, limit).mean() == pytest.approx(is_beyond(lead, limit).mean(), abs=0.06)


@pytest.mark.parametrize("sums", [{"spent": ["food", "fuel", "rent"]}, None], ids=["declared", "found"])
def test_parts_add_up_to_their_total_and_still_vary(people, sums):
    labels = ["food", "fuel", "rent", "spent"]
    data = deleted(people[["z", *labels]], labels)
    imputations = impute(data, 4, sums=sums)
    for frame in imputations:
        assert frame.spent.to_numpy() == pytest.approx((frame.food + frame.fuel + frame.rent).to_numpy())
        assert (frame[labels] >= 0).all().all()
    alone = data[labels].isna().sum(axis=1) == 1
    assert imputations[0].food[alone].to_numpy() == pytest.approx(people.food[alone].to_numpy())
    open_rows = data.index[data.food.isna() & data.rent.isna()]
    draws = imputations.imputed("food").loc[open_rows]
    error = (draws.mean(axis=1) - people.food[open_rows]).std()
    assert 0.5 < np.sqrt(draws.var(axis=1).mean()) / error < 1.5


def test_a_product_is_found_and_does_not_freeze_the_chain(people):
    labels = ["height", "weight", "bmi"]
    data = deleted(people[["z", *labels]], labels)
    imputations = impute(data, 4)
    assert "Kept exact" in repr(imputations)
    for frame in imputations:
        assert (frame.weight / frame.height**2).to_numpy() == pytest.approx(frame.bmi.to_numpy(), rel=0.01)
    both = data.index[data.weight.isna() & data.bmi.isna()]
    assert np.sqrt(imputations.imputed("bmi").loc[both].var(axis=1).mean()) > 0.7 * people.bmi.std()


def test_near_twins_that_are_missing_together_do_not_hold_each_other():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = pd.DataFrame({"a": x, "b": x + 0.1 * rng.normal(size=400), "y": 0.3 * x + rng.normal(size=400)})
    data.loc[:99, "a"] = data.loc[20:119, "b"] = np.nan
    for outcome in (None, "y"):
        imputations = impute(data, 4, outcome=outcome)
        assert imputations.imputed("a").loc[20:].var(axis=1).mean() > 0.6
        assert (imputations[0].a - imputations[0].b)[:120].std() < 0.2


def test_derived_columns_are_computed_on_each_completed_frame(people):
    data = deleted(people[["z", "height", "weight"]], ["height", "weight"]).assign(
        tall=lambda f: f.height > 1.8
    )
    derived = {
        "bmi": lambda f: f.weight / f.height**2,
        "obese": lambda f: f.bmi > 30,
        "tall": lambda f: f.height > 1.8,
    }
    for frame in impute(data, derived=derived):
        for label, function in derived.items():
            assert frame[label].tolist() == function(frame).tolist()


@pytest.mark.parametrize("declared", [False, True])
def test_a_group_gets_one_value_and_its_spread_counts_groups(declared):
    rng, school = np.random.default_rng(0), np.arange(600) // 10
    data = pd.DataFrame({"school": school, "budget": rng.normal(size=60)[school], "x": rng.normal(size=600)})
    budget = data.budget.copy()
    data.loc[(school % 3 == 0) | (np.arange(600) % 10 == 4), "budget"] = np.nan
    source = data if declared else gs.Design(data, clusters="school")
    imputations = impute(source, 30, 1, within={"budget": "school"} if declared else None)
    for frame in imputations[:3]:
        assert (frame.groupby("school").budget.nunique() == 1).all()
        assert frame.budget[school % 3 > 0].equals(budget[school % 3 > 0])
    # A third of 60 schools are drawn, from the other 40.
    expected = budget.std() * np.sqrt(1 / 20 + 1 / 40) / 3
    assert 0.6 < np.std([frame.budget.mean() for frame in imputations]) / expected < 1.6


def test_a_blank_filter_with_no_answer_after_it_is_likelier_no():
    rng = np.random.default_rng(0)
    smokes = pd.Series(rng.random(2000) < 0.5, dtype="boolean")
    full = pd.DataFrame({"smokes": smokes, "daily": pd.Series(rng.gamma(4, 3, 2000)).where(smokes)})
    frames = impute(
        deleted(full.assign(x=rng.normal(size=2000)), ["smokes", "daily"]), eligible={"daily": "smokes"}
    )
    assert np.mean([frame.smokes.mean() for frame in frames]) == pytest.approx(smokes.mean(), abs=0.02)
    assert all(frame.daily.notna().tolist() == frame.smokes.tolist() for frame in frames)


def test_a_filter_may_be_a_condition_on_an_imputed_column(people):
    data = people[["z", "age"]].assign(pension=people.rent.where(people.age >= 60))
    data.loc[:99, "age"] = data.loc[50:149, "pension"] = np.nan
    for frame in impute(data, eligible={"pension": lambda f: f.age >= 60}):
        assert frame.pension.notna().equals(frame.age >= 60) and list(frame) == list(data)


def test_a_condition_does_not_turn_blank_sources_into_yes():
    rng = np.random.default_rng(0)
    smokes = rng.random(1000) < 0.3
    full = pd.DataFrame({"x": rng.normal(size=1000), "smokes": np.where(smokes, "yes", "no")})
    data = full.assign(daily=np.where(smokes, rng.gamma(4, 3, 1000), np.nan))
    data.loc[:299, "smokes"] = data.loc[100:399, "daily"] = np.nan
    rules = {"eligible": {"daily": lambda f: f.smokes == "yes"}, "derived": {"packs": lambda f: f.daily / 20}}
    frames = impute(data, **rules)
    assert np.mean([(frame.smokes == "yes").mean() for frame in frames]) == pytest.approx(
        smokes.mean(), abs=0.03
    )
    for frame in frames:
        assert (
            frame.daily.notna().tolist() == frame.packs.notna().tolist() == (frame.smokes == "yes").tolist()
        )


def test_a_chain_of_conditions_is_drawn_from_its_start():
    rng = np.random.default_rng(0)
    ever = rng.random(1500) < 0.5
    now = ever & (rng.random(1500) < 0.6)
    data = pd.DataFrame({"x": rng.normal(size=1500), "ever": 1.0 * ever, "now": np.where(ever, now, np.nan)})
    data["daily"] = np.where(now, rng.gamma(4, 3, 1500), np.nan)
    data.loc[:499, ["ever", "now", "daily"]] = np.nan
    frames = impute(data, 6, eligible={"now": lambda f: f.ever == 1, "daily": lambda f: f.now == 1})
    shares = [(frame.now[:500] == 1).mean() for frame in frames]
    assert np.mean(shares) == pytest.approx(now[500:].mean(), abs=0.04)
    assert (frames.imputed("ever").nunique(axis=1) == 2).mean() > 0.9
    assert all(frame.daily.notna().equals(frame.now == 1) for frame in frames)


def test_a_derived_column_named_in_impute_is_computed_and_has_no_chain(people):
    answers = pd.DataFrame({"z": people.z, "tall": people.height > 1.7, "old": people.age > 50})
    derived = {"both": lambda f: f.tall & f.old}
    data = deleted(answers.convert_dtypes(), ["tall", "old"]).assign(**derived)
    imputations = impute(data, derived=derived, impute=["tall", "old", "both"])
    assert set(imputations.diagnostics.r_hat) == {"tall", "old"}
    assert all(frame.both.equals(frame.tall & frame.old) for frame in imputations)


def test_a_derived_total_over_a_household_counts_its_imputed_members(people):
    data = deleted(people[["z", "food"]].assign(home=np.arange(400) // 4), ["food"])
    frame = impute(data, derived={"all": lambda f: f.groupby("home").food.transform("sum")})[0]
    assert frame["all"].to_numpy() == pytest.approx(
        frame.food.to_numpy().reshape(-1, 4).sum(axis=1).repeat(4)
    )


def test_only_the_columns_asked_for_are_filled(people):
    data = deleted(people[["z", "food", "rent"]], ["z", "food"])
    frame = impute(data, impute=["food"])[0]
    assert frame.food.notna().all() and frame.z.equals(data.z)


def test_gaps_beyond_every_respondent_follow_the_trend_and_are_flagged():
    rng = np.random.default_rng(0)
    x = rng.random(500)
    y = pd.Series(20 + 100 * x + rng.normal(0, 2, 500))
    imputations = impute(pd.DataFrame({"x": x, "y": y.mask((x > 0.8) | (rng.random(500) < 0.2))}), 10)
    assert np.mean([frame.y.mean() for frame in imputations]) == pytest.approx(y.mean(), abs=0.5)
    flags = imputations.extrapolated().y
    assert flags[x > 0.8].all() and not flags[x < 0.75].any()
    assert imputations.summary().n_extrapolated["y"] == flags.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"food": 3}}, "lowest and highest"),
        ({"bounds": {"food": (3, 1)}}, "lower one first"),
        ({"bounds": {"food": (0, "cost")}}, "no column 'cost'"),
        ({"bounds": {"onset": (500, "age")}}, "no room"),
        ({"bounds": {"food": (0, 9)}, "method": "pmm"}, "knows no bounds"),
        ({"sums": {"height": ["food", "rent"]}}, "less than its known parts"),
        ({"sums": {"spent": ["spent", "rent"]}}, "twice"),
        ({"derived": {"new": "food * 2"}}, "function of the frame"),
        ({"derived": {"new": lambda f: f.fod}}, "fod"),
        ({"derived": {"new": lambda f: 1}}, "one value for each row"),
        ({"within": {"food": "age"}}, "differs from others"),
    ],
)
@pytest.mark.filterwarnings("ignore:The parts of")
def test_a_bad_rule_is_named(people, options, message):
    with pytest.raises(gs.DataError, match=message):
        impute(deleted(people, ["food", "onset"]), **options)
