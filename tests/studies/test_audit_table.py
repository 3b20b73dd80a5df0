import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gapsmooth as gs
from gapsmooth.studies.auditing.borrowed_gaps import BorrowedGaps


def table(n=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    frame = pd.DataFrame({"x": x, "y": 2 * x + rng.normal(size=n), "z": rng.normal(size=n)})
    frame.loc[rng.random(n) < 0.8 * expit(1.5 * x - 0.7), ["y", "z"]] = np.nan
    return frame


def test_further_gaps_shift_the_respondents_mean_and_not_an_imputed_one():
    found = gs.studies.audit_table(table(), "y", replicates=4, n_jobs=1).xs("y", level="figure")
    assert found.estimate["respondents only"] == pytest.approx(table().y.mean())
    assert found["shift"]["respondents only"] < -2
    assert (found["shift"].drop("respondents only").abs() < 0.7).all()
    assert not found.failures.any()


def test_a_standard_error_that_ignores_the_gaps_does_not_expect_the_move():
    def hot_deck(frame):
        fills = np.random.default_rng(frame.z.count()).choice(frame.z.dropna(), len(frame))
        return gs.Design(frame.assign(z=frame.z.where(frame.z.notna(), fills))).mean("z")

    def respondents(frame):
        return gs.Design(frame).mean("z", where=frame.z.notna())

    found = gs.studies.audit_table(table(), "z", {"naive": hot_deck, "right": respondents}, 60, n_jobs=1)
    naive, right = found.move / (found.expected_move + 1e-9)
    assert naive > 3
    assert right == pytest.approx(1, abs=0.35)


def test_borrowed_gaps_fall_on_like_rows_and_in_the_same_patterns():
    frame = table(2000)
    gappier = BorrowedGaps(gs.Design(frame), ["y"], 0).draw(np.random.default_rng(0))
    assert gappier.y.isna().equals(gappier.z.isna())
    assert gappier.fillna(frame).equals(frame)
    halves = frame.x > 0
    new_rates = gappier.y.isna()[frame.y.notna()].groupby(halves).mean()
    np.testing.assert_allclose(new_rates, frame.y.isna().groupby(halves).mean(), atol=0.1)


def test_where_whole_clusters_are_missing_whole_clusters_are_deleted():
    rng, psu = np.random.default_rng(0), np.repeat(range(30), 8)
    frame = pd.DataFrame({"psu": psu, "y": np.where(psu % 3 == 0, np.nan, rng.normal(size=240))})
    rates = BorrowedGaps(gs.Design(frame, clusters="psu"), ["y"], 0).draw(rng).y.isna().groupby(psu).mean()
    assert set(rates) == {0, 1}
    assert rates.sum() > 10


@pytest.mark.parametrize(
    ("columns", "analyses", "message"),
    [("x", None, "no gaps to imitate"), ([], None, "empty"), ("y", {"mean": lambda frame: 1}, "gave a int")],
)
def test_bad_input_is_refused(columns, analyses, message):
    with pytest.raises(gs.DataError, match=message):
        gs.studies.audit_table(table(), columns, analyses)
