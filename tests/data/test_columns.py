import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gapsmooth import DataError
from gapsmooth.data.columns import numeric_values, read_column
from gapsmooth.data.features import Features
from gapsmooth.data.frames import as_frame, get_column

DAYS = [datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 1)]
NUMBERS = [
    *(pd.Series([1, None, 0], dtype=t) for t in ("float32", "Int8", "Float64", "int64[pyarrow]", object)),
    *(pd.Series([True, None, False], dtype=t) for t in ("boolean", "bool[pyarrow]", object)),
    *(pd.Series(["1", None, "0.0"], dtype=t) for t in ("string", "large_string[pyarrow]", object)),
    pd.Series([" 1", " ", 0]),
    pd.Series([1, pd.NA, 0]),
    pd.Series([True, np.nan, False]),
    pd.Series([Decimal(1), None, Decimal(0)]),
    pd.Series([Decimal(1), None, Decimal(0)], dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
    pd.Series([1, np.nan, 0], dtype="Sparse[float]"),
    pd.Series(DAYS),
    pd.Series(DAYS, dtype="date32[pyarrow]"),
    *(pd.Series(pd.to_datetime(DAYS)).astype(t) for t in ("datetime64[s]", "timestamp[us][pyarrow]")),
    pd.Series(pd.to_datetime(DAYS, utc=True)).dt.tz_convert("Europe/Paris"),
    pd.Series(pd.to_datetime(DAYS)).dt.to_period("D"),
    pd.Series(pd.to_timedelta([1, None, 0], unit="D")),
    pd.Series(pd.to_timedelta([1, None, 0], unit="D")).astype("duration[s][pyarrow]"),
]
DICTIONARY = pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))


@pytest.mark.parametrize("series", NUMBERS, ids=lambda series: str(series.dtype))
def test_every_spelling_of_numbers_gives_the_same_floats(series):
    column, values = read_column(series)
    assert column.kind == "numeric"
    np.testing.assert_array_equal(values, [1, np.nan, 0])


@pytest.mark.parametrize("dtype", [object, "string", "large_string[pyarrow]", "category", DICTIONARY])
def test_every_spelling_of_text_gives_the_same_categories(dtype):
    column, values = read_column(pd.Series(["b", None, "a", "b"], dtype=dtype))
    assert (column.kind, column.levels) == ("unordered", ("a", "b"))
    np.testing.assert_array_equal(values, [1, np.nan, 0, 1])


def test_an_arrow_dictionary_is_a_category_and_keeps_its_order():
    array = pa.DictionaryArray.from_arrays([1, None, 0], [30, 10], ordered=True)
    column, values = read_column(pd.Series(pd.arrays.ArrowExtensionArray(array)))
    assert (column.kind, column.levels) == ("ordered", (30, 10))
    np.testing.assert_array_equal(values, [1, np.nan, 0])


def test_a_polars_frame_gives_the_features_of_its_pandas_form():
    data = {"x": [1, None, 3], "group": ["b", "a", None], "day": DAYS, "agreed": [True, None, False]}
    ours = Features.from_frame(as_frame(pl.DataFrame(data, schema_overrides={"group": pl.Categorical})))
    expected = Features.from_frame(pd.DataFrame(data))
    assert ours.columns == expected.columns
    np.testing.assert_array_equal(ours.values, expected.values)


def test_long_identifiers_beside_a_gap_stay_distinct():
    assert as_frame(pl.DataFrame({"id": [2**53, 2**53 + 1, None]})).id.nunique() == 2


@pytest.mark.parametrize("n_words", [1, 40])
def test_words_among_many_numbers_are_named(n_words):
    series = pd.Series([*map(str, range(100, 150)), *["refused"] * n_words], name="income")
    with pytest.raises(DataError, match=r"'income'.*'refused' in rows? 50"):
        read_column(series)


@pytest.mark.parametrize("cells", [["1", "2", "3", "4 or more"], [*(f"{n:02}" for n in range(1, 20)), "2A"]])
def test_codes_beside_words_are_categories(cells):
    assert read_column(pd.Series(cells))[0].levels == tuple(sorted(cells))


