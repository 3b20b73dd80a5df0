import json
import shutil
import tomllib

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import gapsmooth as gs
from gapsmooth.cli.release import making
from gapsmooth.cli.release.breaches import check_rules
from gapsmooth.cli.release.derived import Derived
from gapsmooth.cli.release.levels import natural_order
from gapsmooth.cli.release.plan import read_plan
from gapsmooth.cli.release.survey import Survey
from tests.cli.releases import BANDS, PLAN, households, place
from tests.cli.running import run


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    plan = place(tmp_path_factory.mktemp("release"))
    making.make_release(plan, plan.parent / "out", replace=False, n_jobs=1)
    return plan.parent / "out"


def table(out, name):
    return pd.read_csv(out / "tables" / f"{name}.csv")


def test_every_imputation_keeps_the_answers_and_obeys_the_rules(out):
    given, long = households(), pd.read_csv(out / "imputations.csv")
    assert "register" not in long and long[".imp"].unique().tolist() == [0, 1, 2, 3]
    for _, each in long[long[".imp"] > 0].groupby(".imp"):
        each = each.reset_index(drop=True)
        for label in ("income", "rent", "smoker", "onset"):
            assert (each[label] == given[label])[given[label].notna()].all()
            assert (each[f"{label}_imputed"] == (given[label].isna() & each[label].notna())).all()
        assert each.onset.notna().equals(each.smoker == "yes")
        assert each.onset.dropna().between(10, each.age[each.onset.notna()]).all()
        assert (each.groupby("household").rent.nunique() == 1).all()
        assert_allclose(each.left, each.income - each.rent)
    completed = pd.read_csv(out / "completed.csv")
    first = long[long[".imp"] == 1].iloc[:, 2:].reset_index(drop=True)
    pd.testing.assert_frame_equal(completed, first, check_dtype=False)


def test_pooled_figures_follow_from_the_released_files_by_rubins_rules(out):
    long = pd.read_csv(out / "imputations.csv")
    means = [
        gs.Design(each, "w", clusters="household").mean("income", by="smoker")
        for number, each in long.groupby(".imp")
        if number
    ]
    estimates, variances = np.array([m.estimate for m in means]), np.array([m.se**2 for m in means])
    se = np.sqrt(variances.mean(axis=0) + (1 + 1 / 3) * estimates.var(axis=0, ddof=1))
    found = table(out, "by_smoking")
    assert set(found.method) == {"pooled"}
    assert_allclose(found[["estimate", "se", "pooled_se"]].T, [estimates.mean(axis=0), se, se])
    assert gs.r.read_long(out / "imputations.csv").m == 3


def test_bands_are_in_their_natural_order_and_small_cells_are_marked(out):
    found = table(out, "by_size")
    assert found.town.tolist() == BANDS and set(found.method) == {"doubly robust"}
    assert found.n.tolist() == households().town.value_counts()[BANDS].tolist()
    assert found.unreliable.tolist() == [False, False, False, True]
    assert "under 30 rows" in found.reason[3]
    sheet = openpyxl.load_workbook(out / "tables.xlsx")["by_size"]
    cells = [row[1] for row in sheet.iter_rows() if row[0].value in BANDS]
    assert_allclose([cell.value for cell in cells], found.estimate, 1e-15)
    assert [cell.number_format.endswith('"*"') for cell in cells] == found.unreliable.tolist()


def test_a_question_is_counted_among_those_who_were_asked(out):
    long = pd.read_csv(out / "imputations.csv")
    smokers = long[(long[".imp"] > 0) & (long.smoker == "yes")].groupby(".imp")
    means = [np.average(each.onset, weights=each.w) for _, each in smokers]
    assert_allclose(table(out, "onset").estimate, np.mean(means))


def test_the_plans_text_stays_text(out):
    page, title = (out / "report.html").read_text(encoding="utf-8"), tomllib.loads(PLAN)["title"]
    assert "<b>" not in page and "&lt;b&gt;" in page
    assert all(f"Imputation of {item}" in page for item in tomllib.loads(PLAN)["impute"]["items"])
    cell = openpyxl.load_workbook(out / "tables.xlsx")["Contents"]["A1"]
    assert (cell.value, cell.data_type) == (title, "s")


def test_a_second_run_gives_the_same_bytes_and_replaces_only_a_release(out, tmp_path, capsys):
    plan, again = place(tmp_path), shutil.copytree(out, tmp_path / "again")
    assert "--replace" in run(capsys, "release", plan, "--out", again).err
    (again / "notes.txt").write_text("mine")
    assert "notes.txt" in run(capsys, "release", plan, "--out", again, "--replace").err
    (again / "notes.txt").unlink()
    assert "in use" in run(capsys, "release", plan, "--out", tmp_path, "--replace").err
    (again / "items.csv").unlink()
    assert not run(capsys, "release", plan, "--out", again, "--replace", "--jobs", 2).status
    first, second = (json.loads((each / "release.json").read_text())["files"] for each in (out, again))
    assert first == second and (again / "items.csv").exists()


SMALL = '[data]\nfile = "people.csv"\nkeep = "age"\n[impute]\nitems = "smoker"\nm = 2\n'


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_the_earlier_release_and_nothing_else(out, tmp_path, monkeypatch, failure):
    plan, earlier = place(tmp_path, SMALL), shutil.copytree(out, tmp_path / "out")

    def fail(*_):
        raise failure

    monkeypatch.setattr(making, "render_page", fail)
    with pytest.raises((KeyboardInterrupt, gs.DataError)):
        making.make_release(plan, earlier, replace=True, n_jobs=1)
    assert {path.name for path in tmp_path.iterdir()} == {"out", "people.csv", "plan.toml"}
    assert making.checksums(earlier) == making.checksums(out)


