import csv
import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

import fastwsd


@pytest.fixture
def rows(records):
    """With a few labels, and a note that only the last row fills."""
    rows = [{"word": "bank", **record, "sense": "", "note": ""} for record in records]
    rows[7]["sense"], rows[-1]["note"] = "money", 'A "naïve",\nnote'
    return rows


def printed(outcome):
    assert outcome.code == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def cells(path):
    return [instance.row for instance in fastwsd.read(path)]


@pytest.mark.parametrize("source", ["in.csv", "in.tsv", "in.jsonl", "in.xlsx"])
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".key"])
def test_the_output_is_that_of_the_whole_table_in_memory(cli, model, rows, source, suffix):
    if suffix == ".key":
        rows = [row | {"id": ""} for row in rows]
    fastwsd.write(fastwsd.read(rows), source)
    fastwsd.Disambiguator.load(model).apply(source).write(f"whole{suffix}")
    for _ in range(2):
        assert cli("predict", model, source, "-o", f"out{suffix}").code == 0
    content = cells if suffix == ".xlsx" else Path.read_bytes
    assert content(Path(f"out{suffix}")) == content(Path(f"whole{suffix}"))


def test_text_gives_a_row_for_each_occurrence_with_its_document(cli, model, texts, records):
    found = printed(cli("predict", model, texts))
    assert [(r["document"], r["sense"]) for r in found] == [(r["id"], r["topic"]) for r in records]
    assert len({row["id"] for row in found}) == len(found)
    assert [r["id"] for r in found] == [r["id"] for r in printed(cli("find", "bank", "-i", texts))]


def test_one_long_document(cli, model, records):
    Path("long.txt").write_text(text := "\n".join(record["text"] for record in records))
    found = printed(cli("predict", model, "long.txt"))
    assert [(r["line"], r["sense"]) for r in found] == [
        *enumerate((r["topic"] for r in records), 1)
    ]
    assert {text[row["file_start"] : row["file_end"]] for row in found} == {"bank"}


@pytest.mark.parametrize("name", ["in.csv", "in.tsv", "in.jsonl"])
def test_a_table_may_be_gzipped_piped_or_in_a_folder(cli, model, rows, name, monkeypatch):
    fastwsd.write(fastwsd.read(rows), name)
    expected, data = printed(cli("predict", model, name)), Path(name).read_bytes()
    Path("folder").mkdir()
    Path(f"folder/{name}.gz").write_bytes(gzip.compress(data))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert printed(cli("predict", model)) == printed(cli("predict", model, "folder")) == expected
    assert [row["id"] for row in expected] == [row["id"] for row in rows]


def test_prose_that_mentions_the_columns_is_no_table(cli, model):
    Path("a.txt").write_text("Notes\nAny letter, word, text, or sign.\nThe mud bank had reeds.\n")
    assert [row["sense"] for row in printed(cli("predict", model, "a.txt"))] == ["river"]


def test_instances_with_a_misnamed_column_are_no_running_text(cli, model):
    Path("a.csv").write_text("lemma,text,sense\nbank,A bank.,money\n")
    assert "no column 'word'" in cli("predict", model, "a.csv").err


def test_rows_that_files_share_are_one_row(cli, model, rows, as_lines):
    Path("a.jsonl").write_text(as_lines([*rows, rows[3]]))
    Path("b.jsonl").write_text(as_lines([rows[3] | {"sense": "x"}, rows[0] | {"id": "new"}]))
    found = printed(cli("predict", model, "a.jsonl", "b.jsonl"))
    assert found == fastwsd.Disambiguator.load(model).apply("a.jsonl", "b.jsonl").to_rows()
    assert (len(found), found[3]["sense"], found[300]["source"]) == (302, "x", "propagated")
    Path("b.jsonl").write_text(as_lines([rows[7] | {"sense": "river"}]))
    assert "different labels" in cli("predict", model, "a.jsonl", "b.jsonl", "-o", "out.csv").err
    assert len(list(Path().iterdir())) == 2


