import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs
from gapsmooth.data.code_signs import suspected_codes
from gapsmooth.data.missing_codes import refuse_undeclared_codes, without_codes

RANDOM = np.random.default_rng(0)
INCOMES = np.round(RANDOM.lognormal(10, 0.5, 2000))
AGES = RANDOM.integers(18, 81, 2000)
SCALE = RANDOM.integers(1, 6, 300)


def check(values):
    refuse_undeclared_codes(pd.Series(values, name="y"), np.array(values, dtype=float))


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ([30, 45, 99999, 99999, np.nan], "99999 in 2 of 4"),
        ([*INCOMES, 9999999], "9999999 in 1 of"),
        ([*INCOMES, -9, -9, -8], "-9, -8 in 3 of"),
        ([*AGES, -1, -1], "-1 in 2 of"),
        ([*AGES, 777, 999], "777, 999 in 2 of"),
        ([*AGES, *[99] * 20], "99 in 20 of"),
        ([1, 2, 3, 4, 5, 97, 98, 99], "97, 98, 99 in 3 of"),
        ([*[1, 2] * 20, 7, 9, 9, 7], "7, 9 in 4 of"),
        ([*SCALE, 9], "9 in 1 of"),
        ([*SCALE, 8, 8, 9, -1, -1, 999], "-1, 8, 9, 999 in 6 of"),
        ([*AGES, 9993, 9998, 9999], "9993, 9998, 9999 in 3 of"),
        ([*INCOMES, *[9999] * 15], "9999 in 15 of"),
        ([*RANDOM.poisson(4, 500), *[-1] * 80], "-1 in 80 of"),
        (np.float32([*RANDOM.normal(25, 4, 200).round(1), 99.9, 99.9]), "99.9 in 2 of"),
    ],
)
def test_a_spike_at_a_code_stops_the_call(values, named):
    with pytest.raises(gs.DataError, match=f"'y' has {named}"):
        check(values)


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 85, 88, 91, 97],
        np.minimum(AGES, 70),
        np.tile(np.arange(100), 5),
        np.tile(np.arange(1, 10), 5),
        np.tile([-1, 0, 1], 5),
        np.tile([-1, 1], 5),
        np.tile(np.arange(-3, 4), 5),
        [*INCOMES, 999],
        RANDOM.poisson(3, 2000),
        RANDOM.normal(size=2000),
        [*AGES, 97],
        [*INCOMES, 31_415_926],
        [*SCALE, 12],
        np.repeat([1, 2, 3, 4, 5, 6, 7, 9], [150, 290, 230, 210, 90, 27, 11, 12]),
        np.repeat([3, 4, 5, 6, 8], [4, 204, 3, 84, 103]),
        np.repeat([0, 1, 2, 4, 8], 40),
        np.repeat([-2, -1, 1, 2], 40),
        np.repeat(np.arange(49, 1000, 50), RANDOM.integers(20, 50, 20)),
        [99, 99, 99],
        [np.nan],
        [],
    ],
)
def test_plausible_values_do_not(values):
    assert suspected_codes(np.array(values, dtype=float)) == []


def test_a_code_matches_in_single_precision_and_among_categories():
    assert without_codes(pd.Series([99.9, 1], dtype="float32"), [99.9]).isna().tolist() == [True, False]
    assert list(without_codes(pd.Series(["a", "9"], dtype="category"), [9]).cat.categories) == ["a"]


def test_a_declaration_settles_it_and_follows_the_table():
    frame = pd.DataFrame({"y": [*SCALE, 9, 9], "x": [-999, *RANDOM.normal(size=301)]})
    with pytest.raises(gs.DataError, match=r"missing=\{'y': \[9\], 'x': \[-999\]\}"):
        gs.multiple_impute(frame)
    declared = gs.declare_codes(frame, missing={"x": -999}, real={"y": [9]})
    completed = gs.multiple_impute(declared.sort_values("y").assign(z=1), m=2)[0]
    assert completed.y.max() == 9 and completed.x.min() > -9 and frame.x.min() == -999 and not frame.attrs
    assert gs.multiple_impute(gs.declare_codes(frame, real="all"), m=2)[0].x.min() == -999
    with pytest.raises(gs.DataError, match="no column 'w'"):
        gs.declare_codes(frame, real={"w": 9})
