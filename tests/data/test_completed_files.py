import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

import gapsmooth as gs
from gapsmooth.data.files import atomic_path, check_output, write_completed

FROM_R = Path(__file__).parents[2] / "r_compat" / "recorded" / "files"
OUTPUTS = ["csv", "tsv", "parquet", "xlsx", "dta", "sav"]


def complete(source, path, fills, **options):
    """Fill every gap of some columns with one value, and write the result."""
    frame = gs.read(source, **options)
    masks = {label: frame[label].isna() for label in fills}
    for label, value in fills.items():
        frame[label] = frame[label].astype(object).mask(masks[label], value).infer_objects()
        frame[f"{label}_imputed"] = masks[label]
    write_completed(source, path, frame, masks, **options)
    return frame


def cells(series):
    return [None if pd.isna(value) else value for value in series]


@pytest.mark.filterwarnings("ignore:Blank rows")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_keeps_every_byte_but_the_filled_cells(tmp_path, encoding):
    lines = [
        ("Enquête", "Enquête"),
        ('"id";note;y;z', '"id";note;y;z;y_imputed'),
        ('007;"a;""b""\nc";99999;1,50', '007;"a;""b""\nc";0,1;1,50;TRUE'),
        ("", ""),
        ('008; =1+1 ;"1 200,00";NA', '008; =1+1 ;"1 200,00";NA;FALSE'),
        ("009;é;;99999", "009;é;0,1;99999;TRUE"),
        ("Total;;;", "Total;;;"),
    ]
    before, after = ("\r\n".join(each).encode(encoding) for each in zip(*lines, strict=True))
    (tmp_path / "in.csv").write_bytes(before)
    options = {"missing_codes": [99999], "last_row": 7, "encoding": encoding.removesuffix("-sig")}
    complete(tmp_path / "in.csv", tmp_path / "out.csv", {"y": 0.1}, **options)
    assert (tmp_path / "out.csv").read_bytes() == after


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("x,y\na,12%\nb,\n", 7.5, "7.5%"),
        ("x,y\na,31/01/2024\nb,\n", pd.Timestamp("2024-03-02"), "02/03/2024"),
        ('x,y\na,"u, v"\nb,\n', "u, v", '"u, v"'),
        ("x,y\na,4\nb,\n", 5.0, "5"),
    ],
)
def test_a_filled_cell_is_spelled_like_its_column(tmp_path, before, value, after):
    (tmp_path / "in.csv").write_text(before)
    complete(tmp_path / "in.csv", tmp_path / "out.csv", {"y": value})
    assert (tmp_path / "out.csv").read_text().splitlines()[-1] == f"b,{after},TRUE"


@pytest.mark.parametrize("suffix", OUTPUTS)
@pytest.mark.parametrize(
    ("name", "fills"),
    [
        ("labelled.sav", {"sex": "male"}),
        ("labelled.sav", {"income": 0.1 + 0.2}),
        ("labelled.dta", {"sex": "female"}),
        ("labelled.dta", {"income": 0.1 + 0.2}),
        ("labelled.rds", {"sex": "male"}),
        ("plain.sas7bdat", {"income": 1 / 3}),
        ("plain.xpt", {"income": 1 / 3}),
    ],
)
def test_every_format_reads_back_as_the_completed_table(tmp_path, name, fills, suffix):
    expected = complete(FROM_R / name, tmp_path / f"out.{suffix}", fills)
    result = gs.read(tmp_path / f"out.{suffix}")
    assert {label: cells(result[label]) for label in result} == {
        label: cells(expected[label]) for label in expected
    }


@pytest.mark.parametrize("suffix", OUTPUTS)
def test_r_types_can_be_written_in_every_format(tmp_path, suffix):
    complete(FROM_R / "plain.rds", tmp_path / f"out.{suffix}", {"count": 2.5, "health": "fair"})
    result = gs.read(tmp_path / f"out.{suffix}")
    assert cells(result["count"]) == [4, 2.5, 0, 2147483647]
    assert cells(result.health) == ["poor", "good", "fair", "fair"]
    assert cells(result.agreed) == [True, None, False, True]
    assert (str(result.key[0]), result.id[0]) == ("9007199254740993", "007")
    assert result.day[2] == pd.Timestamp("1959-12-31")


@pytest.mark.parametrize(
    ("source", "suffix", "income", "refused"),
    [
        ("sav", "sav", [30.5, -8, 45, -9], -9),
        ("dta", "dta", [30.5, "d", 45, "r"], "r"),
        ("sav", "dta", [30.5, "b", 45, "a"], "a"),
        ("dta", "sav", [30.5, -101, 45, -102], -102),
    ],
)
def test_labels_and_reasons_for_missing_are_kept(tmp_path, source, suffix, income, refused):
    complete(FROM_R / f"labelled.{source}", tmp_path / f"out.{suffix}", {"sex": "female"})
    stored, meta = getattr(pyreadstat, f"read_{suffix}")(tmp_path / f"out.{suffix}", user_missing=True)
    assert (stored.sex.tolist(), stored.income.tolist()) == ([1, 2, 2, 2], income)
    assert meta.variable_value_labels["income"] == {refused: "refused"}
    assert meta.variable_value_labels["age"] == {80: "80 and over"}
    assert meta.column_labels[:2] == ["Sex", "Income"]


