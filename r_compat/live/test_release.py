"""An outside analyst, with a release's files and R alone, gets its standard errors."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gapsmooth.cli.release.making import make_release
from gapsmooth.r.installation import find_r
from r_compat.live.test_setup import blocks, run
from tests import test_manual
from tests.cli.releases import households
from tests.conftest import data_folder  # noqa: F401

PLAN = """
[data]
file = "people.csv"
[impute]
items = ["income", "smoker"]
predictors = ["age", "register"]
m = 3
[[tables]]
name = "own"
total = "income"
by = "town"
[[tables]]
name = "joined"
mean = "income"
by = "smoker"
[design]
weights = "w"
"""
# Text that would be code, if it were written into the script as it stands.
ODD = 'é"); stop("run") #\\'
ANALYSIS = """
suppressMessages(source("out/load.R", chdir = TRUE))
own <- MIcombine(with(designs, svyby(~income, ~town, svytotal)))
joined <- MIcombine(with(designs, svyby(~income, ~smoker, svymean)))
write.csv(data.frame(estimate = c(coef(own), coef(joined)), se = c(SE(own), SE(joined))))
"""
CLUSTERED = 'clusters = "household"\nstrata = "region"\n'


def in_r(code, folder):
    (folder / "analysis.R").write_text(code, encoding="utf-8")
    return run(find_r().home / "bin" / "Rscript", "analysis.R", cwd=folder, LC_ALL="C.UTF-8")


@pytest.mark.parametrize(
    "design",
    [
        CLUSTERED + 'fpc = "households"\ncalibrate = "totals.csv"',
        CLUSTERED + 'calibrate = "counts.csv"\ncalibration = "poststratify"',
        'replicate_weights = "rep*"\nreplicate_type = "JK1"\ncalibrate = "totals.csv"',
        "poisson = true",
    ],
)
def test_load_r_gives_the_pooled_figures_under_each_design(tmp_path, design):
    frame = households().replace({"smoker": {"yes": ODD}})
    frame = frame.assign(region=frame.household % 3, households=3500)
    frame = frame.assign(**{f"rep{k}": frame.w * (frame.household % 10 != k) / 0.9 for k in range(10)})
    frame.to_csv(tmp_path / "people.csv", index=False)
    counts = "variable,level,total\nregion,0,7000\nregion,1,7100\nregion,2,6800\n"
    for name, text in {
        "counts.csv": counts,
        "totals.csv": counts + "age,,1e6\n",
        "plan.toml": PLAN + design,
    }.items():
        (tmp_path / name).write_text(text)
    make_release(tmp_path / "plan.toml", tmp_path / "out", replace=False, n_jobs=1)
    theirs = pd.read_csv(io.StringIO(in_r(ANALYSIS, tmp_path)))
    ours = pd.concat(pd.read_csv(tmp_path / "out" / "tables" / f"{name}.csv") for name in ("own", "joined"))
    assert_allclose(ours[["pooled_estimate", "pooled_se"]], theirs[["estimate", "se"]], 1e-8)


def test_the_tutorials_analyst_gets_our_standard_errors(tmp_path, monkeypatch, request):
    page = "tutorials/release.md"
    test_manual.test_every_block_runs(test_manual.MANUAL / page, tmp_path, monkeypatch, request)
    ending = "write.csv(data.frame(se = unlist(lapply(list(height, obesity, diabetes), SE))), 'se.csv')"
    in_r("\n".join([*blocks("r", page=page), ending]), tmp_path)
    tables = [
        pd.read_csv(tmp_path / "release" / "tables" / f"{name}.csv")
        for name in ("height", "obesity", "diabetes")
    ]
    ours, theirs = pd.concat(tables, ignore_index=True), pd.read_csv(tmp_path / "se.csv")["se"]
    # R lists the levels of education by the alphabet.
    assert_allclose(sorted(ours["pooled_se"]), sorted(theirs), 1e-5)
    assert_allclose(ours["se"], ours["pooled_se"], 0.1)
    assert (ours["se"] == ours["pooled_se"])[ours["method"] == "pooled"].sum() == 9
