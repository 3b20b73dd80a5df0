import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs
from tests.cli.running import run

QUICK = "--m", 2, "--sweeps", 2


@pytest.fixture
def file(tmp_path, monkeypatch):
    rng, n = np.random.default_rng(0), 150
    age = rng.integers(10, 80, n)
    frame = pd.DataFrame({"home": np.arange(n) // 3, "age": age, "onset": (age * rng.random(n)).round()})
    frame["rent"] = rng.gamma(9, 100, n).round()[frame.home]
    frame["food+drink"], frame["fuel"] = rng.gamma(5, 20, (2, n)).round(1)
    frame["spent"] = (frame["food+drink"] + frame.fuel).round(1)
    frame["wage"] = np.where(age >= 18, rng.gamma(9, 3, n).round(1), np.nan)
    gappy = frame.mask((rng.random(frame.shape) < 0.15) & (frame.columns != "home"))
    monkeypatch.chdir(tmp_path)
    gappy.to_csv("table.csv", index=False)
    return "table.csv"


def test_the_long_file_holds_what_python_imputes(capsys, file):
    result = run(
        capsys, "impute", file, "--out", "long.parquet", "--columns", "age", "fuel", *QUICK, "--json"
    )
    expected = gs.multiple_impute(gs.read(file), 2, 2, columns=["age", "fuel"])
    for ours, theirs in zip(gs.r.read_long("long.parquet"), expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)
    assert result.json()["still_empty"]["wage"] == gs.read(file).wage.isna().sum()


def test_declared_rules_hold_in_every_completed_table(capsys, file):
    rules = "--bounds onset=0:age fuel=:150 --sum spent=food+drink+fuel"
    rules += " --within rent=home --eligible wage:age>=18"
    assert run(capsys, "impute", file, "--out", "long.csv", *rules.split(), *QUICK).status == 0
    imputations = gs.r.read_long("long.csv")
    assert imputations.imputed("onset").size
    for frame in imputations:
        assert (frame.onset <= frame.age).all() and (frame.groupby("home").rent.nunique() == 1).all()
        np.testing.assert_allclose(frame.spent, frame["food+drink"] + frame.fuel)
        assert (frame.wage.notna() == (frame.age >= 18)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out table.csv", "input"),
        ("--out long.xlsx", ".csv or .parquet"),
        ("--out long.csv --bounds onset=0", "LOW:HIGH"),
        ("--out long.csv --bounds onset=0:Age", "Did you mean 'age'"),
        ("--out long.csv --sum spent", "has no '='"),
        ("--out long.csv --within rent=home rent=age", "twice"),
        ("--out long.csv --eligible age>=18", "names no column"),
        ("--out long.csv --family poisson", "--outcome"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(capsys, file, tmp_path, arguments, message):
    result = run(capsys, "impute", file, *arguments.split())
    assert result.status == 2 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == [file]


def test_a_table_without_gaps_is_saved_and_reported(capsys, file, tmp_path):
    gs.read(file).dropna().to_csv("whole.csv", index=False)
    result = run(capsys, "impute", "whole.csv", "--out", "long.csv", "--report", "report.html", *QUICK)
    assert "0 cells" in result.out and "0 cells" in (tmp_path / "report.html").read_text(encoding="utf-8")
