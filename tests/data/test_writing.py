import csv
import json
import os
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastwsd import Instance, read, write
from fastwsd.corpora import to_rows
from fastwsd.data.editing import TableFile
from fastwsd.data.instance import Prediction
from fastwsd.data.output import Output
from fastwsd.errors import InputError

TABLES = [".csv", ".tsv", ".xlsx", ".jsonl"]
ROWS = [
    {"note": "=1+1", "id": "01", "word": "bank", "text": "A [[bank]].", "sense": "1.10"},
    {"note": "-2", "id": "02", "word": "bank", "text": "<script>bank", "sense": ""},
    {"note": "", "id": "03", "word": "bank", "text": "@Its banks\nfell.", "sense": "?"},
]
PREDICTIONS = [
    Prediction("river side", "river side", 0.25, "propagated"),
    Prediction("river side", "river side", 0.75, "propagated"),
    Prediction("", "1.10", 0.5, "propagated"),
]


def labels(*sources):
    return [instance.senses for instance in read(*sources)]


def test_rows_and_columns_keep_their_order():
    rows = to_rows(read(ROWS), PREDICTIONS, {"far": [False, False, True]})
    assert list(rows[0]) == [
        *ROWS[0],
        "given_sense",
        "predicted",
        "score",
        "source",
        "best_guess",
        "far",
    ]
    assert [(row["text"], row["sense"], row["source"]) for row in rows] == [
        ("A [[bank]].", "1.10", "given"),
        ("<script>bank", "river side", "propagated"),
        ("@Its banks\nfell.", "", "propagated"),
    ]


def test_filling_an_empty_row_with_its_best_guess_makes_a_label():
    row = to_rows(read(ROWS), PREDICTIONS)[2]
    assert labels([row], [row | {"given_sense": row["best_guess"]}]) == [("1.10",)]
    with pytest.raises(InputError, match="Type your label there"):
        read([row | {"sense": row["best_guess"]}])


def test_a_users_own_source_column_is_kept():
    [row] = to_rows(read([ROWS[1] | {"source": "The Times"}]), PREDICTIONS[:1])
    assert (row["input_source"], row["source"]) == ("The Times", "propagated")


def test_an_instances_label_overrules_its_row():
    first, second, _ = read(to_rows(read(ROWS), PREDICTIONS))
    changed = [replace(first, senses=()), replace(second, senses=("river side",))]
    assert labels(to_rows(changed)) == [(), ("river side",)]


@pytest.mark.parametrize("suffix", TABLES)
def test_predictions_never_become_labels(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write(read(ROWS), path, PREDICTIONS)
    write(read(path), path, PREDICTIONS)
    assert read(path) == read(ROWS)
    assert [instance.row["note"] for instance in read(path)] == ["=1+1", "-2", ""]


awkward = st.text(st.sampled_from("=+-@'\",;\t|\r\n []\\_x0A1é\x00\x0b\x85\u2028😀"), max_size=8)


@pytest.mark.parametrize("suffix", TABLES)
@given(before=awkward, after=awkward, note=awkward)
def test_any_text_survives_a_round_trip(tmp_path_factory, suffix, before, after, note):
    path = tmp_path_factory.mktemp("round") / f"out{suffix}"
    instance = Instance("bank", f"{before}bank{after}", len(before), len(before) + 4, "1", ("=a",))
    write([instance], path, columns={"note": [note]})
    [again] = read(path)
    assert (again, again.row["note"]) == (instance, note)


@pytest.mark.parametrize("suffix", TABLES)
def test_an_empty_output_can_be_replaced(tmp_path, suffix):
    write([], tmp_path / f"out{suffix}")
    write(iter(read(ROWS)), tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}") == read(ROWS)


def test_an_added_column_is_no_note_to_keep(tmp_path):
    for far in (True, False):
        write(read(ROWS), tmp_path / "out.jsonl", columns={"far": [far] * 3})
    assert read(tmp_path / "out.jsonl")[0].row["far"] is False


def test_csv_holds_no_formulas(tmp_path):
    write(read(ROWS), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["note"] for row in rows] == ["'=1+1", "-2", ""]
    assert rows[2]["text"] == "'@Its banks\nfell."


@pytest.mark.parametrize("text", ["@ann my bank, a bank", "-a-a a", "'=a bank"])
@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_offsets_hold_for_any_reader_of_an_escaped_text(tmp_path, text, suffix):
    word = text.split()[-1]
    rows = read([{"word": word, "text": text, "start": len(text) - len(word), "end": len(text)}])
    for _ in range(2):
        write(rows, path := tmp_path / f"out{suffix}", ["x"])
        [row] = pd.read_csv(path, sep="," if suffix == ".csv" else "\t").to_dict("records")
        assert (row["text"], row["text"][row["start"] :]) == (f"'{text}", word)
        assert read(path) == rows
        rows = read(path)


def test_a_corpus_target_that_is_not_its_word_can_be_read_back(tmp_path):
    instance = Instance("bank", "A bank or shore.", 10, 15)
    write([instance], tmp_path / "out.csv")
    assert read(tmp_path / "out.csv") == [instance]


def test_a_key_holds_the_predicted_instances(tmp_path):
    write(read(ROWS), tmp_path / "out.key", PREDICTIONS)
    write(read(ROWS), tmp_path / "out.key", ["x", "river side", ""])
    assert (tmp_path / "out.key").read_text() == "bank 02 river_side\n"


def test_senseval2s_items_are_written_as_its_keys_have_them(tmp_path):
    instance = Instance("colourless.a", "colourless", 0, 10, "colorless.7")
    write([instance], tmp_path / "out.key", PREDICTIONS[:1])
    assert (tmp_path / "out.key").read_text() == "colorless colorless.7 river_side\n"
    assert labels([instance], tmp_path / "out.key") == [("river_side",)]


def test_stdout_gets_json_lines_in_a_pipe_and_a_table_on_a_terminal(capsys, monkeypatch):
    instances = read([{"word": "bank", "text": "\x1b[2J" + "far " * 30 + "bank\nside"}])
    write(instances, None, PREDICTIONS[:1])
    assert json.loads(capsys.readouterr().out)["score"] == 0.25
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "70")
    write(instances, None, PREDICTIONS[:1])
    assert capsys.readouterr().out.splitlines() == [
        "word  sense       score  source      text",
        "bank  river side  0.25   propagated  …ar far far far far [[bank]] side",
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.txt", "end its name"), ("no/out.csv", "no folder"), ("folder.csv", "is a folder")],
)
def test_bad_paths(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match=message):
        write(read(ROWS), tmp_path / name)


