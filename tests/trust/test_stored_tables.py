"""The tables in saved/ were written by release 0.1. Never write them again."""

import csv
import shutil
from pathlib import Path

import pytest

from fastwsd import Disambiguator, read, score

SAVED = Path(__file__).with_name("saved")
LABELS = {"00": ("money",), "01": ("money",), "02": ("river",), "03": ("river",)}
OUTPUTS = ["output-1.csv", "output-1.xlsx", "output-1.jsonl", "min-score-1.csv", "min-score-1.xlsx"]


def labels(*sources):
    return {one.id: one.senses for one in read(*sources) if one.senses}


def edited(name, folder, **rows):
    """A copy of a stored CSV file, with other cells in the rows ``id05=…``."""
    with (SAVED / name).open(newline="") as file:
        table = [row | rows.get(f"id{row['id']}", {}) for row in csv.DictReader(file)]
    with (folder / name).open("w", newline="") as file:
        csv.writer(file).writerows([table[0], *(row.values() for row in table)])
    return folder / name


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_has_its_labels_targets_and_notes(name):
    rows = read(SAVED / name)
    assert labels(rows) == LABELS
    assert rows[6].marked == "@news Two masked men robbed the [[bank]] and fled with the cash."
    assert (len(rows), rows[1].row["note"]) == (10, "checked")


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_can_be_propagated_in_place(name, cli, tmp_path):
    path = shutil.copy(SAVED / name, tmp_path)
    for _ in range(2):
        assert cli("propagate", path, "-o", path, "--model", "cues").code == 0
        assert (labels(path), read(path)) == (LABELS, read(SAVED / name))


def test_corrections_confirmations_and_filled_rows_are_labels(tmp_path):
    changes = {"id04": {"sense": "river"}, "id05": {"sense": "river"}, "id07": {"source": "given"}}
    path = edited("min-score-1.csv", tmp_path, **changes, id00={"sense": ""}, id08={"sense": "?"})
    assert labels(path).keys() == {"01", "02", "03", "04", "05", "07"}
    assert [one.id for one in read(path) if one.unsure] == ["08"]


def test_a_filled_sheet_joins_its_output(tmp_path):
    sheet = edited("sheet-1.csv", tmp_path, id09={"sense": "river"})
    assert labels(SAVED / "output-1.csv", sheet) == LABELS | {"09": ("river",)}


def test_found_rows_keep_their_targets():
    assert [one.target for one in read(SAVED / "found-1.csv")] == ["fee", "feed", "fee"]


def test_a_key_agrees_with_its_table():
    assert score(SAVED / "answers-1.key", SAVED / "output-1.csv").f1 == 1


def test_a_model_of_bert_gives_the_stored_answers():
    rows = read(SAVED / "output-1.csv")[4:]
    found = Disambiguator.load(SAVED / "bert-1.wsd").apply(rows).predictions
    assert [one.sense for one in found] == [one.row["sense"] for one in rows]
    stored = [float(one.row["score"]) for one in rows]
    assert [one.score for one in found] == pytest.approx(stored, abs=0.03)


def test_a_model_of_cues_gives_the_stored_answers():
    found = Disambiguator.load(SAVED / "cues-1.wsd").predict(SAVED / "output-1.csv")
    assert found == [
        "money",
        "money",
        "river",
        "river",
        "money",
        "river",
        "money",
        "river",
        "money",
        "river",
    ]
