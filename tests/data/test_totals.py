import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs
from gapsmooth.data.totals import refuse_totals, suspect_rows

RNG = np.random.default_rng(0)
TOWNS = pd.DataFrame(
    {
        "town": [f"t{number}" for number in range(30)],
        "year": 2024,
        "people": RNG.integers(200, 9000, 30),
        "area": RNG.gamma(3, 9, 30).round(1),
        "balance": RNG.normal(0, 900, 30).round(2),
    }
)


def with_sums(table, blocks):
    """`blocks` maps the position before which a sum stands to the rows that it adds up."""
    sums = [
        table[rows].sum(numeric_only=True).to_dict() | {"town": "合計", "year": 2024}
        for rows in blocks.values()
    ]
    sums = pd.DataFrame(sums, index=[position - 0.5 for position in blocks])[table.columns]
    return pd.concat([table, sums]).sort_index().reset_index(drop=True)


def suspects(table):
    return next(suspect_rows(table), [[]])[0]


LAYOUTS = {
    "first": ({0: slice(30)}, [0]),
    "middle": ({12: slice(30)}, [12]),
    "last": ({30: slice(30)}, [30]),
    "under groups": ({10: slice(10), 20: slice(10, 20), 30: slice(20, 30)}, [10, 21, 32]),
    "over groups": ({0: slice(10), 10: slice(10, 20), 20: slice(20, 30)}, [0, 11, 22]),
    "one group": ({20: slice(10, 20)}, [20]),
    "pairs": ({k + 2: slice(k, k + 2) for k in range(0, 30, 2)}, list(range(2, 45, 3))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sums_are_found_wherever_they_stand(layout):
    blocks, rows = LAYOUTS[layout]
    assert suspects(with_sums(TOWNS, blocks)) == rows
    assert suspects(with_sums(TOWNS[["town", "people"]], blocks)) == rows
    gappy = TOWNS.assign(people=TOWNS.people.mask(TOWNS.index % 10 == 0))
    assert suspects(with_sums(gappy, blocks)) == rows


def test_a_total_may_be_rounded_or_of_either_sign():
    assert suspects(with_sums(TOWNS, {0: slice(30)})[["town", "area"]].round()) == [0]
    assert suspects(with_sums(TOWNS[["town", "balance"]], {30: slice(30)})) == [30]


@pytest.mark.parametrize("note", ["Lähde: Tilastokeskus", "注：推計値", "* vorläufig", "Ennakkotieto"])
def test_a_note_is_told_from_a_unit_without_answers(note):
    silent = pd.concat([TOWNS[:9], pd.DataFrame({"town": ["t99"]}), TOWNS[9:]], ignore_index=True)
    assert suspects(silent) == []
    assert suspects(silent.replace({"town": {"t99": note}})) == [9]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_file_is_refused_until_its_total_is_left_out_or_kept(tmp_path, suffix):
    table, path = with_sums(TOWNS, {0: slice(30)}), tmp_path / f"towns.{suffix}"
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    with pytest.raises(gs.DataError, match="record 1" if suffix == "parquet" else "--skip-row 2"):
        gs.read(path)
    assert float(gs.Design(gs.read(path, keep_totals=True)).total("people")) == 2 * TOWNS.people.sum()
    if suffix != "parquet":
        assert gs.read(path, skip_rows=[2]).people.tolist() == TOWNS.people.tolist()
        with pytest.raises(gs.DataError, match="--skip-row 2"):
            gs.read(path, last_row=32)


def test_a_table_made_in_python_is_checked_too():
    table = with_sums(TOWNS, {0: slice(30)})
    with pytest.raises(gs.DataError, match="in row 0"):
        refuse_totals(table)
    table.attrs["keep_totals"] = True
    refuse_totals(table)


def test_total_may_name_a_category():
    assert suspects(TOWNS.assign(resection=["Partial", "Total", "Total"] * 10)) == []


def ordinary_table(rng):
    """Columns that invite coincidences: heaped, sparse, heavy-tailed, in proportion, or with a lone code."""
    n = int(rng.choice([8, 30, 300, 3000]))
    amount = np.rint(100 * rng.pareto(1.1, n))
    columns = [
        amount,
        (amount * 1.0837).round(2),
        np.where(rng.random(n) < 0.9, rng.integers(1, 40, n) * 500, rng.gamma(2, 5000, n).round(2)),
        np.where(np.arange(n) == rng.integers(n), 999, rng.integers(1, 6, n)),
        rng.poisson(3, n) * (rng.random(n) < 0.1),
        np.arange(n) % 3 + 1,
        np.arange(n) + 1,
        2.0 ** (np.arange(n) % 30),
        rng.normal(size=n).round(2),
        rng.multinomial(n, np.ones(n) / n) * rng.uniform(20, 90, n // 4 + 1).repeat(4)[:n],
    ]
    chosen = rng.choice(len(columns), rng.integers(1, 6), replace=False)
    return pd.DataFrame({position: columns[position] for position in chosen})


def test_chance_seldom_passes_for_a_total():
    rng = np.random.default_rng(1)
    assert sum(bool(suspects(ordinary_table(rng))) for _ in range(150)) <= 1


def test_real_tables_have_no_totals(data_folder):
    for path in data_folder.glob("*.csv"):
        assert suspects(pd.read_csv(path)) == [], path.name
