import json

import pandas as pd
import pytest

import fastwsd
from fastwsd.errors import InputError, OverwriteError


@pytest.fixture
def rows(make_rows):
    """In 1990 all of *bank* is money, and in 2010 a quarter. *Bass* does not change."""
    bank, bass = make_rows(money=50, river=30), make_rows("bass", money=40, river=40)
    for number, (one, other) in enumerate(zip(bank, bass, strict=True)):
        one["year"], other["year"] = 1990 if number < 40 else 2010, 1990 + number % 2 * 20
    for row in (bass + bank)[::7]:
        row["sense"] = row["truth"]
    return bass + bank


def test_the_shares_are_the_true_ones_and_the_changed_word_comes_first(rows, wsd):
    comparison = fastwsd.compare([row | {"year": f"{row['year']}.0"} for row in rows], "Year", wsd)
    found = comparison.to_frame().set_index(["word", "group", "sense"])
    frame = pd.DataFrame(rows).astype(str)
    truth = pd.crosstab([frame.word, frame.year], frame.truth, normalize="index").stack()
    assert [*found.index] == [*truth.index]
    assert [*found.share] == pytest.approx([*truth], abs=0.02)
    assert ((found.low <= found.share) & (found.share <= found.high)).all()
    assert (found.high - found.low).between(0.05, 0.35).all()
    assert comparison.differences == pytest.approx({"bank": 0.77, "bass": 0}, abs=0.03)


def test_folders_and_files_of_find_are_groups(rows, wsd, caplog):
    for row in rows:
        row["file"] = f"texts\\vol{row.pop('year') // 20 - 90}/a.txt"
    rows[0]["file"] = ""
    by_folder = fastwsd.compare(rows, "folder", wsd).to_frame()
    assert [*by_folder.group[:4]] == ["vol9", "vol9", "vol10", "vol10"]
    assert by_folder.rows.sum() == 2 * (len(rows) - 1)
    assert "no 'folder', and are not counted: The table, row 1" in caplog.text
    assert by_folder.share.equals(fastwsd.compare(rows, "file", wsd).to_frame().share)


@pytest.mark.parametrize(
    ("by", "message"), [("yaer", "no column 'yaer'.*year"), ("one", "only 'x'")]
)
def test_groups_are_checked_before_any_encoding(rows, wsd, by, message):
    with pytest.raises(InputError, match=message):
        fastwsd.compare([row | {"one": "x"} for row in rows], by, wsd)
    assert wsd.encoder.encoder.rows_encoded == 0


@pytest.mark.parametrize("command", [("compare", "--by", "year"), ("examples", "-n", 2)])
def test_only_an_unedited_table_of_the_same_kind_is_replaced(cli, table, rows, tmp_path, command):
    run = *command, (path := table(rows)), "--model", "cues"
    assert len([*map(json.loads, cli(*run).out.splitlines())]) == 8
    for out in [tmp_path / "out.xlsx"] * 2 + [tmp_path / "out.csv"] * 2:
        assert cli(*run, "-o", out).code == 0
    out.write_text(out.read_text().replace("river", "slope"))
    assert "may have been edited" in cli(*run, "-o", out).err
    assert "no table of this kind" in cli(*run, "-o", path).err
    assert len(fastwsd.read(path)) == len(rows)
    assert cli(*run, "-o", out, "--force").code == 0


def test_a_summary_does_not_replace_one_of_another_kind(rows, wsd, tmp_path):
    fastwsd.good_examples(rows, wsd).write(tmp_path / "out.csv")
    with pytest.raises(OverwriteError):
        fastwsd.compare(rows, "year", wsd).write(tmp_path / "out.csv")


def test_good_examples_are_whole_readable_and_distinct(make_rows, wsd):
    good = [
        "Mr. Day asked the [[bank]] for a loan and for some credit too.",
        "The teller at the [[bank]] paid cash for the cheque on Monday.",
    ]
    flawed = [
        "The [[bank]] loan.",
        "and the [[bank]] gave a loan and some credit for the savings",
        "The [[bank]] gave a loan (and some credit for all the savings.",
        "The [[bank]] gave a " + "loan and cash and credit and " * 12 + "savings.",
    ]
    texts = [*flawed, f"It rained. {good[0]} Then he left.", good[0], good[1]]
    rows = [{"word": "bank", "text": text, "sense": "money"} for text in texts]
    rows += [{"word": "bank", "text": good[1].replace("Monday", "Friday"), "sense": "money||river"}]
    rows += [row | {"sense": "river" * (row["id"] < "bank-3")} for row in make_rows(river=9)]
    found = fastwsd.good_examples(rows, wsd, n=3).to_frame()
    assert [*found.sense] == ["money"] * 3 + ["river"] * 3
    assert {*found.example[:2]} == {*good}
    assert found.example[2] in flawed
