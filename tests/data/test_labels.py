"""Whatever is done to a table, its labels are those that a person gave, or there is a message."""

import csv
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fastwsd import Disambiguator, read, write
from fastwsd.encoders.auto import AutoEncoder
from fastwsd.errors import InputError
from fastwsd.labelling.session import Session

TEXTS = [
    f"The {word} bank." for word in ["loan", "cash", "mud", "reed", "fee", "fish", "debt", "wet"]
]
CUES = ("--model", "cues")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


def uses(*senses, path="uses.csv", **columns):
    senses = [*senses, *[""] * (len(TEXTS) - len(senses))]
    cells = enumerate(zip(TEXTS, senses, strict=True))
    save(
        path,
        [{"id": f"r{n}", "word": "bank", "text": t, "sense": s, **columns} for n, (t, s) in cells],
    )


def given(*sources):
    return {one.id: one.given_sense for one in read(*sources) if one.given_sense}


def edit(path, number, **cells):
    rows = load(path)
    rows[number] |= cells
    save(path, rows)


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture
def propagate(cli):
    return lambda *arguments: cli("propagate", *arguments, *CUES)


@pytest.fixture
def output(propagate):
    uses("a", "a", "b", "b", "?")
    assert propagate("uses.csv", "-o", "out.csv").code == 0
    return given("uses.csv")


def test_the_output_holds_what_was_given_and_nothing_else(output):
    rows = load("out.csv")
    assert [row["given_sense"] for row in rows] == ["a", "a", "b", "b", "?", "", "", ""]
    assert {row["sense"] for row in rows[4:]} <= {"a", "b"}
    assert given("out.csv") == output


@pytest.mark.parametrize("sense", ["c", "?", "a||b"])
@pytest.mark.parametrize("number", [0, 6])
def test_an_edited_sense_stops_the_run(output, number, sense):
    edit("out.csv", number, sense=sense)
    with pytest.raises(InputError, match=f"line {number + 2}: sense is neither.*given_sense"):
        read("out.csv")


@pytest.mark.parametrize(
    "cells", [{"given_sense": ""}, dict.fromkeys(["sense", "given_sense"], "1.1")]
)
def test_a_label_that_a_program_may_have_changed_is_pointed_out(output, caplog, cells):
    edit("out.csv", 0, **cells)
    assert given("out.csv").get("r0", "") == cells["given_sense"]
    assert "line 2: source is 'given', but" in caplog.text


@pytest.mark.parametrize("name", ["predicted", "Score", "source", "sense_flag", "checksum"])
def test_a_users_column_with_one_of_our_names_is_kept(propagate, name):
    uses("a", "a", "b", "b", **{name: "a"})
    labels = given("uses.csv")
    for _ in range(2):
        assert propagate("uses.csv", "-o", "uses.csv").code == 0
        assert (len(labels), given("uses.csv")) == (4, labels)
        assert [row[f"input_{name}"] for row in load("uses.csv")] == ["a"] * 8


@pytest.mark.parametrize("others", [[], ["source"], ["predicted", "source", "checksum"]])
def test_an_output_without_given_sense_is_refused(output, others):
    pd.read_csv("out.csv").drop(columns=["given_sense", *others]).to_csv("out.csv", index=False)
    with pytest.raises(InputError, match="lost its column given_sense"):
        read("out.csv")


def test_a_users_predicted_and_source_are_no_old_output():
    uses("a", "b", predicted="a", source="The Times")
    assert given("uses.csv") == {"r0": "a", "r1": "b"}


def test_a_note_in_our_column_is_kept(output, propagate):
    edit("out.csv", 6, sense_flag="ask Ana")
    assert "ask Ana" in propagate("uses.csv", "-o", "out.csv").err
    assert propagate("out.csv", "-o", "out.csv").code == 0
    assert load("out.csv")[6]["input_sense_flag"] == "ask Ana"


@pytest.mark.parametrize(
    ("cells", "labels", "message"),
    [
        (["a", "#N/A", "#WERT!", "Err:502", ""], ["a"], "read as no label"),
        (["a", "NA", "NA"], ["a"], "read as no label"),
        (["a", "NA", ""], ["a", "NA"], "read as a sense"),
        (['"NA"', "a"], ["NA", "a"], ""),
        (["1.0", "2.0", ""], ["1", "2"], "pandas"),
        (["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"], ""),
        (["1", "1", "1.0", "1.1"], ["1", "1", "1", "1.1"], "Read '1.0' as '1'"),
        (["#1", "#tag"], ["#1", "#tag"], ""),
    ],
)
def test_what_other_programs_write_for_a_label(cells, labels, message, caplog):
    Path("t.csv").write_text("word,text,sense\n" + "".join(f"a,a,{cell}\n" for cell in cells))
    assert [sense for one in read("t.csv") for sense in one.senses] == labels
    assert message in caplog.text if message else not caplog.text


