import datetime
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

import gapsmooth as gs

FROM_R = Path(__file__).parents[2] / "r_compat" / "recorded" / "files"
SAS = Path(__file__).parent / "sas"


def cells(series):
    return [None if pd.isna(value) else value for value in series]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.filterwarnings("error::gapsmooth.GapsmoothWarning")
@pytest.mark.parametrize("suffix", ["sav", "dta", "rds"])
def test_labels_and_declared_missing_values_are_honoured(suffix):
    frame = gs.read(FROM_R / f"labelled.{suffix}")
    assert cells(frame.sex) == ["male", "female", None, "female"]
    assert list(frame.sex.cat.categories) == ["male", "female"]
    np.testing.assert_array_equal(frame.income, [30.5, np.nan, 45, np.nan])
    assert frame.age.tolist() == [34, 80, 51, 29]


def test_codes_can_be_kept_and_a_label_can_be_declared_missing():
    path = FROM_R / "labelled.sav"
    assert cells(gs.read(path, value_labels=False).sex) == [1, 2, None, 2]
    assert cells(gs.read(path, {"sex": "male"}).sex) == [None, "female", None, "female"]


def test_an_undeclared_refusal_in_a_quantity_stops_its_use(tmp_path):
    frame = pd.DataFrame({"hours": [10.0, 35, 40, 77]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"hours": {77: "Refused"}})
    with pytest.raises(gs.DataError, match=r"77.*Refused"), pytest.warns(gs.GapsmoothWarning):
        gs.Design(gs.read(tmp_path / "a.sav")).mean("hours")
    assert cells(gs.read(tmp_path / "a.sav", ["Refused"]).hours) == [10, 35, 40, None]
    assert gs.read(tmp_path / "a.sav", value_labels=False).hours.tolist() == [10, 35, 40, 77]


def test_codes_that_share_a_label_stay_apart_and_in_order(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"q": [3.0, 1, 2]}),
        tmp_path / "a.sav",
        variable_value_labels={"q": {1: "low", 2: "high", 3: "high"}},
        variable_measure={"q": "ordinal"},
    )
    assert gs.read(tmp_path / "a.sav").q.dtype == pd.CategoricalDtype(["low", "high (2)", "high (3)"], True)


@pytest.mark.parametrize("suffix", ["xpt", "sas7bdat"])
def test_sas_zeros_special_missing_values_and_dates(suffix):
    frame = gs.read(FROM_R / f"plain.{suffix}", {"income": [99999]})
    assert frame.id.tolist() == ["007", "008", "009", "010"]
    np.testing.assert_array_equal(frame.income, [0, 1234.5, np.nan, np.nan])
    assert frame.day[2] == pd.Timestamp("1959-12-31")


def test_r_types_keep_their_values_and_gaps():
    frame = gs.read(FROM_R / "plain.rds")
    assert cells(frame["count"]) == [4, None, 0, 2147483647]
    assert cells(frame.agreed) == [True, None, False, True]
    assert cells(frame.town) == ["Orléans", None, "NA", "Lyon"]
    assert cells(frame.region) == ["south", "north", None, "south"]
    assert frame.health.dtype == pd.CategoricalDtype(["poor", "fair", "good"], ordered=True)
    assert cells(frame.day)[:2] == [pd.Timestamp("2024-01-31"), None]
    assert frame.moment[0] == pd.Timestamp("2024-01-31 12:30", tz="UTC")
    assert cells(frame.key) == [9007199254740993, None, 1, 2]
    with pytest.raises(gs.DataError, match="not a data frame"):
        gs.read(FROM_R / "list.rds")


def test_parquet_keeps_long_identifiers_beside_gaps_and_a_named_index(tmp_path):
    pyarrow.parquet.write_table(pa.table({"id": [2**53 + 1, None, 9]}), tmp_path / "a.parquet")
    assert cells(gs.read(tmp_path / "a.parquet", [9]).id) == [2**53 + 1, None, None]
    pd.DataFrame({"y": [1, 2]}, pd.Index([5, 6], name="id")).to_parquet(tmp_path / "b.parquet")
    assert gs.read(tmp_path / "b.parquet").id.tolist() == [5, 6]


def test_a_sheet_with_a_title_and_numbers_typed_as_text(tmp_path):
    day = datetime.datetime(2024, 2, 1)
    rows = [["Survey"], [], ["id", "y", "day"], ["007", 1.125, day], ["008", "2,5", None], ["009", "NA", day]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows)
    with pytest.raises(gs.DataError, match=r"'2,5' on row 5.*decimal"):
        gs.read(path)
    frame = gs.read(path, decimal=",")
    assert [cells(frame[name]) for name in frame] == [
        ["007", "008", "009"],
        [1.125, 2.5, None],
        [day, None, day],
    ]


def test_two_tables_need_a_choice_of_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", first=[["x", "y"], [1, 2]], second=[["x", "y"], [3, 4]])
    with pytest.raises(gs.DataError, match=r"'first', 'second'.*--sheet"):
        gs.read(path)
    assert gs.read(path, sheet="second").y[0] == gs.read(path, sheet=3).y[0] == 4


