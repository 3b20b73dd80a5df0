import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gapsmooth as gs
from tests.cli.releases import households
from tests.cli.running import run
from tests.survey.samples import survey

FRAME = survey().drop(columns="full").assign(stratum=np.arange(400) % 4, psu=np.arange(400) // 50).round(3)
QUICK = ["--y", "y", "--x", "a", "b", "--learner", "linear", "--weights", "w"]


@pytest.fixture
def file(tmp_path):
    FRAME.to_csv(path := tmp_path / "survey.csv", index=False)
    return path


def column(result, estimand, name="estimate"):
    return [row[name] for row in result.json()["y"]["estimates"][estimand]["rows"]]


def python_fit(design, **options):
    return gs.impute(design, "y", ["a", "b"], learner=gs.Linear(), **options)


def test_every_estimand_equals_the_python_call(capsys, file):
    result = run(
        capsys, "estimate", file, *QUICK, "--strata", "stratum", "--clusters", "psu", "--by", "region",
        "--where", "b>=1.2", "stratum!=3", "--ratio", "b", "--quantile", 0.25, 0.5, "--cdf", -1, 4,
        "--contrast", "north", "--shift", -1, 1, "--level", 0.9, "--json",
    )  # fmt: skip
    fit = python_fit(gs.Design(FRAME, "w", "stratum", "psu"))
    scope = {"by": "region", "where": (FRAME.b >= 1.2) & (FRAME.stratum != 3), "level": 0.9}
    expected = {
        "mean": fit.mean(**scope),
        "total": fit.total(**scope),
        "ratio": fit.ratio("b", **scope),
        "quantile": fit.quantile([0.25, 0.5], **scope),
        "cdf": fit.cdf([-1, 4], **scope),
        "contrast": fit.mean(**scope).contrast(reference="north"),
        "sensitivity": fit.sensitivity([-1, 1], **scope),
    }
    for name, estimate in expected.items():
        assert_allclose(column(result, name), estimate.estimate)
        assert_allclose(column(result, name, "upper"), estimate.upper)


def test_calibration_and_generated_replicates(capsys, file, tmp_path):
    (totals := tmp_path / "totals.csv").write_text(
        "variable,level,total\nstratum,0,1000\nstratum,1,1100\nstratum,2,1200\nstratum,3,1300\nb,,9000\n"
    )
    options = ["--clusters", "psu", "--as-replicates", "jackknife", "--calibrate", totals, "--json"]
    known = {"stratum": {0: 1000, 1: 1100, 2: 1200, 3: 1300}, "b": 9000}
    expected = python_fit(gs.Design(FRAME, "w", clusters="psu").as_replicates().calibrate(known)).total()
    assert_allclose(column(run(capsys, "estimate", file, *QUICK, *options), "total", "se"), expected.se)


def test_supplied_replicates_are_named_by_a_pattern(capsys, file):
    design = gs.Design(FRAME, "w", clusters="psu").as_replicates()
    FRAME.join(pd.DataFrame(design.replicates.weights).add_prefix("w")).to_csv(file, index=False)
    result = run(
        capsys, "estimate", file, *QUICK, "--replicate-weights", "w*", "--replicate-type", "JK1", "--json"
    )
    assert_allclose(column(result, "mean", "se"), python_fit(design).mean().se)


def test_the_completed_file_reproduces_the_total(capsys, file, tmp_path):
    result = run(capsys, "estimate", file, *QUICK, "--completed", out := tmp_path / "out.csv", "--json")
    completed = pd.read_csv(out)
    assert completed.y @ completed.w == pytest.approx(column(result, "total")[0])
    assert (completed.y_imputed == FRAME.y.isna()).all()


def test_codes_categories_and_eligibility(capsys, file, tmp_path):
    coded = FRAME.assign(y=np.digitize(FRAME.y, [3, 6]) + 1).mask(FRAME.isna(), 99)
    coded.to_csv(file, index=False)
    options = ["--missing-code", "y=99", "--categorical", "y", "--eligible", "region=west"]
    result = run(
        capsys, "estimate", file, *QUICK, *options, "--completed", out := tmp_path / "out.csv", "--json"
    )
    assert column(result, "mean", "labels") == [[1], [2], [3]]
    filled, west = pd.read_csv(out).y, FRAME.region == "west"
    assert set(filled[west]) == {1, 2, 3}
    assert (filled[~west] == coded.y[~west]).all()


def test_the_report_is_self_contained_and_keeps_labels_as_text(capsys, tmp_path):
    label = "<script>alert(1)</script>"
    FRAME.rename(columns={"y": label}).assign(region=label).to_csv(file := tmp_path / "in.csv", index=False)
    options = ["--y", label, "--by", "region", "--seed", 7, "--report", out := tmp_path / "out.html"]
    assert run(capsys, "estimate", file, *options, "--sensitivity").status == 0
    page = out.read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert 'src="data:image/png' in page
    assert "<th>--seed</th><td>7</td>" in page
    assert not any(text in page for text in ("<script", "http:", "https:", str(tmp_path)))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"w": FRAME.w.mask(FRAME.index == 5, -1)}, [], "'w' is negative"),
        ({"w": FRAME.w.mask(FRAME.index == 5)}, [], "'w' is missing"),
        ({"stratum": FRAME.stratum.mask(FRAME.index == 5)}, ["--strata", "stratum"], "'stratum'"),
        ({"stratum": ["B"] + ["A"] * 399}, ["--strata", "stratum"], "lonely"),
        ({"N": 50}, ["--fpc", "N"], "'N'"),
        ({}, ["--by", "regoin"], "Did you mean 'region'"),
        ({}, ["--where", "region=east"], "no value 'east'"),
        ({}, ["--quantile", 50], "between 0 and 1"),
        ({}, ["--plot", "plot.doc"], "extension"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(capsys, file, change, options, message):
    FRAME.assign(**change).to_csv(file, index=False)
    result = run(capsys, "estimate", file, *QUICK, *options, "--completed", file.with_name("out.csv"))
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert list(file.parent.iterdir()) == [file]


def test_real_nonresponse(capsys, data_folder):
    design = ["--weights", "WTSA2YR", "--strata", "SDMVSTRA", "--clusters", "SDMVPSU"]
    file = data_folder / "nhanes_formaldehyde_2013_2014.csv"
    item = run(capsys, "estimate", file, "--y", "LBXFOR", *design, "--json").json()["LBXFOR"]
    (mean,) = item["estimates"]["mean"]["rows"]
    assert set(item["left_out"]) == {"SEQN", "LBDFORLC"}
    assert mean["n_imputed"] == 575
    # The design has 15 degrees of freedom, but one PSU has hardly a respondent.
    assert 12 <= mean["df"] <= 15
    assert mean["se"] > mean["naive_se"]


def test_the_demo_runs(capsys):
    result = run(capsys, "demo")
    assert result.status == 0
    assert "745 imputed" in result.out


def test_help_imports_no_numeric_library():
    script = (
        "import atexit, sys; from gapsmooth.cli import main\n"
        "atexit.register(lambda: print({'numpy', 'pandas'} & set(sys.modules))); main(['estimate', '--help'])"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--weights" in out
    assert out.endswith("set()\n")


def test_a_condition_after_a_colon_binds_one_item(capsys, tmp_path):
    frame = FRAME.assign(z=FRAME.b.mask(FRAME.index % 5 == 0))
    frame.to_csv(file := tmp_path / "two.csv", index=False)
    result = run(
        capsys, "estimate", file, *QUICK, "--y", "z", "--eligible", "b>1.2", "y:region!=west", "--json"
    )
    for item, asked in (("y", (frame.b > 1.2) & (frame.region != "west")), ("z", frame.b > 1.2)):
        assert result.json()[item]["diagnostics"]["respondents"] == frame[item][asked].count()


def test_every_domain_is_printed(capsys, tmp_path):
    FRAME.assign(area=[f"area{k % 70:02}" for k in range(400)]).to_csv(file := tmp_path / "areas.csv")
    lines = run(capsys, "estimate", file, *QUICK, "--by", "area").out.splitlines()
    assert sum(line.startswith("area") and line[4:6].isdigit() for line in lines) == 2 * 70


def test_a_report_names_files_without_their_folders(capsys, file, tmp_path):
    (totals := tmp_path / "totals.csv").write_text("variable,level,total\n,,5000\n")
    run(capsys, "estimate", file, *QUICK, "--calibrate", totals, "--report", page := tmp_path / "page.html")
    text = page.read_text(encoding="utf-8")
    assert "totals.csv" in text and str(tmp_path) not in text


def test_domains_and_conditions_may_be_imputed_too(capsys, tmp_path):
    (frame := households()).to_csv(file := tmp_path / "people.csv", index=False)
    options = ["--x", "age", "register", "--by", "smoker", "--where", "rent>400", "--json"]
    printed = run(capsys, "estimate", file, "--y", "income", "smoker", "rent", *options).json()
    fits = gs.impute(frame, ["income", "smoker", "rent"], ["age", "register"])
    expected = fits.mean("income", by="smoker", where=lambda table: table.rent > 400)
    assert [row["se"] for row in printed["income"]["estimates"]["mean"]["rows"]] == pytest.approx(expected.se)


def test_no_input_is_overwritten(capsys, tmp_path):
    (totals := tmp_path / "totals.csv").write_text("variable,level,total\n,,9\n")
    options = ["--y", "y", "--calibrate", totals, "--completed", totals]
    assert "input file" in run(capsys, "estimate", tmp_path / "people.csv", *options).err
