"""Odd files that once crashed a reader or were misread."""

import struct
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from openpyxl.worksheet.formula import ArrayFormula

from fastwsd import read, write
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.wordnet import WordNet
from fastwsd.encoders.vector_files import WordVectors
from fastwsd.errors import InputError, ModelError

SEMCOR = "<contextfile><context filename=a><s><wf lemma=a lexsn=1:17:01::>a</wf></s></context>"


def archive(path, parts):
    with zipfile.ZipFile(path, "w") as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return path


def test_an_archive_with_odd_names(tmp_path):
    assert len(read(archive(tmp_path / "a.zip", {"./b": SEMCOR}))) == 1
    for name in "//b", "a/" * 200 + "b":
        with pytest.raises(InputError, match="impossible name"):
            read(archive(tmp_path / "a.zip", {name: SEMCOR}))


def test_a_gloss_may_begin_inside_an_expression(tmp_path):
    (path := tmp_path / "a.xml").write_text(
        "<wordnet><synset><def><cf>a</cf><?b?><cf>b</cf></def></synset></wordnet>"
    )
    assert [sentence.text for sentence in read_sentences(path)] == ["a b"]


def test_a_damaged_line_of_wordnet(tmp_path):
    parts = {f"data.{name}": "00000001 x\n" for name in ("noun", "verb", "adj", "adv")}
    wordnet = WordNet(archive(tmp_path / "a.zip", parts | {"index.sense": "a%9 1 1 0\n"}))
    for use in wordnet.synsets, lambda: list(wordnet.senses()):
        with pytest.raises(InputError, match="damaged line"):
            use()


def test_a_workbook_that_is_in_another_namespace(tmp_path):
    write(read([{"word": "a", "text": "a"}]), path := tmp_path / "a.xlsx")
    with zipfile.ZipFile(path) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(b"/spreadsheetml/", b"/other/")
    write([read(archive(path, parts))[0].relabel("x")], path)
    assert read(path)[0].senses == ("x",)


def test_an_array_formula_without_a_result_gives_its_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["word", "text", "note"])
    book.active.append(["a", "a", ArrayFormula("C2", "=SUM(D1:D2)")])
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx")[0].row["note"] == "=SUM(D1:D2)"


def fasttext(path, shortest, rows):
    settings = (793712314, 12, 2, *[1] * 7, 1, shortest, 2, 1, 0, 1, 1, 0, 9, -1)
    matrix = struct.pack("<qb?2q", 9, 0, False, 2, 2) + np.array(rows, "<f4").tobytes()
    path.write_bytes(struct.pack("<14id3i2q", *settings) + b"a\0" + matrix)
    return WordVectors(path)


def test_subwords_may_have_no_least_length(tmp_path):
    pytest.importorskip("gensim")
    assert fasttext(tmp_path / "a", 0, [[1, 2], [3, 4]]).look_up(["new"]).tolist() == [[3, 4]]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_subwords_whose_sum_overflows(tmp_path):
    pytest.importorskip("gensim")
    with pytest.raises(ModelError, match="huge number"):
        fasttext(tmp_path / "a", 1, [[1, 2], [3e38, 4]]).look_up(["new"])


def test_both_notes_of_a_joined_row_are_kept():
    first, second = ([{"word": "a", "text": "a", "note": note}] for note in ("x", "y"))
    joined = read(first, second)
    for [one] in joined, read(joined, second):
        assert (one.row["note"], one.row["note 2"], one.row.get("note 3")) == ("x", "y", None)


def test_the_modules_that_the_docs_name_need_no_import_of_their_own():
    names = "f.errors.InputError, f.corpora.to_rows, f.corpora.all_words, f.corpora.wordnet"
    subprocess.run([sys.executable, "-c", f"import fastwsd as f; {names}"], check=True)


def test_a_workbook_that_lacks_one_of_its_sheets(tmp_path):
    book = openpyxl.Workbook()
    for sheet in book.active, book.create_sheet():
        sheet.append(["word", "text"])
        sheet.append(["a", "a"])
    book.save(path := tmp_path / "a.xlsx")
    with zipfile.ZipFile(path) as file:
        parts = {name: file.read(name) for name in file.namelist() if "sheet2" not in name}
    with pytest.raises(InputError, match="damaged"):
        read(archive(path, parts))