@pytest.mark.parametrize("sense", ["NA", "1.0"])
def test_our_own_files_leave_no_doubt(sense):
    rows = read([{"word": "a", "text": "a", "sense": sense}])
    write(rows, "t.csv")
    assert read("t.csv")[0].senses == (sense,)


def test_a_sheet_chosen_from_an_output_is_filled_in_its_one_sense_column(output, cli):
    assert cli("suggest", "out.csv", "-n", 1, "-o", "sheet.csv", *CUES).code == 0
    [row] = load("sheet.csv")
    assert list(row) == ["id", "word", "text", "sense"]
    edit("sheet.csv", 0, sense="c")
    assert given("out.csv", "sheet.csv") == output | {row["id"]: "c"}


class TestOverwriting:
    def refused(self, outcome, before, cause):
        assert (outcome.code, files()) == (1, before)
        assert all(part in outcome.err for part in ("not overwritten", "--force", cause))

    def test_a_label_may_change_in_the_input(self, output, propagate):
        edit("uses.csv", 0, sense="b")
        shutil.copyfile("out.csv", "copy.csv")
        assert propagate("uses.csv", "-o", "copy.csv").code == 0
        assert given("copy.csv") == output | {"r0": "b"}

    def test_a_correction_is_kept_even_once_it_has_been_propagated(self, output, propagate):
        edit("out.csv", 0, given_sense="b")
        for _ in range(2):
            before = files()
            self.refused(propagate("uses.csv", "-o", "out.csv"), before, "(id r0) has 'b'")
            assert propagate("out.csv", "-o", "out.csv").code == 0
        assert propagate("uses.csv", "-o", "out.csv", "--force").code == 0
        assert given("out.csv") == output

    def test_a_sense_that_was_renamed_everywhere(self, output, propagate):
        save("out.csv", [{n: {"a": "c"}.get(v, v) for n, v in r.items()} for r in load("out.csv")])
        before = files()
        self.refused(propagate("uses.csv", "-o", "out.csv"), before, "has 'c'")

    def test_a_note_may_change_in_the_input_but_not_be_lost_from_the_output(self, propagate):
        for note in "first", "second":
            uses("a", "b", note=note)
            assert propagate("uses.csv", "-o", "out.csv").code == 0
        edit("out.csv", 5, note="mine")
        before = files()
        self.refused(propagate("uses.csv", "out.csv", "-o", "out.csv"), before, "'mine'")

    @pytest.mark.parametrize(
        ("command", "name", "content"),
        [
            ("propagate uses.csv", "gold.csv", "term,sentence,label\nbank,A bank.,money\n"),
            ("propagate uses.csv", "more.csv", "word,text\nbank,Some bank.\n"),
            ("propagate uses.csv", "gold.key", "bank r0 a\n"),
            ("propagate uses.csv", "gold.key", "bank r7 a b\n"),
            ("propagate uses.csv -o o.csv --save", "mine.wsd", "mine"),
            ("suggest uses.csv", "uses.csv", "word,text\nbank,A bank.\nbank,Some bank.\n"),
            ("report uses.csv", "index.html", "<!doctype html><title>Mine</title>"),
            ("find bank -i uses.csv", "gold.jsonl", '{"text": "A bank.", "label": "money"}'),
            ("tag bank", "gold.jsonl", '{"text": "A bank.", "label": "money"}'),
            ("train tagger semcor", "mine.npz", "mine"),
            ("train networks semcor", "mine.wsd", "mine"),
        ],
    )
    def test_other_files_are_refused_before_the_work(
        self, cli, monkeypatch, command, name, content
    ):
        monkeypatch.setattr(AutoEncoder, "fitted_to", lambda *_: pytest.fail("work began"))
        uses("a", "b")
        Path(name).write_text(content)
        before, flag = files(), [] if command.endswith("--save") else ["-o"]
        self.refused(cli(*command.split(), *flag, name), before, name)

    @pytest.mark.parametrize("name", ["a.key", "a.csv", "a.xlsx", "a.jsonl", "a.html"])
    def test_a_copy_of_our_own_output_is_replaced(self, cli, name):
        uses("a", "a", "b", "b", year="2020")
        command = ("report" if name == "a.html" else "propagate", "uses.csv", *CUES, "-o")
        assert cli(*command, name).code == 0
        shutil.copyfile(name, f"copy-{name}")
        os.utime(f"copy-{name}", (2, 2))
        assert cli(*command, f"copy-{name}").code == 0

    def test_force_replaces_anything(self, cli):
        uses("a", "b")
        for command, name in ("propagate", "a.xlsx"), ("suggest", "a.csv"), ("report", "a.html"):
            Path(name).write_text("mine")
            assert cli(command, "uses.csv", "-o", name, "--force", *CUES).code == 0
            assert b"mine" not in Path(name).read_bytes()[:9]

    def test_a_file_that_is_open_in_excel(self, output, propagate):
        Path("~$out.csv").touch()
        assert "open in a spreadsheet" in propagate("uses.csv", "-o", "out.csv").err


