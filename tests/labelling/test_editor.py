import random

import openpyxl
import pytest
from rich.console import Console

import fastwsd
from fastwsd.data.glossary import Glossary
from fastwsd.errors import InputError
from fastwsd.labelling.dialogue import Dialogue
from fastwsd.labelling.editor import Editor
from fastwsd.labelling.session import Session

GLOSSARY = [
    ["Word", "Sense", "Gloss", "Examples", "Note"],
    ["bank", "money", "loan cash", "a bank loan", "old"],
    ["bank", "firm", "teller credit", "the bank teller", ""],
    ["bank", "river", "mud reeds", "", ""],
    ["bass", "money", "other", "", ""],
]


def labels_in(path):
    return [one.given_sense for one in fastwsd.read(path)]


def write_glossary(path):
    if path.suffix == ".csv":
        path.write_text("".join(";".join(row) + "\n" for row in GLOSSARY))
        return path
    workbook = openpyxl.Workbook()
    for row in GLOSSARY:
        workbook.active.append(row)
    workbook.save(path)
    return path


def test_renaming_an_output_changes_its_predictions_and_makes_no_label(tmp_path, make_rows, wsd):
    rows = make_rows(money=6, river=6) + make_rows("bass", money=2)
    for number, sense in {0: "money", 1: "money||river", 6: "river", 12: "money"}.items():
        rows[number]["sense"] = sense
    wsd.fit(rows).results_.write(path := tmp_path / "out.csv")
    assert fastwsd.rename_sense(path, "Bank", "MONEY", "firm") == 2
    assert [one.row["sense"] for one in fastwsd.read(path)] == (
        ["firm", "firm||river"] + ["firm"] * 4 + ["river"] * 6 + ["money"] * 2
    )
    assert fastwsd.rename_sense(path, "bank", "firm", "River") == 2
    assert [*filter(None, labels_in(path))] == ["river"] * 3 + ["money"]
    wsd.fit(path).results_.write(path)
    for word, old, new in ("bnak", "river", "a"), ("bank", "firm", "a"), ("bank", "river", "?"):
        with pytest.raises(InputError, match=r"no (word|sense|name)"):
            fastwsd.rename_sense(path, word, old, new)


@pytest.mark.parametrize("name", ["senses.csv", "senses.xlsx"])
def test_a_glossary_follows_and_a_merge_loses_nothing(table, tmp_path, make_rows, wsd, name):
    path, senses = table(make_rows(money=9, river=9)), write_glossary(tmp_path / name)
    before, session = (path.read_bytes(), senses.read_bytes()), Session(path, wsd, senses=senses)
    session.answer("firm")
    session.rename(session.word, "firm", "money")
    session.rename(session.word, "river", "slope")
    session.define(session.word, "plane", "=a turn")
    session.ask()
    session.answer("slope")
    glossary = Glossary(senses)
    expected = {"money": "loan cash; teller credit", "slope": "mud reeds", "plane": "=a turn"}
    assert glossary.senses_of("bank") == session.word.senses == expected
    examples = glossary.entries_of("bank")["money"].examples
    assert [one.text for one in examples] == ["a bank loan", "the bank teller"]
    assert glossary.senses_of("bass") == {"money": "other"}
    assert sorted(filter(None, labels_in(path))) == ["money", "slope"]
    assert session.encoding.strategy_of("bank").glossary.senses == tuple(sorted(expected))
    while session.undo():
        pass
    assert (path.read_bytes(), senses.read_bytes()) == before


def test_a_rename_that_the_table_refuses_leaves_the_glossary(table, tmp_path, make_rows):
    rows = [row | {"sense": "money"} for row in make_rows(money=2)]
    path, senses = table(rows), write_glossary(tmp_path / "senses.csv")
    editor, before = Editor(path, Glossary(senses)), senses.read_bytes()
    path.write_text(path.read_text() + "\n")
    with pytest.raises(InputError, match="changed by another program"):
        editor.rename(editor.all_words[0], "money", "cash")
    assert (senses.read_bytes(), editor.can_undo) == (before, False)
    with pytest.raises(InputError, match="no file"):
        fastwsd.rename_sense(path, "bank", "money", "cash", senses=rows)


@pytest.mark.parametrize("seed", range(4))
def test_any_changes_agree_with_a_list_and_can_all_be_undone(table, make_rows, seed):
    path, draw = table(make_rows(money=8)), random.Random(seed)
    editor, beside = Editor(path), path.with_name("uses.definitions.csv")
    [word], history = editor.all_words, []
    labels = [""] * 8
    for _ in range(20):
        history.append((path.read_bytes(), beside.exists() and beside.read_bytes()))
        action, name = draw.choice(["label", "label", "rename", "define"]), draw.choice("abcd")
        if action == "define":
            editor.define(word, name, draw.choice(["", "one", "two"]))
        elif action == "rename" and word.senses:
            editor.rename(word, old := draw.choice([*word.senses]), name)
            labels = [name if label == old else label for label in labels]
        else:
            rows, sense = draw.sample(range(8), 3), draw.choice([name, name, "?", ""])
            editor.label(word, rows, sense)
            labels = [sense if row in rows else label for row, label in enumerate(labels)]
        [reopened] = Editor(path).all_words
        assert labels_in(path) == labels
        assert (reopened.labels, reopened.passed) == (word.labels, word.passed)
        assert not beside.exists() or reopened.senses == word.senses
    while history:
        editor.take_back()
        assert (path.read_bytes(), beside.exists() and beside.read_bytes()) == history.pop()


def test_the_terminal_names_clusters_by_the_rows_it_shows_and_merges(tmp_path, make_rows, wsd):
    fastwsd.discover(make_rows(money=30, river=20, plane=10), wsd).write(path := tmp_path / "u.csv")
    dialogue, screens = Dialogue(Session(path, wsd)), []

    def press(keys):
        for key in keys:
            (console := Console(width=100, height=24, record=True)).print(dialogue.draw(console))
            screens.append(console.export_text())
            dialogue.press(key)

    press("nmoney\rsnturn\r")
    named = [one for one in fastwsd.read(path) if one.senses]
    pairs = [(one.row["truth"], one.given_sense) for one in named]
    assert pairs == [("money", "money")] * 5 + [("plane", "turn")] * 5
    assert all(one.marked in screens[0] + screens[-1] for one in named)
    assert "bank#1 50%, 30 rows" in screens[0]
    press("r2\rmoney\r")
    assert [*filter(None, labels_in(path))] == ["money"] * 10
    press("u1rnone\r")
    assert dialogue.message == "There is no sense none."
    assert sorted(filter(None, labels_in(path))) == ["money"] * 6 + ["turn"] * 5
