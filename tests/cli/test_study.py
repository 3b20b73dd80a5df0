import json

import pytest
from typer.testing import CliRunner

import gapsmooth as gs
from gapsmooth.cli import app
from gapsmooth.studies.builtin.catalogue import PLANS

QUICK = ["dgh2025", "--scenario", "Y[12]", "--method", "plugin-linear", "--jobs", "1"]


def invoke(*arguments):
    return CliRunner().invoke(app, ["study", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_table_is_markdown_with_published_figures_beside_ours():
    lines = [line for line in invoke(*QUICK, "--replicates", 3).splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in lines)
    assert [row[header.index("RE %") + 1] for row in rows] == ["-", "137", "-", "368"]


def test_json_from_a_resumed_run_holds_the_numbers_of_the_python_call(tmp_path):
    options = [*QUICK, "--seed", 4, "--checkpoint", tmp_path / "saved.jsonl"]
    invoke(*options, "--replicates", 2)
    document = json.loads(invoke(*options, "--replicates", 3, "--json", "--plot", tmp_path / "plot.png"))
    table = gs.studies.run(
        "dgh2025", 3, scenarios=["Y1", "Y2"], methods="plugin-linear", random_state=4, n_jobs=1
    ).to_frame()
    assert [row["rmse"] for row in document["results"]["rows"]] == table.rmse.tolist()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_an_audit_is_shown_again_from_its_checkpoint_and_a_draw_is_rerun_alone(tmp_path):
    options = [
        "audit",
        "--only",
        "route=impute",
        "--only",
        "rows=100",
        "--only",
        "question=mean",
        "--seed",
        2,
    ]
    saved, picture = tmp_path / "audit.jsonl", tmp_path / "pairs.svg"
    printed = invoke(*options, "--replicates", 1, "--jobs", 1, "--checkpoint", saved)
    assert invoke(saved, "--plot", picture) == printed
    assert "all draws" in picture.read_text()
    assert json.loads(invoke(saved, "--json"))["results"]["rows"][0]["draws"] == 1
    estimate = gs.studies.load(saved).answers.estimate.item()
    assert float(invoke(*options, "--draw", 0).splitlines()[-1].split()[3]) == pytest.approx(estimate, 1e-3)


@pytest.mark.parametrize("name", ["audit", *PLANS])
def test_every_study_lists_its_choices(name):
    assert "\nMethods: default" in invoke(name, "--list")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dgh"], "The studies are coverage, dgh2023"),
        ([*QUICK, "--scenario", "Y9"], "no scenario 'Y9'. It has Y1"),
        ([*QUICK, "--method", "magic"], "no method 'magic'"),
        ([*QUICK, "--replicates", -1], "replicates is -1"),
        ([*QUICK, "--plot", "plot.docx"], "extension"),
        (["audit", "--only", "design"], "TRAIT=LEVEL"),
        (["audit", "--only", "design=none,odd"], "levels of design"),
        (["audit", "--pairs", "all", "--plot", "plot.png"], "levels of route"),
        (["audit", "--scenario", "Y1"], "--scenario does not apply to the audit"),
        ([*QUICK, "--only", "rows=100"], "--only does not apply"),
        (["coverage", "--scenario", "swiss", "--data", "nowhere"], "not in nowhere"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gs.DataError, match=message):
        invoke(*arguments, "--checkpoint", "saved.jsonl")
    assert not list(tmp_path.iterdir())
