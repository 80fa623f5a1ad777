import gzip
import io
import json
import os
import tracemalloc
import zipfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastwsd
from fastwsd.data.document import Document
from fastwsd.data.output_rows import to_rows
from fastwsd.data.words.matcher import Matcher
from fastwsd.data.words.search import Search
from fastwsd.errors import InputError

TEXT = "Café rules.\n\nThe bank was shut. Both banks flooded.\n\nShe banked on a naïve banker.\n"
PASSAGES = [
    "The [[bank]] was shut. Both banks flooded.",
    "The bank was shut. Both [[banks]] flooded.",
    "She [[banked]] on a naïve banker.",
]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def marked(words, sources):
    return [instance.marked for instance in fastwsd.find(words, sources)]


def docx(body, **parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, xml in {"document": body, **parts}.items():
            archive.writestr(f"word/{name}.xml", f'<w:x xmlns:w="urn:w">{xml}</w:x>')
    return buffer.getvalue()


def test_rows_hold_marks_and_the_place_in_the_file(save):
    path = save("a.txt", TEXT)
    rows = to_rows(fastwsd.find("bank", path))
    assert [row["text"] for row in rows] == PASSAGES
    assert [TEXT[r["file_start"] : r["file_end"]] for r in rows] == ["bank", "banks", "banked"]
    assert [(row["file"], row["line"]) for row in rows] == [(str(path), n) for n in (3, 3, 5)]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_ends_give_the_same_rows(save, encoding, newline):
    text = TEXT.replace("\n", newline)
    found = fastwsd.find("bank", save("a.txt", text.encode(encoding)))
    assert [i.marked for i in found] == PASSAGES
    assert [i.id for i in found] == [i.id for i in fastwsd.find("bank", save("b/a.txt", TEXT))]
    assert [i.row["line"] for i in found] == [3, 3, 5]
    assert all(text[i.row["file_start"] : i.row["file_end"]] == i.target for i in found)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_size_of_a_block_changes_nothing(save, monkeypatch, encoding):
    path = save("a.txt", ((TEXT + "銀行 — ok\n").replace("\n", "\r\n") * 40).encode(encoding))
    whole = to_rows(fastwsd.find(["bank", "銀行"], path))
    monkeypatch.setattr("fastwsd._utils.decoding.BLOCK_BYTES", 62)
    assert len(whole) == 160
    assert to_rows(fastwsd.find(["bank", "銀行"], path)) == whole


WORDS = ["go", "bank", "ban", "US", "us", "head of state", "café", "o'clock", "银行", "İzmir"]
PIECES = [*WORDS, "went", "Banks", "BANK", "heads", "of", "state", "cafe\u0301s", "o’clock", "s"]
PIECES += [" ", " ", " ", "-", ". ", "İ", "ß", "7", "x " * 200]


@given(st.lists(st.sampled_from(PIECES), max_size=60), st.integers(1, 700))
def test_one_pass_finds_what_each_word_s_matcher_finds(pieces, size):
    text = "".join(pieces)
    blocks = [text[start : start + size] for start in range(0, len(text), size)]
    search = Search.of(WORDS, "en")
    found = [
        (word, part.origin + start, part.origin + end)
        for part in search.stretches([Document(blocks)])
        for word, start, end, _ in search.hits(part)
    ]
    expected = [one for word in WORDS for one in Matcher([word]).find(text)]
    assert sorted(found) == sorted(expected)


def test_phrases_abbreviations_and_parts_of_speech(save):
    path = save(
        "a.txt", "The US told us that heads\nof state banked.\n\nThe head\n\nof state left."
    )
    found = fastwsd.find(["US", "us", "head of state", "bank.n", "bank.v"], path)
    assert [(i.word, i.target) for i in found] == [
        ("US", "US"),
        ("us", "us"),
        ("head of state", "heads of state"),
        ("bank.v", "banked"),
    ]


@pytest.mark.parametrize(
    ("text", "passage"),
    [
        ("Rates rose.\nThe bank shut.\nFish swam.", "The [[bank]] shut."),
        ("Rates rose\nThe bank shut\nFish swam", "The [[bank]] shut"),
        ("Mr.\nde Vere's\nbank of\nclay.", "Mr. de Vere's [[bank]] of clay."),
        ("A bank.\0", "A [[bank]]."),
        ("I lay upon a bank,\nWhere Love slept.", "I lay upon a [[bank]], Where Love slept."),
        ("- milk\n- go to the bank\n- eggs", "go to the [[bank]]"),
        ("See [[loans]] and [bank].", "See [loans] and [[[bank]]]."),
    ],
)
def test_a_passage_follows_wrapped_lines_but_not_records(save, text, passage):
    [found] = fastwsd.find("bank", save("a.txt", text))
    assert found.marked == passage
    assert fastwsd.read(to_rows([found])) == [found]


def test_a_long_paragraph_is_cut_at_sentences_or_else_at_words(save):
    filler = "This sentence is merely filler. "
    [passage] = marked("bank", save("a.txt", f"{filler * 50}A bank shut. {filler * 50}"))
    assert passage == f"{filler * 4}A [[bank]] shut. {filler * 4}".strip()
    [passage] = marked("bank", save("b.txt", "filler " * 500 + "bank" + " filler" * 500))
    assert passage == "filler " * 39 + "[[bank]]" + " filler" * 39


def test_markdown_gives_prose_only_at_the_file_s_offsets(save):
    text = (
        "---\ntitle: bank\n---\n# The bank\nA **bank** of [river mud](https://x.org/bank) and\n"
        "`clay`, 2 * 3 wide.\n\n```python\nbank = 1\n```\n<!-- bank -->\n> _Banks_ fail.\n"
    )
    found = fastwsd.find("bank", save("a.md", text))
    assert [(i.marked, i.row["line"]) for i in found] == [
        ("The [[bank]]", 4),
        ("A [[bank]] of river mud and clay, 2 * 3 wide.", 5),
        ("[[Banks]] fail.", 12),
    ]
    assert all(text[i.row["file_start"] : i.row["file_end"]] == i.target for i in found)


def test_docx_joins_runs_and_reads_tables_and_notes_but_not_deletions(save):
    body = (
        "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>The ba</w:t></w:r>"
        "<w:r><w:t>nk</w:t><w:br/><w:t>shut</w:t></w:r><w:moveFrom><w:t> bank</w:t></w:moveFrom>"
        "</w:p><w:p/><w:tbl><w:tc><w:p><w:r><w:t>river banks</w:t></w:r></w:p></w:tc></w:tbl>"
    )
    path = save("a.docx", docx(body, footnotes="<w:p><w:r><w:t>A bank note.</w:t></w:r></w:p>"))
    assert [(i.marked, i.row["line"], i.row["file_start"]) for i in fastwsd.find("bank", path)] == [
        ("The [[bank]] shut", 1, 4),
        ("river [[banks]]", 3, 21),
        ("A [[bank]] note.", 4, 29),
    ]


def test_gzipped_json_lines(save):
    lines = '{"text": "none"}\n\n{"id": "bank", "Text": "One\\n\\nA bank \\ud800"}\n{"text": null}'
    [found] = fastwsd.find("bank", save("a.jsonl.gz", gzip.compress(lines.encode())))
    assert (found.marked, found.row["line"], found.row["file_start"]) == ("A [[bank]] �", 3, 7)


def test_ids_are_distinct_and_survive_new_files_and_edits_elsewhere(save, tmp_path):
    save("m.txt", "A bank.\n\nA bank.\n\n" + TEXT)
    before = {instance.id for instance in fastwsd.find("bank", tmp_path)}
    path = save("m.txt", "A new bank opened.\n\nA bank.\n\nA bank.\n\n" + TEXT)
    save("a.txt", TEXT)
    save("z/m.txt", TEXT)
    after = fastwsd.find(["rule", "bank", "Bank"], [tmp_path, path])
    assert len(before) == 5
    assert before < {i.id for i in after if i.row["file"] == str(path)}
    assert len({i.id for i in after}) == len(after) == 12 + 3


def test_a_folder_s_other_files_and_words_without_hits_are_named(save, tmp_path, cli):
    save("texts/deep/a.txt", TEXT)
    save("texts/.git/config", TEXT)
    for name in ("scan.pdf", "table.csv", "program"):
        save(f"texts/{name}", b"bank\0\0\1")
    os.mkfifo(tmp_path / "texts/pipe")
    (tmp_path / "texts/deep/loop").symlink_to(tmp_path / "texts")
    code, out, err = cli("find", "bank", "zebra", "-i", tmp_path / "texts")
    assert (code, [json.loads(line)["text"] for line in out.splitlines()]) == (0, PASSAGES)
    assert all(name in err for name in ("scan.pdf", "table.csv", "program", "pipe", "'zebra'"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.docx", b"bank", "damaged"),
        ("b.docx", docx("<w:p>"), "damaged"),
        ("b.txt.gz", gzip.compress(TEXT.encode())[:-9], "cut short"),
        ("b.txt", TEXT.encode("utf-16")[:-1], "cut short"),
        ("b.pdf", b"%PDF bank", "as text"),
        ("b.jsonl", b'{"text": "bank"}\n{"text": "ba', "line 2"),
        ("b.jsonl", b'{"body": "bank"}', "no column 'text'"),
        ("b.txt", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_fails_the_run_but_not_the_rest(
    save, tmp_path, cli, name, content, cause
):
    bad, good = save(name, content) if content else tmp_path / name, save("a.txt", TEXT)
    code, _, err = cli("find", "bank", "-i", bad, good, "-o", tmp_path / "out.csv")
    assert code == 1
    assert name in err
    assert cause in err
    assert [instance.marked for instance in fastwsd.read(tmp_path / "out.csv")] == PASSAGES
    with pytest.raises(InputError, match=cause):
        fastwsd.find("bank", [bad, good])


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert [json.loads(line)["text"] for line in cli("find", "bank").out.splitlines()] == PASSAGES


def test_no_hit_or_no_word_is_an_error_and_writes_nothing(save, tmp_path, cli):
    for word in ("zebra", " ", "..."):
        assert cli("find", word, "-i", save("a.txt", TEXT), "-o", tmp_path / "out.csv").code == 1
    assert not (tmp_path / "out.csv").exists()


def test_the_output_replaces_neither_labels_nor_a_text(save, tmp_path, cli):
    texts = save("texts.jsonl", '{"text": "A bank."}\n')
    labels = save("labels.csv", "word,text,sense\nbank,A bank.,money\n")
    for source, output in [(texts, texts), (tmp_path, texts), (texts, labels)]:
        content = output.read_bytes()
        assert cli("find", "bank", "-i", source, "-o", output).code == 1
        assert output.read_bytes() == content


def test_an_earlier_output_in_the_folder_is_not_searched(save, tmp_path, cli):
    save("a.txt", TEXT)
    for _ in range(2):
        assert cli("find", "bank", "-i", tmp_path, "-o", tmp_path / "out.jsonl").code == 0
    assert len(fastwsd.read(tmp_path / "out.jsonl")) == 3


def test_each_file_is_searched_in_its_own_language(save, tmp_path, cli):
    save("de.txt", "Die Banken sind heute geschlossen, und wir warten.")
    save("en.txt", "The banks are shut today, says Mr Banken.")
    assert [i.target for i in fastwsd.find("Bank", tmp_path)] == ["Banken", "banks"]
    assert cli("find", "Bank", "-i", tmp_path, "--language", "German").out.count("[[Banken]]") == 2
    assert "Unknown language" in cli("find", "Bank", "-i", tmp_path, "--language", "xq").err


def test_forms_are_added_excluded_and_listed(save, cli):
    path = save("a.txt", "The bank, Banks, BANK and banks. A bank holiday. Bankers banked a bnk.")
    options = ["--form", "bank=bnk,banker*", "--exclude", "banked,bank holiday"]
    outcome = cli("find", "bank", "-i", path, *options)
    assert "Found bank (6): banks 2, bank 1, BANK 1, bankers 1, bnk 1." in outcome.err
    assert "but the words are: bank" in cli("find", "bank", "-i", path, "--form", "a=b").err


def test_a_passage_is_as_a_person_reads_it_and_offsets_are_the_files(save):
    [found] = fastwsd.find("interest", save("a.txt", text := "The ﬁrst inter-\nest pay\xadment."))
    assert found.marked == "The first [[interest]] payment."
    assert text[found.row["file_start"] : found.row["file_end"]] == "inter-\nest"


def test_a_sample_is_even_repeatable_and_of_each_word(save, cli):
    path = save("a.txt", "".join(f"Bank {n}.\n" for n in range(4000)) + "A plant.")
    rows = fastwsd.find(["bank", "plant"], path, sample=400)
    lines = [row.row["line"] for row in rows]
    assert (len(rows), lines, rows[-1].word) == (401, sorted(set(lines)), "plant")
    assert all(70 < count < 130 for count in Counter(n // 1001 for n in lines).values())
    assert (
        set(fastwsd.find("bank", path, sample=40))
        < set(rows)
        < set(fastwsd.find(["bank", "plant"], path))
    )
    outcome = cli("find", "bank", "plant", "-i", path, "--sample", 400)
    assert [json.loads(line)["id"] for line in outcome.out.splitlines()] == [row.id for row in rows]
    assert "bank (4,000)" in outcome.err


def test_a_sample_holds_few_rows_at_a_time(save):
    def peak(lines):
        path = save("a.txt", "A bank, and more words.\n" * lines)
        tracemalloc.start()
        fastwsd.find("bank", path, sample=5)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(40_000) * 1.2 > peak(120_000)


@pytest.mark.parametrize("encoding", ["utf-8", "iso8859-2"])
def test_a_web_page_gives_its_visible_text(save, tmp_path, encoding):
    page = (
        f'<html><head><meta charset="{encoding}"><title>bank</title><style>.bank{{}}</style></head>'
        '<script>bank</script><p class="bank">The <b>ba</b>nk&rsquo;s\n fee in Łódź<br>rose'
        '<!-- bank --><div hidden><p>bank</div><ul><li><a href="/bank">Banks</a>'
        '<li style="display: none">bank</ul>'
    )
    save("a.html", page.encode(encoding))
    assert marked("bank", tmp_path) == ["The [[bank]]’s fee in Łódź rose", "[[Banks]]"]


def pdf(*pages):
    """The lines of each page, in a file whose index PDFium rebuilds."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        text = "BT /F 12 Tf 14 TL 50 700 Td " + "".join(f"({line})'" for line in lines) + " ET"
        contents = f"/Contents {len(objects) + 2} 0 R/Resources{font}"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{contents}>>")
        objects.append(f"<</Length {len(text)}>>stream\n{text}\nendstream")
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF"


def test_a_pdf_gives_its_text_by_page(save):
    pytest.importorskip("pypdfium2")
    path = save("a.pdf", pdf(["A trans-", "plant."], ["The inter-", "est rose."]))
    [found] = fastwsd.find(["plant", "interest"], path)
    assert (found.marked, found.row["line"]) == ("The [[interest]] rose.", 2)
    with pytest.raises(InputError, match="OCR"):
        fastwsd.find("bank", save("b.pdf", pdf([])))


def test_a_text_named_key_is_a_text(save, tmp_path):
    save("key.txt", "The key is in the bank.")
    assert len(fastwsd.find("bank", tmp_path)) == 1
