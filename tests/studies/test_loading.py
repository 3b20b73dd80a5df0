from pathlib import Path

import numpy as np
import pytest

import gapsmooth as gs
from tests.studies.cases import assert_same_numbers, hot_deck, scenario, simulate

OLD = Path(__file__).with_name("written_by_0_1_0.jsonl")


def test_a_checkpoint_of_0_1_0_gives_the_figures_that_0_1_0_printed():
    study = gs.studies.load(OLD)
    table = study.to_frame()
    np.testing.assert_allclose(table.rmse, [0.5710254696, 0.4369659121, 589.2751671, 583.9505311])
    np.testing.assert_allclose(table.width, [2.160244247, 2.757554545, 2604.325624, 2618.845926])
    assert (study.random_state, len(study.records)) == (7, 12)
    assert gs.studies.load(OLD, "*2").to_frame().equals(table.loc[["Y2"]])


def test_a_checkpoint_that_cannot_be_resumed_can_be_read(tmp_path):
    saved = tmp_path / "study.jsonl"
    study = simulate(scenario(), {"mine": hot_deck}, 4, checkpoint=saved)
    with pytest.raises(gs.DataError, match=r"studies\.load"):
        simulate(scenario(), {"mine": lambda sample: 1.0}, 4, checkpoint=saved)
    assert_same_numbers(gs.studies.load(saved), study)


def test_a_killed_run_is_read_as_far_as_it_got_and_left_alone(tmp_path):
    saved, cut = tmp_path / "study.jsonl", OLD.read_bytes()[:-30]
    saved.write_bytes(cut)
    assert gs.studies.load(saved).to_frame().replicates.tolist() == [3, 3, 3, 2]
    assert saved.read_bytes() == cut


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Cannot read"), (b"a,b\n", "not a study"), (OLD.read_bytes().splitlines()[0], "no finished")],
)
def test_a_file_without_results_is_refused(content, message, tmp_path):
    saved = tmp_path / "study.jsonl"
    if content is not None:
        saved.write_bytes(content)
    with pytest.raises(gs.DataError, match=message):
        gs.studies.load(saved)
    assert saved.exists() == (content is not None)
