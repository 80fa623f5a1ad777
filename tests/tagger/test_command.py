import csv
import gzip
import io
import json
import sys

import openpyxl
import pytest

RIVER = "She sat on the bank of the river."
SHORE = "bank%1:17:01::"


@pytest.fixture
def tag(cli, tagger, monkeypatch):
    monkeypatch.setattr("fastwsd.tagger.Tagger.load", lambda *_, **__: tagger)
    return lambda *arguments: cli("tag", *arguments)


def banks(output):
    return [row for row in map(json.loads, output.splitlines()) if row["lemma"] == "bank"]


def test_a_pipe_gets_json_lines(cli):
    [bank] = banks(cli("tag", RIVER, "--model", "fast").out)
    assert [bank[name] for name in ("text", "start", "end", "pos", "sense", "synset")] == [
        *("bank", 15, 19, "n", SHORE, "bank.n.01")
    ]
    assert bank["score"] > bank["alternatives"][0]["score"]


def test_a_terminal_gets_words(tag, monkeypatch, data):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = tag(f"\x1b{RIVER}").out
    assert shown.startswith(f"{RIVER}\n  sat ")
    assert "sloping land" in shown
    monkeypatch.setattr("fastwsd.streaming.tagging.find_corpus", lambda name: None)
    shown = tag(RIVER).out
    assert "sloping land" not in shown
    assert "sit down" in shown
    assert "under: slope" in shown


def test_files_folders_and_standard_input(tag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "texts").mkdir()
    (folder / "a.txt").write_text(f"Café.\r\n{RIVER}", encoding="utf-16", newline="")
    (folder / "b.txt.gz").write_bytes(gzip.compress(RIVER.encode()))
    (folder / "c.jsonl").write_text(f'{{"id": "x", "text": "{RIVER}"}}\n{{"text": "{RIVER}"}}')
    (folder / "d.png").write_bytes(b"\x89PNG")
    (tmp_path / "e.csv").write_text(f"ID;Text\n07;{RIVER}\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(RIVER.encode())))
    outcome = tag("-i", "texts", "e.csv", "-")
    assert [(row["document"].replace("\\", "/"), row["start"]) for row in banks(outcome.out)] == [
        *(("texts/a.txt", 22), ("texts/b.txt.gz", 15), ("x", 15), ("texts/c.jsonl:2", 15)),
        *(("07", 15), ("-", 15)),
    ]
    assert "d.png" in outcome.err


def test_offsets_count_from_the_start_of_a_long_file(tag, tmp_path):
    (tmp_path / "long.txt").write_text(text := (RIVER + " " * 50_000) * 4)
    found = banks(tag("-i", tmp_path / "long.txt").out)
    assert [row["start"] for row in found] == [15 + n * 50_033 for n in range(4)]
    assert {text[slice(*row["sentence"])] for row in found} == {RIVER}


def test_marked_instances(tag, tmp_path, write_unified):
    words = f"the/DET bank/{SHORE} of/ADP the/DET river/river%1:17:00::"
    xml, key = write_unified(tmp_path / "a.data.xml", [words])
    for _ in range(2):
        assert tag("-i", xml, "-o", tmp_path / "out.key").code == 0
        assert (tmp_path / "out.key").read_text() == key.read_text()
    (tmp_path / "t.csv").write_text(f"id,word,text\n1,bank,{RIVER}\n2,zorblat,A zorblat.\n")
    outcome = tag("-i", tmp_path / "t.csv", "-o", tmp_path / "t.key")
    assert (tmp_path / "t.key").read_text() == f"bank 1 {SHORE}\n"
    assert "zorblat" in outcome.err


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_tables_keep_text_inert_and_replace_earlier_output(tag, tmp_path, suffix):
    (tmp_path / "in.jsonl").write_text(json.dumps({"id": "=1+1", "text": RIVER}))
    path = tmp_path / f"out{suffix}"
    assert tag("geese", "-o", path).code == tag("-i", tmp_path / "in.jsonl", "-o", path).code == 0
    if suffix == ".xlsx":
        cells = list(openpyxl.load_workbook(path).active.rows)
        assert cells[2][0].data_type == "s"
        rows = [[cell.value for cell in row] for row in cells]
    else:
        lines = path.read_text("utf-8-sig").splitlines()
        rows = list(csv.reader(lines, delimiter="," if suffix == ".csv" else "\t"))
        assert rows[2][0] == "'=1+1"
    assert [row[rows[0].index("synset")] for row in rows[1:]] == [
        *("sit.v.01", "bank.n.01", "river.n.01")
    ]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_an_edited_output_is_not_replaced(tag, tmp_path, suffix):
    tag(RIVER, "-o", path := tmp_path / f"out{suffix}")
    path.write_text(edited := path.read_text().replace(SHORE, "bank%1:14:00::"))
    outcome = tag(RIVER, "-o", path)
    assert (outcome.code, "not overwritten" in outcome.err, path.read_text()) == (1, True, edited)


def test_an_unreadable_file_fails_the_run_but_not_the_rest(tag, tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(RIVER.encode())[:-9])
    (tmp_path / "b.txt").write_text(RIVER)
    outcome = tag("-i", tmp_path)
    assert (outcome.code, "a.txt.gz" in outcome.err, len(banks(outcome.out))) == (1, True, 1)


def test_failures_lose_nothing(tag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contents = {
        "labels.csv": f"word,text,sense\nbank,{RIVER},river\n",
        "texts.jsonl": json.dumps({"text": RIVER}),
        "cut.jsonl": json.dumps({"text": RIVER}) + '\n{"text": "She',
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    for arguments, cause in [
        ((RIVER, "-o", "labels.csv"), "no output of `tag`"),
        (("-i", "texts.jsonl", "-o", "texts.jsonl"), "one of the inputs"),
        (("-i", "cut.jsonl", "-o", "out.jsonl"), "line 2"),
        (("-i", "absent.txt"), "absent.txt"),
        ((RIVER, "-o", "out.key"), "needs instances"),
        ((RIVER, "-o", "out.pdf"), ".jsonl"),
        (("texts.jsonl",), "-i texts.jsonl"),
    ]:
        outcome = tag(*arguments)
        assert (outcome.code, outcome.out, cause in outcome.err) == (1, "", True), outcome.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == contents


def test_download_prepares_a_tagger(cli):
    assert "ready to run offline" in cli("download", "fast").out
