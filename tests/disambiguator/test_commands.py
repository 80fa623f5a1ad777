import csv
import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import fastwsd

TOPICS = ("--model", "topics")


@pytest.fixture
def table(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fastwsd.write(corpus, "table.csv")
    return tmp_path / "table.csv"


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_example_with_a_real_encoder_and_then_without_loading_it(cli, example, small_model):
    arguments = ["propagate", str(example), "--model", small_model]
    first = cli(*arguments)
    rows = [json.loads(line) for line in first.out.splitlines()]
    expected = (
        "money river money river money river fish music fish music fish music "
        "animal device animal device animal device price accuse battery price accuse battery"
    )
    found = [row["sense"] for row in rows if row["source"] == "propagated"]
    assert sum(a == b for a, b in zip(found, expected.split(), strict=True)) >= 23

    script = (
        "import atexit, sys; from fastwsd.cli import main; "
        "atexit.register(lambda: print({'sklearn', 'torch'} & set(sys.modules))); main()"
    )
    again = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert again.stdout == first.out + "set()\n"


def test_propagate_keeps_the_rows_and_reports_each_word(cli, table):
    outcome = cli("propagate", table, "-o", "out.csv", *TOPICS)
    assert (outcome.code, outcome.out) == (0, "")
    rows = read_rows(table.with_name("out.csv"))
    assert [row["id"] for row in rows] == [row["id"] for row in read_rows(table)]
    assert all(row["sense"] == row["text"].split()[0] for row in rows)
    lines = [line.split() for line in outcome.err.splitlines()]
    assert {tuple(line[:4]) for line in lines[1:3]} == {
        ("bank", "40", "6", "2"),
        ("bass", "60", "9", "3"),
    }
    for line in lines[1:3]:
        estimate, low, high = map(int, re.findall(r"\d+(?=%)", " ".join(line)))
        assert 50 < low < estimate < high


def test_from_no_labels_to_a_saved_model(cli, table, corpus, rows):
    fastwsd.write([replace(instance, senses=()) for instance in corpus], "bare.csv")
    assert cli("suggest", "bare.csv", "-n", 4, "-o", "sheet.csv", *TOPICS).code == 0
    sheet = fastwsd.read("sheet.csv")
    assert [instance.senses for instance in sheet] == [()] * 8
    fastwsd.write([i.relabel(i.text.split()[0]) for i in sheet], "sheet.csv")

    refused = cli("suggest", "bare.csv", "sheet.csv", "-o", "sheet.csv", *TOPICS)
    assert (refused.code, "not overwritten" in refused.err) == (1, True)
    cli("propagate", "bare.csv", "sheet.csv", "-o", "out.csv", "--save", "m.wsd", *TOPICS)
    found = read_rows(table.with_name("out.csv"))
    assert [row["sense"] for row in found] == [i.text.split()[0] for i in corpus]
    assert sum(row["source"] == "given" for row in found) == 8

    second_round = cli("suggest", "out.csv", "-n", 2, *TOPICS).out.splitlines()
    assert [json.loads(line)["sense"] for line in second_round] == [""] * 4
    fastwsd.write(rows("bass", "fish", 1, first=40) + rows("seal", "fish", 1), "new.csv")
    predicted = [json.loads(line) for line in cli("predict", "m.wsd", "new.csv").out.splitlines()]
    assert [(row["sense"], row["source"]) for row in predicted] == [
        ("fish", "propagated"),
        ("", "none"),
    ]


def test_unsure_rows_and_unlabelled_senses_are_reported(cli, table, corpus, rows):
    fastwsd.write(corpus + rows("bank", "tilt", 3), table)
    senses = ["bank,river", "bank,money", "bank,tilt", "bass,fish", "bass,music", "bass,voice"]
    table.with_name("senses.csv").write_text("\n".join(["word,sense", *senses]))
    outcome = cli("propagate", table, "--min-score", 0.7, "--senses", "senses.csv", *TOPICS)
    last = json.loads(outcome.out.splitlines()[-1])
    assert (last["sense"], last["sense_flag"]) == ("", "far from labels")
    assert "below 0.7: 3." in outcome.err
    assert "until one is labelled or defined: tilt (bank)." in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["propagate", "table.csv", "--method", "best", *TOPICS], "Unknown method"),
        (["propagate", "table.csv", "--min-score", "80", *TOPICS], "from 0 to 1"),
        (["propagate", "table.csv", "--save", "table.csv", *TOPICS], "not overwritten"),
        (["propagate", "table.csv", "--save", "out.csv", *TOPICS], "both the output and"),
        (["propagate", "table.csv", "--save", "no/model", *TOPICS], "no folder"),
        (["propagate", "missing.csv", *TOPICS], "missing.csv"),
        (["predict", "table.csv", "table.csv"], "not a saved model"),
        (["predict", "missing.wsd", "table.csv"], "no file missing.wsd"),
        (["suggest", "table.csv", "-n", "0", *TOPICS], "whole number"),
    ],
)
def test_bad_input_leaves_a_message_and_no_file(arguments, message, cli, table):
    before = table.read_bytes()
    outcome = cli(*arguments, "-o", "out.csv")
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err
    assert list(table.parent.iterdir()) == [table]
    assert table.read_bytes() == before
