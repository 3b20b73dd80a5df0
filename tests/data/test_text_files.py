import bz2
import gzip
import lzma
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gapsmooth as gs
from gapsmooth.data.detection import split_limits
from gapsmooth.data.features import Features

CLEAN = "id,région,age,income\n007,Île,34,1234.5\n008,Nord,51,\n009,Sud,29,-20.25\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009"],
        "région": ["Île", "Nord", "Sud"],
        "age": [34, 51, 29],
        "income": [1234.5, np.nan, -20.25],
    }
)
FRENCH = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": FRENCH,
    "thousands spaces": FRENCH.replace("1234", "1\u202f234"),
    "thousands points": FRENCH.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": FRENCH.replace("1234,5", "1234,5 €"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "byte-order mark": "\ufeff" + FRENCH,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Enquête, 2024\n\n" + FRENCH,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + FRENCH,
    "blank ending": CLEAN + "\n,,,\n  \n",
    "separator after every line": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("\n", ",\n", 1),
    "separator after the rows": CLEAN.replace("\n", ",\n").replace("income,", "income"),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("Nord", '"Nord"'),
    "separate accent": CLEAN.replace("Î", "I\u0302"),
    **{
        f"missing as {word}": CLEAN.replace("51,", f"51,{word}")
        for word in ("NA", ".", "n/a", ".b", "._", "-nan", "#N/A", " ")
    },
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")

    def read_text(content, name="table.csv", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return gs.read(folder / name, **options)

    return read_text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_read_as_the_clean_file(read, form):
    assert_frame_equal(read(SAME[form]), EXPECTED)


def test_the_extension_does_not_override_the_separator(read):
    assert_frame_equal(read(FRENCH, "table.TSV"), EXPECTED)


def test_blank_rows_inside_the_table_are_left_out_with_notice(read):
    with pytest.warns(gs.GapsmoothWarning, match="line 3, 4"):
        assert_frame_equal(read(CLEAN.replace("008", "\n,,,\n008")), EXPECTED)


def test_a_blank_line_in_one_column_is_a_missing_value(read):
    np.testing.assert_array_equal(read("y\n1\n\n3\n").y, [1, np.nan, 3])


# The file, what the message says, the options that settle it, and then the values of y.
AMBIGUOUS = {
    "point": ("x;y\na;1.234\nb;12\n", r"'1.234' on line 2.*--decimal", {"decimal": ","}, [1234, 12]),
    "comma": ('x,y\na,"1,234"\nb,12\n', r"'1,234' on line 2.*--decimal", {"decimal": "."}, [1234, 12]),
    "quoted comma": ('x,y\na,"1,2"\nb,3\n', r"'1,2' on line 2.*--decimal", {"decimal": ","}, [1.2, 3]),
    "both marks": (
        "x;y\n1.1;2,5\n1.2;3,5\n",
        r"'2,5' on line 2.*'1.1' on line 2",
        {"text_columns": ["x"]},
        [2.5, 3.5],
    ),
    "codes with points": (
        "x;y\n1.1;2,125\n1.2;3,250\n",
        r"'2,125' on line 2.*--decimal",
        {"text_columns": "x", "decimal": ","},
        [2.125, 3.25],
    ),
    "stray word": (
        'x,y\n"a\nb",1.5\nc,refused\nd,2\n',
        r"'refused' on line 4.*--missing-code",
        {"missing_codes": {"y": "refused"}},
        [1.5, np.nan, 2],
    ),
    "units": ("x,y\n,kg\na,1\nb,2\n", r"'kg' on line 2.*--skip-row 2", {"skip_rows": [2]}, [1, 2]),
    "total": ("x,y\na,1\nb,2\nTotal,3\n", r"'Total' on line 4.*--skip-row 4", {"last_row": 3}, [1, 2]),
    "subtotals": (
        "x,y\na,1\nTotal,1\nb,2\nTotal,2\n",
        r"'Total' on line 5.*--skip-row",
        {"skip_rows": [3, 5]},
        [1, 2],
    ),
    "bare total": (
        "x,y\na,1\nb,2\nc,4\nd,8\n,15\n",
        r"sum of other rows stands on line 6.*--keep-totals",
        {"last_row": 6},
        [1, 2, 4, 8, 15],
    ),
    "note": ("x,y\na,1\nb,2\nSource: INSEE,\n", r"line 4.*--skip-row 4", {"last_row": 3}, [1, 2]),
    "short row": (
        "x,y,z\na,1,u\nb,2\nc,3,v\n",
        r"Line 3 \('b,2'\) splits at ',' into 2, not 3",
        {"skip_rows": 3},
        [1, 3],
    ),
    "long row": (
        "x,y\na,1\nb,2,5\nc,3\n",
        r"Line 3 \('b,2,5'\) splits at ',' into 3",
        {"skip_rows": 3},
        [1, 3],
    ),
    "years as names": ("y,2020\n1,2\n", r"'2020'.*--header-row 1", {"header_row": 1}, [1]),
    "group names": ("g,g\nx,y\na,1\n", r"named 'g' on line 1.*--header-row", {"header_row": 2}, [1]),
    "windows": ("x,y\né,1\n".encode("cp1252"), r"Line 2 .*--encoding", {"encoding": "cp1252"}, [1]),
    "utf-16": ("x\ty\né\t1\n".encode("utf-16"), r"Line 1 .*utf-16", {"encoding": "utf-16"}, [1]),
    "day or month": (
        "x,y\na,01/02/2024\n",
        r"'01/02/2024' on line 2.*--date-format",
        {"date_format": "%d/%m/%Y"},
        pd.to_datetime(["2024-02-01"]),
    ),
    "short year": (
        "x,y\na,31/01/24\n",
        r"'31/01/24' on line 2.*--date-format",
        {"date_format": "%d/%m/%y"},
        pd.to_datetime(["2024-01-31"]),
    ),
}


@pytest.mark.filterwarnings("ignore:.*cannot be used as read")
@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguous_file_is_refused_until_an_option_settles_it(read, case):
    content, message, options, values = AMBIGUOUS[case]
    with pytest.raises(gs.DataError, match=message):
        Features.from_frame(read(content))
    np.testing.assert_array_equal(read(content, **options).y, values)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("\n \n", {}, "no table"),
        ("x,y\n", {}, "no rows"),
        ('x,y\n1,a\n2,"5 inch\n3,b\n4,c\n', {}, "quotation mark on line 3"),
        ("x,y\na,2024-01-31\nb,2024-02-30\n", {}, "'2024-02-30' on line 3"),
        ("x;y\na;1,5\nb;2,5\nc;3.5\n", {}, "'3.5' on line 4"),
        ("x,y\na,12%\nb,15%\nc,0.2\n", {}, "'0.2' on line 4"),
        ("x,y\na,$12\nb,$15\nc,€9\n", {}, "'€9' on line 4"),
        (CLEAN, {"decimal": ","}, "'1234.5' on line 2"),
        (CLEAN, {"missing_codes": {"incme": [9]}}, "Did you mean 'income'"),
        (CLEAN, {"header_row": 40}, "no names on line 40"),
        (CLEAN, {"header_row": -1}, "line numbers"),
        (CLEAN, {"encoding": "klingon"}, "unknown"),
        (CLEAN, {"sheet": 2}, "--sheet.* is for .xlsx"),
        (b"PK\x03\x04\xff", {"name": "table.docx"}, "extension"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot be used as read")
def test_a_fault_is_named(read, content, options, message):
    with pytest.raises(gs.DataError, match=message):
        Features.from_frame(read(content, **options))


@pytest.mark.parametrize(
    "cells",
    [
        ["12345678901234567891", "12345678901234567892", "3"],
        ["01", "2A", "75"],
        ["0x1F", "0x20", "0x21"],
        ["1", "2", "3", "4 or more", "4 or more"],
        ["None", "Some", "N/A"],
        ["=1+1", "<b>x</b>", "l'eau"],
    ],
)
def test_identifiers_and_answers_stay_as_written(read, cells):
    assert read("y,x\n" + "".join(f"{cell},u\n" for cell in cells)).y.tolist() == cells


@pytest.mark.parametrize(
    "day",
    [
        "2024-01-31",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024",
        "31jan2024",
        "31JAN2024:00:00:00",
        "31 January 2024",
    ],
)
def test_dates_that_allow_one_reading_are_dates(read, day):
    assert read(f"x,y\na,{day}\nb,\n").y.tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]


def test_booleans_keep_their_gaps(read):
    assert read("x,y\na,TRUE\nb,\nc,false\n").y.tolist() == [True, pd.NA, False]


def test_evidence_far_down_the_file_counts(read):
    rows = "a;1,250;5\n" * 3000
    frame = read(f"x;y;z\n{rows}b;0,5;05\n")
    assert (frame.y[0], frame.z[0], frame.z[3000]) == (1.25, "5", "05")


def test_missing_codes_match_any_spelling_and_only_their_column(read):
    frame = read("age,y,zone\n97,97.0,09\n30,45,01\n", missing_codes={"y": ["97"], "zone": 9})
    assert frame.isna().to_numpy().tolist() == [[False, True, True], [False] * 3]
    assert read("x,y\n-9,1\n2,-9\n", missing_codes=[-9]).isna().sum().tolist() == [1, 1]


def test_namibia_is_not_lost_silently(read):
    content = "country,y\nFR,1\nNA,2\n"
    with pytest.raises(gs.DataError, match="Namibia"), pytest.warns(gs.GapsmoothWarning):
        gs.Design(read(content)).mean("y", by="country")
    assert read(content, missing_codes=["NA"]).country.isna().tolist() == [False, True]
    assert read(content, text_columns=["country"]).country.tolist() == ["FR", "NA"]


def test_two_spellings_of_a_category_draw_a_warning(read):
    with pytest.warns(gs.GapsmoothWarning, match="'Nord' and 'NORD'"):
        read("x,y\nNord,1\nNord,5\nNORD,2\n")


def test_a_file_without_a_header_keeps_its_first_row(read):
    assert read("1,2\n3,4\n", header_row=0).to_dict("list") == {"column 1": [1, 3], "column 2": [2, 4]}


@given(
    st.lists(
        st.tuples(st.floats(-1e12, 1e12), st.text("ab ,;'\"\n\t|é", max_size=6)), min_size=1, max_size=8
    ),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
)
def test_what_pandas_writes_is_read_exactly_or_refused(read, rows, dialect):
    frame = pd.DataFrame([(y, f"<{text}>") for y, text in rows], columns=["y", "text"])
    content = frame.to_csv(sep=dialect[0], decimal=dialect[1], index=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gs.GapsmoothWarning)
        try:
            result = read(content)
        except gs.DataError:
            result = read(content, separator=dialect[0], decimal=dialect[1], last_row=100)
    assert result.to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("name", ["apipop", "nhanes_voc_1999_2000", "nomad_hplc", "swissmunicipalities"])
def test_real_files_agree_with_pandas(data_folder, name):
    path = data_folder / f"{name}.csv"
    expected = pd.read_csv(path, dtype={"cds": str})
    assert_frame_equal(
        gs.read(path).select_dtypes("number"),
        expected.select_dtypes("number"),
        check_dtype=False,
        rtol=1e-13,
    )


def test_a_text_file_may_be_split_at_spaces(read):
    assert read('"y" "x"\n1 "a b"\n3 "c"\n', "table.txt").to_dict("list") == {"y": [1, 3], "x": ["a b", "c"]}


WRITE_TABLE = '"id" "my age" "y"\n"1" "007" 34 1.5\n"2" "008" NA 2.25\n"5" "009" 29 NA\n'
ROW_NAMED = pd.DataFrame(
    {"column 1": [1, 2, 5], "id": ["007", "008", "009"], "my age": [34, np.nan, 29], "y": [1.5, 2.25, np.nan]}
)


def written_by_r(separator):
    return WRITE_TABLE.replace(" ", separator).replace(f"my{separator}", "my ")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("separator", " \t;,")
def test_rs_row_names_are_a_column_of_their_own(read, separator):
    assert_frame_equal(read(written_by_r(separator), "table.txt"), ROW_NAMED)


def test_row_names_before_an_empty_last_column_shift_nothing(read):
    frame = read('"x";"y"\n"1";30;\n"2";45;\n')
    assert frame.x.tolist() == [30, 45] and frame.y.isna().all()


def test_unquoted_row_names_might_be_a_column_without_its_name(read):
    with pytest.raises(gs.DataError, match="row names"):
        read(written_by_r("\t").replace('"', ""))


@pytest.mark.parametrize("content", ["id,y\n1,1,5\n2,2,5\n", "g;y\na;1;5\na;2;5\n"])
def test_other_long_rows_are_not_taken_to_have_names(read, content):
    with pytest.raises(gs.DataError, match=r"Line 2 .* into 3"):
        read(content)


# Few values and a decimal comma: as plain text, these columns would pass for categories.
STRAY = "y;hours;day\n1;1,5;01/02/2024\n2;refused;03/04/2024\n6;1.234,5;\n"


@pytest.mark.parametrize(
    "use",
    [
        lambda frame, label: gs.Design(frame).mean(label),
        lambda frame, label: gs.Design(frame).mean("y", by=label),
        lambda frame, label: gs.Design(frame, weights=label),
        lambda frame, label: gs.Design(frame, clusters=label),
        lambda frame, label: gs.impute(gs.Design(frame), label, "y"),
        lambda frame, label: gs.multiple_impute(frame[["y", label]]),
        lambda frame, label: gs.regress(frame, "y", label),
        lambda frame, label: gs.Linear().fit(pickle.loads(pickle.dumps(frame[[label]])), frame.y),
    ],
)
def test_a_cell_that_is_not_understood_matters_only_where_its_column_is_used(read, use):
    with pytest.warns(gs.GapsmoothWarning, match="'hours', 'day' cannot be used"):
        frame = read(STRAY)
    assert float(gs.Design(frame).mean("y")) == 3
    for label, message in {"hours": "'refused' on line 3", "day": "day or the month"}.items():
        with pytest.raises(gs.DataError, match=message):
            use(frame, label)


@pytest.mark.filterwarnings("ignore:.*cannot be used as read")
def test_a_stray_word_can_be_mended_in_the_frame(read):
    frame = read(STRAY)
    assert float(gs.Design(frame.replace({"hours": {"refused": 4}})).total("hours")) == 1240
    assert float(gs.Design(frame.drop(index=1)).total("hours")) == 1236


@pytest.mark.parametrize(
    "content",
    ["x,y\n,kg\n1,5\n2,6\n", "x,y\n1,5\nx,y\n2,6\n", "x,y\n1,5\nDraft,\n2,6\n", "x,y\n1,5\n2,7\nAll,6\n"],
)
def test_a_row_that_may_be_no_data_stops_the_read(read, content):
    with pytest.raises(gs.DataError, match="--skip-row"):
        read(content)


@pytest.mark.parametrize(("name", "pack"), [("csv.gz", gzip), ("CSV.BZ2", bz2), ("txt.xz", lzma)])
def test_compressed_text_reads_as_the_text(read, name, pack):
    packed = pack.compress(FRENCH.encode())
    assert_frame_equal(read(packed, f"table.{name}"), EXPECTED)
    with pytest.raises(gs.DataError, match="Is it whole"):
        read(packed[:-9], f"table.{name}")


@pytest.mark.parametrize("name", ["table.zip", "table.dat", "table"])
def test_any_other_extension_is_text(tmp_path, name):
    EXPECTED.to_csv(tmp_path / name, index=False)
    assert_frame_equal(gs.read(tmp_path / name), EXPECTED)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (EXPECTED.to_string(index=False), {}),
        (EXPECTED.to_string(), {}),
        (EXPECTED.to_string(index=False, na_rep=""), {}),
        (EXPECTED.to_csv(sep=" ", index=False), {}),
        (EXPECTED.to_csv(sep=" ", index=False, na_rep=".").replace(" ", "   "), {}),
        ("A survey of three people\n\n" + EXPECTED.to_string(index=False, na_rep=""), {"header_row": 3}),
    ],
)
def test_columns_may_be_aligned_with_spaces(read, content, options):
    assert_frame_equal(read(content, "table.txt", **options)[list(EXPECTED)], EXPECTED)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content", ["id,y\n1,< 0.05\n2,0.5\n3,\n4,>=9\n", "id;y\n1;<0,05\n2;0,5\n3;\n4;≥9\n"]
)
def test_a_detection_limit_follows_its_row_and_is_never_a_number_or_a_gap(read, content):
    frame = read(content)
    with pytest.raises(gs.DataError, match="detection limit") as refusal:
        gs.Design(frame).mean("y")
    assert "missing" not in str(refusal.value)
    with pytest.raises(TypeError):
        frame.y.mean()
    moved = pickle.loads(pickle.dumps(frame[["id"]][::-1].merge(frame)))
    for table in (moved, read(moved.to_csv(index=False)), moved.astype("string")):
        numbers, limits = split_limits(table)
        np.testing.assert_array_equal(numbers.y, [np.nan, np.nan, 0.5, np.nan])
        assert limits["y"].low.tolist() == [9, -np.inf, -np.inf, -np.inf]
        assert limits["y"].high.tolist() == [np.inf, np.inf, np.inf, 0.05]


@pytest.mark.parametrize("cells", [["1", "2", ">2", ">2"], ["<100", ">=100"], ["<18", "18-64", "65+"]])
def test_bands_are_not_detection_limits(read, cells):
    frame = read("y,x\n" + "".join(f"{cell},u\n" for cell in cells))
    assert frame.y.tolist() == cells and not split_limits(frame)[1]
