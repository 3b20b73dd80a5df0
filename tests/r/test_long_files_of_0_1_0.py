"""The two files beside this one are what 0.1.0's `write_long` made of `completed(1)` and `completed(2)`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gapsmooth as gs

GAPS = [2, 5]


def completed(number):
    """Columns that later checks of files could take for codes, limits or totals."""
    k = np.arange(12)
    k[GAPS] += number
    return pd.DataFrame(
        {
            "amount": k * 1.5,
            "count": pd.array([1, 2, 3, 99], "Int64")[k % 4],
            "state": np.array(["NY", "CA", "TX"])[k % 3],
            "zip": np.array(["01234", "00501", "99999"])[k % 3],
            "band": np.array(["<20", "20-39", ">39"])[k % 3],
            "resection": np.array(["Partial", "Subtotal", "Total"])[k % 3],
            "day": pd.date_range("2020-01-01", periods=12)[k],
        }
    )


def incomplete():
    return completed(0).drop(index=GAPS).reindex(range(12))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("data", [None, incomplete()], ids=["alone", "with data"])
def test_every_cell_comes_back(suffix, data):
    imputations = gs.r.read_long(Path(__file__).with_name(f"written_by_0_1_0{suffix}"), data)
    found = [imputations.data, *imputations]
    for frame, expected in zip(found, [incomplete(), completed(1), completed(2)], strict=True):
        assert_frame_equal(frame.astype(expected.dtypes), expected)