def test_rows_with_one_id_and_two_texts_are_refused(cli, model, rows, as_lines):
    Path("a.jsonl").write_text(as_lines(rows))
    Path("b.jsonl").write_text(as_lines([rows[3], rows[4] | {"text": "A bank!"}]))
    outcome = cli("predict", model, "a.jsonl", "b.jsonl")
    assert (outcome.code, outcome.out) == (1, "")
    assert "b.jsonl, line 2 (id d4) and a.jsonl, line 5" in outcome.err


def test_late_columns_dates_and_typed_numbers_are_kept(cli, model, rows, as_lines):
    last = '{"word": "bank", "text": "A bank.", "edition": 1.10}'
    Path("a.jsonl").write_text(as_lines(rows) + last)
    day = datetime(2020, 2, 29)
    fastwsd.write(fastwsd.read([rows[0] | {"id": "dated", "day": day}]), "b.xlsx")
    for output in ("out.csv", "out.xlsx"):
        assert cli("predict", model, "a.jsonl", "b.xlsx", "-o", output).code == 0
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["edition"] for row in csv.DictReader(file)] == [""] * 300 + ["1.10", ""]
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[-1][-2] == day


def test_a_faulty_file_is_named_with_its_line_and_the_rest_finish(cli, model, rows, as_lines):
    fastwsd.write(fastwsd.read(rows), "long.csv")
    with Path("long.csv").open("a") as file:
        file.write("bank,x,No such word.,,,\n")
    Path("good.jsonl").write_text(as_lines([rows[0] | {"id": "good"}]))
    outcome = cli("predict", model, "absent.csv", "long.csv", "good.jsonl", "-o", "out.csv")
    assert outcome.code == 1
    assert all(text in outcome.err for text in ("absent.csv", "long.csv, line 303", "first part"))
    *first, last = [row["id"] for row in cells("out.csv")]
    assert (first, last) == ([row["id"] for row in rows[: len(first) or 1]], "good")


def test_a_late_fault_in_the_only_file_leaves_no_output_and_keeps_the_work(cli, model, texts):
    good = texts.read_text()
    texts.write_text(good + '{"text": "cut')
    outcome = cli("predict", model, texts, "-o", "out.csv")
    assert (outcome.code, "line 301" in outcome.err, Path("out.csv").exists()) == (1, True, False)
    texts.write_text(good)
    assert "Resuming" in cli("predict", model, texts, "-o", "out.csv").err
    assert len(cells("out.csv")) == 300


def test_a_table_is_filled_in_place_unless_a_file_fails(cli, model):
    Path("t.csv").write_bytes(before := b"Mine\r\nword;text\r\nbank;The mud bank had fish.\r\n")
    assert cli("predict", model, "t.csv", "absent.csv", "-o", "t.csv").code == 1
    assert Path("t.csv").read_bytes() == before
    assert cli("predict", model, "t.csv", "-o", "t.csv").code == 0
    assert Path("t.csv").read_bytes().startswith(b"Mine\r\nword;text;sense;given_sense;")


def test_a_correction_in_the_output_is_not_lost(cli, model, texts):
    for _ in range(2):  # The second run must not read the first one's output.
        assert cli("predict", model, ".", "-o", "out.csv").code == 0
    edited = Path("out.csv").read_text().replace(",,river,0", ",shore,river,0", 1)
    Path("out.csv").write_text(edited)
    assert "has 'shore'" in cli("predict", model, ".", "-o", "out.csv").err
    assert (Path("out.csv").read_text(), len(cells("out.csv"))) == (edited, 300)


def test_nothing_to_predict_is_an_error(cli, model):
    Path("a.txt").write_text("No such word.")
    outcome = cli("predict", model, "a.txt", "-o", "out.csv")
    assert (outcome.code, "words: bank" in outcome.err, Path("out.csv").exists()) == (
        1,
        True,
        False,
    )


def test_a_workbook_that_would_be_too_long_is_refused(cli, model, texts, monkeypatch):
    monkeypatch.setattr("fastwsd._utils.limits.SHEET_ROWS", 100)
    assert "Write .csv" in cli("predict", model, texts, "-o", "out.xlsx").err
    assert list(Path().iterdir()) == [Path("texts.jsonl")]


def test_a_terminal_gets_a_table(cli, model, texts, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert cli("predict", model, texts).out.count("[[bank]]") == 300
    assert cli("find", "bank", "-i", texts).out.count("[[bank]]") == 300
