import json

import numpy as np
import pytest

import gapsmooth as gs
from gapsmooth.cli import main
from gapsmooth.studies.curves_scenarios import clustered
from tests.curves.outcomes import table

PROBLEM = clustered(np.random.default_rng(0))


@pytest.fixture
def run(tmp_path, capsys):
    PROBLEM.incomplete.to_csv(tmp_path / "data.csv", index=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["curve", str(tmp_path / "data.csv"), "--y", "y", "--m", "3", *map(str, arguments)])
        return stop.value.code, capsys.readouterr()

    return run


def test_json_holds_the_librarys_figures_under_a_design(run, tmp_path):
    PROBLEM.grid.to_csv(tmp_path / "grid.csv", index=False)
    design = ["--weights", "weight", "--strata", "stratum", "--clusters", "psu"]
    code, output = run(*design, "--json", "--at", tmp_path / "grid.csv")
    printed = json.loads(output.out)
    curve = gs.regress(PROBLEM.declared(gs.read(tmp_path / "data.csv")), "y", m=3)
    assert code == 0 and list(printed["effects"]) == PROBLEM.x
    band = curve.effect("x1", simultaneous=True)
    assert [row["upper"] for row in printed["effects"]["x1"]["rows"]] == pytest.approx(band.upper.tolist())
    predicted = [row["se"] for row in printed["predictions"]["rows"]]
    assert predicted == pytest.approx(curve.predict(PROBLEM.grid).se.tolist())


def test_it_prints_a_summary_and_saves_the_plot(run, tmp_path):
    code, output = run(
        "--x", "x1", "x2", "--plot", tmp_path / "curve.png", "--report", tmp_path / "curve.html"
    )
    assert "Curve of y" in (tmp_path / "curve.html").read_text(encoding="utf-8")
    assert code == 0 and "3 imputations" in output.out and "<0.0001" in output.out
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--x", "x9"], "no column 'x9'"), (["--missing", "drop"], "Choose"), (["--eligible", "x1"], "filter")],
)
def test_bad_input_exits_with_a_message(run, arguments, message):
    code, output = run(*arguments)
    assert code == 2 and message in output.err


@pytest.mark.parametrize(("condition", "covariates"), [("heavy", ["--x", "x1", "x2"]), ("weight>=2", [])])
def test_eligible_takes_a_column_or_a_comparison(run, tmp_path, condition, covariates):
    frame = PROBLEM.incomplete[["y", "x1", "x2"]].assign(weight=lambda rows: 1 + rows.index % 3)
    frame = frame.assign(heavy=frame.weight >= 2) if condition == "heavy" else frame
    frame.to_csv(tmp_path / "data.csv", index=False)
    _, output = run(*covariates, "--eligible", f"x1:{condition}", "--json")
    curve = gs.regress(frame, "y", covariates[1:] or None, m=3, eligible={"x1": lambda f: f.eval(condition)})
    printed = [row["estimate"] for row in json.loads(output.out)["effects"]["x2"]["rows"]]
    assert printed == pytest.approx(curve.effect("x2").estimate.tolist(), rel=1e-4)


def test_hazards_by_subgroup_are_the_librarys(run, tmp_path):
    frame = (
        table(n=200)
        .rename(columns={"time": "y"})
        .assign(died=lambda f: f.died.map({True: "dead", False: "not"}))
    )
    frame.to_csv(tmp_path / "data.csv", index=False)
    options = ["--event", "died", "--x", "x", "z", "--by", "g", "--average"]
    assert "--event-value" in run(*options)[1].err
    _, output = run(
        *options, "--event-value", "dead", "--json", "--surface", "x:z", "--plot", tmp_path / "a.png"
    )
    printed, curve = (
        json.loads(output.out),
        gs.regress(frame, gs.Survival("y", "died", "dead"), ["x", "z", "g"]),
    )
    ratios = [row["estimate"] for row in printed["comparisons"]["rows"]]
    assert printed["family"] == "cox" and list(printed["effects"]) == ["x", "z"]
    assert ratios == pytest.approx(curve.effects(average=True, by="g").estimate.tolist(), rel=1e-4)
