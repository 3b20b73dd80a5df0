import io
import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gapsmooth as gs


@pytest.fixture(scope="module")
def imputations():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 30))).rename(columns={0: "$a^$"})
    data["kind"] = pd.Categorical(rng.choice(["u", "$v^$"], 200))
    data.iloc[:9, 0], data.iloc[5:12, -1] = np.nan, np.nan
    return gs.multiple_impute(data, m=8, n_iter=2, method="forest")


def test_it_is_a_sequence_of_independent_frames(imputations):
    assert len(imputations) == len(list(imputations)) == 8 and len(imputations[2:5]) == 3
    frame = imputations[-1]
    frame.iloc[:, 1] = 0.0
    assert (imputations[7].iloc[:, 1] != 0).all()
    assert imputations.imputed("kind")[7].tolist() == frame["kind"][5:12].tolist()
    assert_frame_equal(imputations.to_long().loc[3], imputations[3], check_index_type=False)


def test_the_data_are_stored_once(imputations):
    stored = pickle.dumps(imputations)
    assert len(stored) < 1.3 * len(pickle.dumps(imputations.data))
    assert_frame_equal(pickle.loads(stored)[2], imputations[2])


def test_supplied_frames_are_joined_by_index(imputations):
    supplied = [imputations[0], imputations[1].sample(frac=1, random_state=0).astype({"kind": str})]
    rebuilt = gs.Imputations.from_completed(imputations.data, supplied)
    assert_frame_equal(rebuilt[1], imputations[1])
    assert rebuilt.summary()["n_imputed"].tolist() == [9, 7]


def test_supplied_frames_must_keep_the_observed_cells(imputations):
    shuffled = imputations[1].sample(frac=1, random_state=0).reset_index(drop=True)
    for faulty, message in [(shuffled, "differs from the observed data"), (shuffled[1:], "rows of the data")]:
        with pytest.raises(gs.DataError, match=message):
            gs.Imputations.from_completed(imputations.data, [imputations[0], faulty])


def test_plots_have_a_panel_for_each_imputed_column(imputations):
    for figure, panels in [(imputations.plot(), 2), (imputations.plot_convergence("$a^$"), 2)]:
        figure.savefig(io.BytesIO(), dpi=30)
        assert len(figure.axes) == panels
    last_means = [line.get_ydata()[-1] for line in figure.axes[0].lines[:8]]
    assert last_means == pytest.approx(imputations.imputed("$a^$").mean().tolist())