@pytest.mark.parametrize(
    ("cell", "message"), [("=A2*2", "no saved result"), ("#DIV/0!", "'#DIV/0!' on row 4")]
)
@pytest.mark.filterwarnings("ignore:.*cannot be used as read")
def test_a_cell_without_a_result_is_not_taken_for_nonresponse(tmp_path, cell, message):
    path = workbook(tmp_path / "a.xlsx", data=[["x", "y"], [1, 2], [3, 4], [5, cell]])
    with pytest.raises(gs.DataError, match=message):
        gs.Design(gs.read(path)).mean("y")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sav", "xpt", "sas7bdat", "rds"])
def test_a_file_in_another_format_is_a_data_error(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("x,y\n1,2\n")
    with pytest.raises(gs.DataError, match="cannot be read as"):
        gs.read(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("name", ["labelled.sav", "labelled.dta", "plain.rds"])
def test_a_file_cut_short_is_a_data_error(tmp_path, name):
    content = (FROM_R / name).read_bytes()
    (tmp_path / name).write_bytes(content[:-20] if name.endswith("sav") else content[: len(content) * 2 // 3])
    with pytest.raises(gs.DataError):
        gs.read(tmp_path / name)


def test_an_absent_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(gs.DataError, match=r"gapsmooth\[files\]"):
        gs.read(FROM_R / "labelled.sav")


def test_format_libraries_load_only_when_needed():
    code = "import sys, gapsmooth.data.files; print({'openpyxl', 'pyreadstat', 'rdata'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_formula_is_read_as_its_saved_result(tmp_path):
    workbook(tmp_path / "a.xlsx", data=[["x", "y"], [1, "=A2*2"], [2, '=""']])
    with zipfile.ZipFile(tmp_path / "a.xlsx") as unsaved, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as saved:
        for name in unsaved.namelist():
            content = re.sub(rb"A2\*2</f><v( ?/|></v)>", b"A2*2</f><v>2</v>", unsaved.read(name))
            saved.writestr(name, content.replace(b'<c r="B3">', b'<c r="B3" t="str">'))
    assert cells(gs.read(tmp_path / "b.xlsx").y) == [2, None]


def test_a_sas_catalog_labels_its_formats_whatever_their_width():
    frame = gs.read(SAS / "survey.sas7bdat", catalog=SAS / "formats.sas7bcat")
    assert frame.to_dict("list") == {
        "sex": ["male", "female", "female", "male"],
        "partner": ["female", "male", "female", "male"],
        "age": [34, 80, 51, 29],
        "hours": [35, 40, 10, 0],
    }
    assert gs.read(SAS / "survey.sas7bdat").sex.tolist() == [1, 2, 2, 1]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("plain.sas7bdat", {"catalog": SAS / "formats.sas7bcat"}, "No variable has a format"),
        ("plain.sas7bdat", {"catalog": SAS / "absent.sas7bcat"}, "absent.sas7bcat"),
        ("labelled.sav", {"catalog": SAS / "formats.sas7bcat"}, "is for .sas7bdat"),
        ("labelled.dta", {"skip_rows": [2]}, "--skip-row.* is for text"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(name, options, message):
    with pytest.raises(gs.DataError, match=message):
        gs.read(FROM_R / name, **options)


def test_a_code_matches_statas_single_precision(tmp_path):
    pd.DataFrame({"y": np.float32([1.5, 99.9])}).to_stata(tmp_path / "a.dta", write_index=False)
    assert cells(gs.read(tmp_path / "a.dta", [99.9]).y) == [1.5, None]


def test_a_column_of_lists_does_not_stop_codes_in_the_others(tmp_path):
    pyarrow.parquet.write_table(pa.table({"y": [1, 9], "ticked": [[1, 2], []]}), tmp_path / "a.parquet")
    assert cells(gs.read(tmp_path / "a.parquet", [9]).y) == [1, None]


def test_r_columns_from_scale_and_addna():
    frame = gs.read(FROM_R / "derived.rds")
    assert frame.scaled.tolist() == [-1, 0, 1]
    assert cells(frame.answer) == ["yes", None, "no"]


def test_r_text_made_from_numbers_keeps_its_gaps_in_a_grouped_tibble():
    frame = gs.read(FROM_R / "grouped.rds")
    assert cells(frame.from_double) == ["1.5", None, "0"]
    assert cells(frame.from_integer) == ["1", None, "2"]
    assert cells(frame.wait) == [pd.Timedelta(hours=1.5), None, pd.Timedelta(hours=30)]


@pytest.mark.parametrize("suffix", ["sav", "xpt"])
def test_durations_pass_24_hours(suffix):
    assert cells(gs.read(FROM_R / f"times.{suffix}").spent.dt.total_seconds()) == [3600, 1e5, None, 2e5]


def test_a_stata_date_may_have_a_tagged_gap():
    assert cells(gs.read(FROM_R / "times.dta").day) == [
        pd.Timestamp("2020-01-01"),
        None,
        None,
        pd.Timestamp("9999-12-31"),
    ]