def test_parquet_keeps_its_types_where_the_values_allow(tmp_path):
    table = pa.table(
        {
            "kept": pa.array([1, None], pa.int8()),
            "widened": pa.array([1, None], pa.int8()),
            "group": pa.array(["a", None]).dictionary_encode(),
            "agreed": [True, None],
            "other": pa.array([0.1, 99], pa.float32()),
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")
    fills = {"kept": 2.0, "widened": 2.5, "group": "a", "agreed": False}
    complete(tmp_path / "in.parquet", tmp_path / "out.parquet", fills, missing_codes=[99])
    result = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    assert [result[label][1].as_py() for label in fills] == list(fills.values())
    assert (result["kept"].type, result["agreed"].type) == (pa.int8(), pa.bool_())
    assert result["other"].equals(table["other"])


def test_a_workbook_keeps_its_title_formats_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Title"], ["x", "y", "z"], ["a", 1.5, 99], ["b", None, 2]]:
        book.active.append(row)
    book.active["B3"].number_format = "0.00"
    book.create_sheet("notes")["A1"] = "Read me"
    book.save(tmp_path / "in.xlsx")
    complete(tmp_path / "in.xlsx", tmp_path / "out.xlsx", {"y": 2.25}, missing_codes=[99])
    result = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert list(result.active.values)[1:] == [
        ("x", "y", "z", "y_imputed"),
        ("a", 1.5, 99, False),
        ("b", 2.25, 2, True),
    ]
    assert (result.active["A1"].value, result["notes"]["A1"].value) == ("Title", "Read me")
    assert result.active["B3"].number_format == "0.00"


def test_text_never_becomes_a_formula(tmp_path):
    (tmp_path / "in.csv").write_text("=x,y\n=1+1,1\n<b>a</b>,\n#REF!,2\n")
    complete(tmp_path / "in.csv", tmp_path / "out.xlsx", {"y": 1.0})
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in column] == [
        (t, "s") for t in ("=x", "=1+1", "<b>a</b>", "#REF!")
    ]
    with pytest.warns(gs.GapsmoothWarning, match="formula"):
        complete(tmp_path / "out.xlsx", tmp_path / "out.csv", {})
    assert (tmp_path / "out.csv").read_text().splitlines()[:2] == ["'=x,y,y_imputed", "'=1+1,1,FALSE"]


def test_an_observed_cell_cannot_be_filled(tmp_path):
    (tmp_path / "in.csv").write_text("x,y\na,1\nb,\n")
    with pytest.raises(gs.DataError, match="is observed in row 0"):
        write_completed(
            tmp_path / "in.csv", tmp_path / "out.csv", pd.DataFrame({"y": [5, 6]}), {"y": np.ones(2)}
        )


def test_the_input_is_refused_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("y\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(gs.DataError, match="input file"):
            check_output(tmp_path / name, source)


def test_a_path_that_cannot_be_written_is_refused_at_once(tmp_path, monkeypatch):
    (tmp_path / "folder.csv").mkdir()
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind an administrator.
    causes = {
        "a.pdf": "extension",
        "no/a.csv": "does not exist",
        "folder.csv": "ordinary",
        "a.csv": "read-only",
    }
    for name, cause in causes.items():
        with pytest.raises(gs.DataError, match=cause):
            check_output(tmp_path / name, tmp_path / "in.csv")


def test_an_interrupt_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "out.csv") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize(("suffix", "name"), [("dta", "net pay"), ("dta", "long"), ("sav", "net pay")])
def test_a_name_that_the_format_forbids_is_named_and_leaves_no_file(tmp_path, suffix, name):
    (tmp_path / "in.csv").write_text(f"{name},y\n1,1\n2,\n")
    with pytest.raises(gs.DataError, match=f"named {name!r}"):
        complete(tmp_path / "in.csv", tmp_path / f"out.{suffix}", {"y": 1.0})
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta", "sav"])
def test_numbers_filled_among_padded_text_leave_the_padding(tmp_path, suffix):
    (tmp_path / "in.csv").write_text("x,y\na,05\nb,\n")
    complete(tmp_path / "in.csv", tmp_path / f"out.{suffix}", {"y": 12.0})
    assert gs.read(tmp_path / f"out.{suffix}").y.tolist() == ["05", "12"]


def test_stata_dates_keep_their_unit(tmp_path):
    days = pd.to_datetime(["2020-01-31", None, "1959-03-01"])
    frame = pd.DataFrame({"y": [1, None, 2], "day": days, "moment": days, "month": days})
    units = {"day": "td", "moment": "tc", "month": "tm"}
    frame.to_stata(tmp_path / "in.dta", write_index=False, convert_dates=units, version=118)
    complete(tmp_path / "in.dta", tmp_path / "out.dta", {"y": 1.5})
    before, after = (pd.read_stata(tmp_path / name)[list(units)] for name in ("in.dta", "out.dta"))
    pd.testing.assert_frame_equal(after, before)


def test_a_header_that_skips_rs_row_names_stays_one_short(tmp_path):
    (tmp_path / "in.tsv").write_text('"x"\t"y"\n"1"\t5\tNA\n"2"\t6\t2\n')
    complete(tmp_path / "in.tsv", tmp_path / "out.tsv", {"y": 3})
    expected = '"x"\t"y"\ty_imputed\n"1"\t5\t3\tTRUE\n"2"\t6\t2\tFALSE\n'
    assert (tmp_path / "out.tsv").read_text() == expected


@pytest.mark.filterwarnings("ignore:.*cannot be used as read")
@pytest.mark.parametrize("suffix", OUTPUTS)
def test_a_stray_word_in_another_column_is_written_as_it_was(tmp_path, suffix):
    (tmp_path / "in.csv").write_text("id,y,hours\n1,,35\n2,4,refused\n3,5,7.5\n")
    complete(tmp_path / "in.csv", tmp_path / f"out.{suffix}", {"y": 3})
    written = gs.read(tmp_path / f"out.{suffix}", text_columns="hours")
    assert (written.y.tolist(), written.hours.tolist()) == ([3, 4, 5], ["35", "refused", "7.5"])


@pytest.mark.parametrize("suffix", ["sav", "dta", "parquet"])
def test_durations_are_written_whole(tmp_path, suffix):
    complete(FROM_R / "times.sav", tmp_path / f"out.{suffix}", {"spent": pd.Timedelta(hours=25)})
    assert gs.read(tmp_path / f"out.{suffix}").spent.dt.total_seconds().tolist() == [3600, 1e5, 9e4, 2e5]


def test_a_stata_date_keeps_its_tagged_gap_or_takes_a_date(tmp_path):
    for fills, days in [({"y": 2}, [21915, "a", None]), ({"day": pd.Timestamp("1960-01-08")}, [21915, 7, 7])]:
        complete(FROM_R / "times.dta", tmp_path / "out.dta", fills)
        stored, meta = pyreadstat.read_dta(
            tmp_path / "out.dta", user_missing=True, disable_datetime_conversion=True
        )
        assert (cells(stored.day)[:3], meta.original_variable_types["day"]) == (days, "%td")


@pytest.mark.parametrize(
    ("content", "message"),
    [("Age,age,y\n1,2,\n3,4,5\n", "'Age' and 'age'"), (f"x,y\n{'é' * 61},5\nb,\n", "120 bytes")],
)
def test_what_spss_would_lose_is_refused(tmp_path, content, message):
    (tmp_path / "in.csv").write_text(content, encoding="utf-8")
    options = {"text_columns": content.partition(",")[0]}
    with pytest.raises(gs.DataError, match=message):
        complete(tmp_path / "in.csv", tmp_path / "out.sav", {"y": 1}, **options)
    expected = complete(tmp_path / "in.csv", tmp_path / "out.dta", {"y": 1}, **options)
    assert cells(gs.read(tmp_path / "out.dta").iloc[:, 0]) == cells(expected.iloc[:, 0])


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize("length", [300, 3000])
def test_long_text_may_have_gaps(tmp_path, suffix, length):
    (tmp_path / "in.csv").write_text(f"x,y\n{'a' * length},5\n,6\nb,\n")
    complete(tmp_path / "in.csv", tmp_path / f"out.{suffix}", {"y": 1})
    assert cells(gs.read(tmp_path / f"out.{suffix}").x) == ["a" * length, None, "b"]


def test_integers_stay_integers_beside_gaps(tmp_path):
    (tmp_path / "in.csv").write_text("id,gappy,y,large\n1,,,3000000000\n2,7,5,1\n")
    for source, name in [
        ("in.csv", "a.parquet"),
        ("in.csv", "a.dta"),
        ("a.dta", "b.dta"),
        ("a.dta", "b.sav"),
    ]:
        complete(tmp_path / source, tmp_path / name, {"y": 4.0} if source == "in.csv" else {})
        assert gs.read(tmp_path / name).large.tolist() == [3e9, 1]
    names = ["id", "gappy", "y"]
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet", columns=names).schema.types == [pa.int64()] * 3
    types = pyreadstat.read_dta(tmp_path / "b.dta", usecols=names)[1].readstat_variable_types
    assert set(types.values()) == {"int32"}
    assert pyreadstat.read_sav(tmp_path / "b.sav")[1].original_variable_types["gappy"] == "F8.0"


@pytest.mark.filterwarnings("ignore:.*cannot be used as read")
@pytest.mark.parametrize("suffix", OUTPUTS)
def test_a_detection_limit_can_be_filled(tmp_path, suffix):
    (tmp_path / "in.csv").write_text("x,y\na,<0.05\nb,0.5\n")
    completed = pd.DataFrame({"y": [0.02, 0.5]})
    write_completed(tmp_path / "in.csv", tmp_path / f"out.{suffix}", completed, {"y": [True, False]})
    assert gs.read(tmp_path / f"out.{suffix}").y.tolist() == [0.02, 0.5]
