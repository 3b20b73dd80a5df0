"""Every warning reaches the summary, the JSON and the report."""

import html

import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs
from tests.cli.running import run

RESPELLED = "spell them alike"


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=120), "area": rng.choice(["Nord", "NORD", "Sud"], 120)})
    frame["y"] = (frame.x + rng.normal(size=120)).mask(rng.random(120) < 0.2)
    frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_warnings_from_reading_designing_and_imputing_are_in_the_summary(file):
    with pytest.warns(gs.GapsmoothWarning) as caught:
        frame = gs.read(file).assign(psu=np.arange(120) % 10, unit=np.arange(120), psus=40, units=30)
        design = gs.Design(frame.assign(high=frame.y > 0), clusters=["psu", "unit"], fpc=["psus", "units"])
        fit = gs.impute(design.as_replicates(), "y", ["x", "high"], learner=gs.Linear())
    assert [warning.filename for warning in caught] == [__file__] * 3
    assert [str(warning.message) for warning in caught] == list(fit.summary().cautions)
    assert not design.frame.attrs["gapsmooth.cautions"][1:]


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(
    "command",
    [
        ["estimate", "--y", "y", "--learner", "linear"],
        ["curve", "--y", "y", "--learner", "linear", "--m", "2"],
        ["impute", "--out", "long.csv", "--m", "2"],
    ],
    ids=lambda words: words[0],
)
def test_a_command_repeats_its_warnings_in_every_output(capsys, file, command, monkeypatch):
    monkeypatch.chdir(file.parent)
    name, *options = command
    printed = run(capsys, name, file, *options, "--report", "report.html")
    assert RESPELLED in printed.err and RESPELLED in " ".join(printed.out.split())
    assert html.unescape((file.parent / "report.html").read_text(encoding="utf-8")).count(RESPELLED) == 1
    described = run(capsys, name, file, *options, "--json").json()
    cautions = described["cautions"] if "cautions" in described else described["y"]["cautions"]
    assert [RESPELLED in caution for caution in cautions] == [True]