@pytest.mark.parametrize(
    ("cells", "cause"), [([1, np.inf], "infinite in row 1"), ([1j], "complex"), ([[1], [2]], "lists")]
)
def test_unusable_values_are_refused(cells, cause):
    with pytest.raises(DataError, match=cause):
        read_column(pd.Series(cells))


def test_numeric_categories_can_serve_as_numbers():
    np.testing.assert_array_equal(numeric_values(pd.Series([10, None, 2], dtype="category")), [10, np.nan, 2])


def test_a_new_level_is_missing_and_never_the_first():
    fitted = Features.from_frame(pd.DataFrame({"group": ["a", "b"]}))
    new = Features.like(fitted.columns, pd.DataFrame({"group": ["b", "c"]}))
    np.testing.assert_array_equal(new.values[:, 0], [1, np.nan])


def test_a_wrong_or_repeated_label_is_named():
    frame = pd.DataFrame([[1, 2, 3]], columns=["Income", "x", "x"])
    with pytest.raises(DataError, match="Did you mean 'Income'"):
        get_column(frame, "income")
    with pytest.raises(DataError, match="2 columns are named 'x'"):
        get_column(frame, "x")


def test_the_last_day_of_the_calendar_is_a_date():
    dates = pd.Series(np.array(["9999-12-31"], dtype="datetime64[s]"))
    assert numeric_values(dates)[0] == (datetime.date.max - datetime.date(1970, 1, 1)).days


def test_times_of_day_are_shares_of_a_day():
    times = pd.Series([datetime.time(hour, 0) for hour in range(24)])
    np.testing.assert_allclose(read_column(times)[1], np.arange(24) / 24)


AMOUNTS = np.arange(30) * 1250.5 - 2501


@pytest.mark.parametrize(
    "spell",
    [
        "{} kr".format,
        "EUR {}".format,
        "{}kg".format,
        "{} m2".format,
        "${:,.2f}".format,
        lambda value: f"{value:,.1f} €".replace(",", " ").replace(".", ","),
        lambda value: f"({-value})" if value < 0 else str(value),
    ],
)
@pytest.mark.parametrize("dtype", [object, "string"])
def test_amounts_with_a_unit_are_numbers(spell, dtype):
    series = pd.Series(map(spell, AMOUNTS), dtype=dtype)
    column, values = read_column(series)
    np.testing.assert_array_equal(values, AMOUNTS)
    np.testing.assert_array_equal(column.encode(series[:2]), AMOUNTS[:2])


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d %H:%M"]
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_dates_written_as_text_are_days(form, dtype):
    dates = pd.Series(pd.date_range("1970-01-01", periods=40).strftime(form), dtype=dtype)
    np.testing.assert_array_equal(read_column(dates)[1], np.arange(40))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{day}/{day % 12 + 1}/2020" for day in range(1, 13)], "more than one way"),
        ([f"{n} {'kg' if n % 2 else 'g'}" for n in range(30)], "more than one unit"),
        ([f"{n},250 kr" for n in range(1, 30)], "decimals or thousands"),
        ([*(f"{n} kr" for n in range(30)), "unknown"], "'unknown' in row 30"),
    ],
)
def test_text_that_only_a_guess_could_read_is_refused(cells, cause):
    with pytest.raises(DataError, match=f"'t'.*{cause}"):
        read_column(pd.Series(cells, name="t"))


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "90210", "00501"],
        [f"PSU {n}" for n in range(20)] * 5,
        [f"P{n}" for n in range(20)],
        [f"Junction {n}" for n in range(10, 30)],
        [f"{n}-{n + 4}" for n in range(0, 90, 5)],
        [f"{year}-{year % 100 + 1:02}" for year in range(2000, 2020)] * 5,
        [f"{n}-45-6789" for n in range(100, 130)],
        [f"{n}{'AB'[n % 2]}" for n in range(30)],
    ],
)
def test_names_with_digits_are_categories(cells):
    assert read_column(pd.Series(cells))[0].kind == "unordered"