def test_a_labelled_file_keeps_its_codes_and_unreliable_figures_can_be_suppressed(tmp_path, capsys):
    more = '[output]\nformat = "dta"\n[reliability]\nsuppress = true\n'
    more += '[[tables]]\nname = "t"\nmean = "age"\nby = "town"'
    plan, given = place(tmp_path, SMALL.replace("csv", "sav") + more), households()
    given["smoker"] = given.smoker.map({"no": 5.0, "yes": 7.0})
    pyreadstat.write_sav(
        given, tmp_path / "people.sav", variable_value_labels={"smoker": {5: "no", 7: "yes"}}
    )
    assert not run(capsys, "release", plan, "--out", tmp_path / "a" / "b").status
    stored, meta = pyreadstat.read_dta(tmp_path / "a" / "b" / "completed.dta")
    assert list(stored) == ["town", "age", "smoker", "smoker_imputed"] and set(stored.smoker) == {5, 7}
    assert meta.variable_value_labels["smoker"] == {5: "no", 7: "yes"}
    found = table(tmp_path / "a" / "b", "t")
    assert found[["estimate", "upper", "pooled_estimate"]].isna().sum(axis=1).tolist() == [0, 0, 0, 3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[impute]", "[impute", "not TOML.*line"),
        ("items =", "itens =", "impute: There is no key 'itens'. Did you mean 'items'"),
        ("m = 3", 'm = "3"', "impute: m: '3' should be a whole number"),
        ('file = "people.csv"', "", "'file' is missing"),
        ('"people.csv"', '"absent.csv"', "no such file"),
        ('by = "town"', 'by = "twon"', "table 'by_size'.*Did you mean 'town'"),
        ('name = "by_size"', 'name = "../up"', "cannot name a file"),
        ('name = "by_size"', 'name = "ONSET"', "2 tables are named"),
        ('by = "town"', 'total = "age"', "just one of"),
        ('by = "town"', "at = 0.5", "takes no at"),
        ('by = "town"', "standardize = { town = { city = 1 } }", "no value 'city'"),
        ('by = "town"', 'by = "pet"', "'pet' is missing in 40 rows. Add it to the items"),
        ('"smoker = yes"', '"smoker = oui"', "no value 'oui'"),
        ('"smoker = yes"', "\"__import__('os').getpid()\"", "no column"),
        ('"smoker = yes"', '"onset > 3"', "depend on one another"),
        ('onset = [10, "age"]', "pet = [0, 1]", "needs 'pet' to be imputed"),
        ('onset = [10, "age"]', "onset = [10]", "lowest and highest"),
        ("rent = -1 }", "rent = -1 }, cuts = [1]", "sum takes no cuts"),
        ("rent = -1 }", "pet = -1 }", "'pet' is missing"),
        ('withhold = "register"', 'withhold = "household"', "design.csv would show 'household'"),
    ],
)
def test_a_fault_in_the_plan_is_named_before_any_imputation(tmp_path, old, new, message):
    assert old in PLAN
    with pytest.raises(gs.DataError, match=message):
        making.check_plan(place(tmp_path, PLAN.replace(old, new)))


@pytest.mark.parametrize(
    ("label", "value", "rule"),
    [
        ("onset", 200, "at most age"),
        ("onset", np.nan, "filled in"),
        ("rent", -5, "same within"),
        ("left", 1, "follows"),
    ],
)
def test_a_broken_rule_would_stop_the_release(out, label, value, rule):
    survey = Survey(read_plan(out.parent / "plan.toml")[0])
    completed = pd.read_csv(out / "completed.csv")
    flags = {name: completed[f"{name}_imputed"].to_numpy() for name in survey.imputed}
    check_rules(survey, completed, flags)
    completed.loc[flags[label].argmax(), label] = value
    with pytest.raises(gs.DataError, match=rule):
        check_rules(survey, completed, flags)


GIVEN = pd.DataFrame({"a": [1, 2, 4, np.nan], "b": [3, 5, 2, 1], "g": ["u", "u", "v", "v"]})


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({"sum": ["a", "b"], "plus": 1}, [5, 8, 7, None]),
        ({"sum": ["a"], "over": "g"}, [3, 3, None, None]),
        ({"product": {"b": 1, "a": -2}, "times": 10, "round": 0}, [30, 12, 1, None]),
        ({"bands": "a", "cuts": [2, 4]}, ["under 2", "2 to under 4", "4 or more", None]),
        ({"recode": "a", "groups": {"low": [1, 2], "high": [4]}}, ["low", "low", "high", None]),
        ({"all": ["a > 1", "b > 1"]}, [False, True, True, False]),
        ({"any": ["a > 1", "g = u"]}, [True, True, True, None]),
    ],
)
def test_derived_columns(form, expected):
    values = Derived(**form).formula(GIVEN).compute(GIVEN)
    assert [None if pd.isna(value) else value for value in values] == expected


@pytest.mark.parametrize(
    "levels",
    [
        ["0-4999", "5000-9999", "10000-14999", "more 99999", "Refused"],
        ["<5", "5", ">5", "10+"],
        ["Less than $9,500", "$9,500 to $19,999", "$100,000 or more"],
        ["-10 to -5", "-5 to 0", "0.125 to 0.5", "0.5 to 2", "12.0_18.5"],
        ["8th Grade", "College", "High School"],
    ],
)
def test_natural_order(levels):
    assert natural_order(levels[::-1]) == levels