def test_a_second_process_cannot_label_the_same_file():
    uses()
    script = (
        "import fastwsd.labelling.session as s; s.Session('./uses.csv', s.Disambiguator('cues'))"
    )
    sessions = [Session("uses.csv", Disambiguator("cues")) for _ in range(2)]
    second = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Another run is writing" in second.stderr
    sessions.clear()
    subprocess.run([sys.executable, "-c", script], check=True)
    assert list(files()) == [Path("uses.csv")]


@pytest.mark.skipif(os.name != "posix", reason="needs fcntl")
def test_a_share_without_locks_or_permissions(cli, monkeypatch):
    def refuse(*_, **__):
        raise OSError(37, "No locks available")

    for name in "fcntl.flock", "os.chmod":
        monkeypatch.setattr(name, refuse)
    Path("a.txt").write_text("A bank.")
    for _ in range(2):
        assert cli("find", "bank", "-i", "a.txt", "-o", "uses.csv").code == 0
    Session("uses.csv", Disambiguator("cues")).answer("a")
    assert list(given("uses.csv").values()) == ["a"]


class Person:
    """Works on out.csv at random, and remembers the labels that it should hold."""

    def __init__(self, seed, propagate):
        self.random, self.propagate = random.Random(seed), propagate
        self.senses = self.random.choice([["a", "b", "c"], ["1", "2", "3"]])
        uses(*self.senses[:2], *self.senses[:2], note="")
        assert propagate("uses.csv", "-o", "out.csv").code == 0
        self.labels, self.own_labels = given("uses.csv"), {}

    def some_row(self):
        rows = load("out.csv")
        return (number := self.random.randrange(len(rows))), rows[number]["id"]

    def type_a_label(self):
        number, name = self.some_row()
        sense = self.random.choice([*self.senses, "?", ""])
        edit("out.csv", number, given_sense=sense)
        self.remember(name, sense)

    def remember(self, name, sense):
        if self.labels.get(name, "") != sense:
            self.own_labels[name] = sense
        self.labels = {n: s for n, s in (self.labels | {name: sense}).items() if s}

    def edit_another_column(self):
        column = self.random.choice(
            [c for c in load("out.csv")[0] if c not in ("id", "word", "text", "given_sense")]
        )
        edit(
            "out.csv",
            self.some_row()[0],
            **{column: self.random.choice([*self.senses, "", "given"])},
        )

    def sort(self):
        save("out.csv", self.random.sample(rows := load("out.csv"), len(rows)))

    def drop_or_rename_a_column(self):
        column = self.random.choice(
            ["sense", "predicted", "score", "source", "sense_flag", "checksum"]
        )
        frame = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
        if self.random.random() < 0.5:
            frame[f"my {column}"] = frame.get(column, "")
        frame.drop(columns=column, errors="ignore").to_csv("out.csv", index=False)

    def go_through_pandas(self):
        pd.read_csv("out.csv").to_csv("out.csv", index=False)

    def go_through_r(self):
        pd.read_csv("out.csv").convert_dtypes().to_csv("out.csv", index=False, na_rep="NA")

    def go_through_a_workbook(self):
        pd.read_csv("out.csv").to_excel("trip.xlsx", index=False)
        pd.read_excel("trip.xlsx").to_csv("out.csv", index=False)

    def label(self):
        try:
            session = Session("out.csv", Disambiguator("cues"))
        except InputError:
            return
        if session.words:
            name, sense = session.current.id, self.random.choice([*self.senses, "?"])
            session.answer(sense)
            self.remember(name, sense)

    def run(self, *arguments):
        before = files()
        score = self.random.choice([0, 0.8])
        succeeded = self.propagate(*arguments, "-o", "out.csv", "--min-score", score).code == 0
        assert succeeded or files() == before
        return succeeded

    def propagate_in_place(self):
        self.run("out.csv")

    def propagate_the_input_again(self):
        if self.run("uses.csv"):
            self.labels = given("uses.csv")
            lost = {
                n: s for n, s in self.own_labels.items() if s not in ("", "?", self.labels.get(n))
            }
            assert not lost
            self.own_labels.clear()

    STEPS = (
        *(type_a_label, edit_another_column, sort, drop_or_rename_a_column, label),
        *(go_through_pandas, go_through_r, go_through_a_workbook),
        *(propagate_in_place, propagate_in_place, propagate_the_input_again),
    )


@pytest.mark.parametrize("seed", range(40))
def test_the_labels_are_exactly_those_typed(seed, propagate):
    person = Person(seed, propagate)
    for _ in range(12):
        person.random.choice(Person.STEPS)(person)
        try:
            found = given("out.csv")
        except InputError as error:
            found = str(error)
        if isinstance(found, str):  # Then follow the message, and delete the column.
            assert "sense is neither" in found
            save("out.csv", [{n: v for n, v in r.items() if n != "sense"} for r in load("out.csv")])
            found = given("out.csv")
        assert found == person.labels