class TestNothingIsLost:
    @pytest.mark.parametrize("suffix", TABLES)
    def test_a_correction_in_the_output(self, tmp_path, suffix):
        path = tmp_path / f"out{suffix}"
        write(read(ROWS), path, PREDICTIONS)
        table = TableFile(path)
        table.instances[1] = table.instances[1].relabel("river side")
        table.save()
        before = path.read_bytes()
        with pytest.raises(InputError, match=r"\(id 02\) has 'river side'"):
            write(read(ROWS), path, PREDICTIONS)
        assert path.read_bytes() == before
        write(read(ROWS, path), path, PREDICTIONS)
        assert labels(path) == [("1.10",), ("river side",), ()]

    @pytest.mark.parametrize(
        ("name", "content"),
        [
            ("senses.csv", "word,sense\nbank,river\n"),
            ("broken.csv", "word,text,sense\nbank,no such word,river\n"),
            ("gold.key", "bank 7 a b\nbank 8 a\n"),
            ("single.key", "bank 02 a\nbank 03 b\n"),
            ("notes.csv", "word,text,remark\nbank,A bank.,ask Ana\n"),
            ("train.key", "bank 01 1.10\n"),
        ],
    )
    def test_other_files_with_labels(self, tmp_path, name, content):
        (tmp_path / name).write_text(content)
        with pytest.raises(InputError, match="not overwritten"):
            write(read(ROWS), tmp_path / name, PREDICTIONS)
        assert (tmp_path / name).read_text() == content

    def test_an_edited_key_or_one_written_from_labels(self, tmp_path):
        write(read(ROWS), gold := tmp_path / "gold.key")
        write(read(ROWS), edited := tmp_path / "out.key", PREDICTIONS)
        status = edited.stat()
        edited.write_text(edited.read_text().replace("side", "bank"))
        os.utime(edited, ns=(status.st_atime_ns, status.st_mtime_ns))
        for path in (gold, edited):
            with pytest.raises(InputError, match="not overwritten"):
                write(read(ROWS), path, PREDICTIONS)

    def test_the_rows_of_an_input(self, tmp_path):
        write(read(ROWS), tmp_path / "table.csv")
        with pytest.raises(InputError, match=r"line 3 .* a row that the new output lacks"):
            write(read(tmp_path / "table.csv")[:1], tmp_path / "table.csv")

    def test_the_layout_of_an_input(self, tmp_path):
        path = tmp_path / "table.csv"
        path.write_bytes(b"My table\r\nword;text;sense\r\nbank;A bank.;\r\n")
        write(read(path), path, PREDICTIONS[:1])
        assert path.read_bytes() == (
            b"My table\r\nword;text;sense;given_sense;predicted;score;source\r\n"
            b"bank;A bank.;river side;;river side;0.25;propagated\r\n"
        )

    def test_another_programs_change_while_labelling(self, tmp_path):
        path = tmp_path / "table.csv"
        path.write_text("word,text\nbank,A bank.\n")
        table = TableFile(path)
        path.write_text("word,text,sense\nbank,A bank.,money\n")
        with pytest.raises(InputError, match="changed by another program"):
            table.save()
        assert labels(path) == [("money",)]


@pytest.mark.parametrize("suffix", TABLES)
def test_an_answer_can_be_undone(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    write(read([{"word": "bank", "text": "A bank."}]), path)
    table = TableFile(path)
    [unlabelled] = table.instances
    for instance in (unlabelled.relabel("01"), unlabelled):
        table.instances[0] = instance
        table.save()
        assert read(path) == [instance]


def test_labels_typed_after_a_destination_was_checked_are_not_lost(tmp_path):
    [row] = read([{"word": "bank", "text": "The bank closed."}])
    destination = Output(tmp_path / "out.csv", [row], "predictions")
    write([row.relabel("money")], tmp_path / "out.csv")
    with pytest.raises(InputError, match="not overwritten"):
        destination.write([row], ["river"])
