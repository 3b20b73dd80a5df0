import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs


@pytest.mark.parametrize(
    ("status", "value"),
    [([1, 0, None], None), ([True, False, None], None), ([2, 1, None], 2), (["dead", "alive", None], "dead")],
)
def test_events_are_read_in_any_declared_coding(status, value):
    time, event = gs.Survival("t", "s", value).read(pd.DataFrame({"t": [3, None, 0], "s": status}))
    np.testing.assert_array_equal(time, [3, np.nan, 0])
    np.testing.assert_array_equal(event, [1, 0, np.nan])


@pytest.mark.parametrize(
    ("time", "status", "message"),
    [
        ([1, 2], [1, 2], "which value is the event"),
        ([1, 2], [0, 0], "there is no event"),
        ([1, -2], [0, 1], "is negative in row 1"),
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), [0, 1], "holds dates"),
    ],
)
def test_a_doubtful_time_or_event_is_refused(time, status, message):
    with pytest.raises(gs.DataError, match=message):
        gs.Survival("t", "s").read(pd.DataFrame({"t": time, "s": status}))
