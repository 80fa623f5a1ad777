import csv
import io
import json
import subprocess
import sys
from typing import ClassVar

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastwsd import Instance, find, read, score
from fastwsd._utils.decoding import decode
from fastwsd.errors import InputError

ROWS = [
    ["id", "word", "text", "sense"],
    ["01", "bank", 'At the café, the "bank"; £5.', "1.10"],
    ["NA", "bank", "Both banks\nflooded.", "NA"],
    ["3", "bank", "A [[bank]] by a bank.", ""],
]
CLEAN = [
    Instance("bank", 'At the café, the "bank"; £5.', 18, 22, "01", ("1.10",)),
    Instance("bank", "Both banks\nflooded.", 5, 10, "NA", ("NA",)),
    Instance("bank", "A bank by a bank.", 2, 6, "3"),
]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def table(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def one(**row):
    [instance] = read([row])
    return instance


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_separators_and_encodings(table, separator, encoding):
    assert read(table(as_csv(ROWS, delimiter=separator), encoding=encoding)) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        as_csv([["<My senses, 2nd try>"], [], *ROWS]),
        "sep=;\n" + as_csv(ROWS, delimiter=";"),
        as_csv([[" ID", "Word ", " TEXT ", "Sense"], *ROWS[1:]]),
        as_csv([ROWS[0], [], ROWS[1], ROWS[0], ["", " ", "", ""], *ROWS[2:], []]),
        as_csv([["", *row, ""] for row in ROWS]),
        as_csv([row[::-1] for row in ROWS], quoting=csv.QUOTE_ALL),
        as_csv([*ROWS[:3], ROWS[3][:3]]),
        as_csv([["Notes\n(optional)", *ROWS[0]], *[["", *row] for row in ROWS[1:]]]),
    ],
    ids=["title", "sep", "header", "empty rows", "empty columns", "order", "short row", "break"],
)
def test_tables_as_people_save_them(table, text):
    assert read(table(text)) == CLEAN


def test_spaces_after_separators(table):
    [bank] = read(table('word, text, sense\nbank, "A bank, closed.", money\n'))
    assert (bank.text, bank.senses) == ("A bank, closed.", ("money",))


@pytest.mark.parametrize(
    "texts", [['"The bank," she said.', "A bank."], ['"The bank opens', 'and the bank shuts"']]
)
def test_quotation_marks_in_unquoted_tsv_are_text(table, texts):
    path = table("word\ttext\n" + "".join(f"bank\t{text}\n" for text in texts), "table.tsv")
    assert [instance.text for instance in read(path)] == texts


def test_a_tsv_cell_does_not_depend_on_other_rows(table):
    cells = ['"A ""bank""."', '"The bank," she said.', '"A\nbank."', '"A bank opens']
    path = table("word\ttext\n" + "".join(f"bank\t{cell}\n" for cell in cells), "table.tsv")
    assert [one.text for one in read(path)] == ['A "bank".', cells[1], "A\nbank.", cells[3]]


class TestOtherColumns:
    DWUG = (
        "lemma\tidentifier\tcontext\tindexes\ttext\n"
        "plane_nn\tu1\tOne plane left before our plane did.\t26:31\tmine\n"
        'plane_nn\tu2\t"A plane, no planes."\t13:19\t\n'
    )
    NAMES: ClassVar = {"word": "lemma", "id": "Identifier", "text": "context", "span": "indexes"}

    @pytest.mark.parametrize("span", [["span"], ["start"], ["start", "end"]])
    def test_are_read_with_their_spans(self, table, span):
        names = {n: self.NAMES[n] for n in ("word", "id", "text")} | dict.fromkeys(span, "indexes")
        first, second = read(table(self.DWUG, "uses.tsv"), columns=names)
        assert (first.id, first.start, first.row["input_text"]) == ("u1", 26, "mine")
        assert second.marked == "A plane, no [[planes]]."

    def test_keep_their_names_in_their_file_and_get_ours_in_a_new_one(self, table, cli, tmp_path):
        path = table(self.DWUG.replace("text\n", "gold\n"), "uses.tsv")
        names = self.NAMES | {"sense": "gold"}
        options = ["--model", "cues", *(f"--column={a}={b}" for a, b in names.items())]
        before = read(path, columns=names)
        for output in tmp_path / "new.csv", path:
            assert cli("propagate", path, "-o", output, *options).code == 0
        assert read(tmp_path / "new.csv") == read(path, columns=names) == before
        assert path.read_text().startswith("lemma\tidentifier\tcontext\tindexes\tgold\tgiven_")

    @pytest.mark.parametrize(
        ("word", "text", "span", "marked"),
        [
            ("балка", "Балка легла на балку, и всё.", "15-19", "Балка легла на [[балку]], и всё."),
            ("дар", "Это дар, а не подарок.", "4-8", "Это [[дар]], а не подарок."),
            ("дар", "Дар есть дар", "9-13,0-4", "Дар есть [[дар]]"),
            ("bank", "A bank, two banks.", "12-16", "A bank, two [[banks]]."),
        ],
    )
    def test_a_range_may_end_next_to_the_word(
        self, table, cli, caplog, tmp_path, word, text, span, marked
    ):
        path = table(f"word\tpositions\tcontext\tsense\n{word}\t{span}\t{text}\t1\n")
        names = {"span": "positions", "text": "context"}
        assert [one.marked for one in read(path, columns=names)] == [marked]
        assert "one character off" in caplog.text
        options = ["--model", "cues", *(f"--column={a}={b}" for a, b in names.items())]
        assert cli("propagate", path, "-o", tmp_path / "new.csv", *options).code == 0
        assert [one.marked for one in read(tmp_path / "new.csv")] == [marked]

    @pytest.mark.parametrize(("word", "span"), [("C#", "3-5"), ("C", "3-4")])
    def test_an_exact_range_is_kept(self, table, caplog, word, span):
        [instance] = read(table(f"word,start,text\n{word},{span},In {word} it is so.\n"))
        assert (instance.marked, caplog.text) == (f"In [[{word}]] it is so.", "")

    def test_a_range_that_starts_elsewhere_is_refused(self, table):
        with pytest.raises(InputError, match="is at 2 to 6"):
            read(table("word,start,text\nbank,3-7,A bank is here.\n"))

    def test_serve_find_and_score(self, table):
        path = table("body,label,id\nA bank.,a,1\n")
        assert [i.marked for i in find("bank", path, columns={"text": "body"})] == ["A [[bank]]."]
        assert score(path, path, columns={"sense": "label"}).f1 == 1

    @pytest.mark.parametrize("option", ["lemma=word", "word", "word=a --column word=b"])
    def test_a_slip_is_explained(self, table, cli, option):
        outcome = cli("propagate", table(self.DWUG), "--column", *option.split())
        assert (outcome.code, "--column text=sentence" in outcome.err) == (1, True)


@pytest.mark.parametrize(
    ("word", "target"),
    [("Haemophilus ducreyi", "Hemophilus ducreyi"), ("cortex", "cortices"), ("oedema", "odema")],
)
def test_marks_may_enclose_another_spelling_beside_the_word(word, target):
    [one] = read([{"word": word, "text": f"On {word} and the [[{target}]]."}])
    assert one.target == target


@pytest.mark.parametrize("target", ["tank", "bridge", "Berlin"])
def test_marks_on_another_word_are_refused(target):
    with pytest.raises(InputError, match="stands elsewhere"):
        read([{"word": "bank", "text": f"The [[{target}]] by the bank."}])


def test_every_medical_abstract_is_read_at_its_marks(data):
    instances = read(data / "medical-terms" / "uses.csv")
    assert len(instances) == 4164
    assert all(one.marked == one.row["text"] for one in instances)


def test_a_long_first_text_is_still_a_table(table):
    path = table(f"A title\nid,text\nd1,{'word ' * 28_000}bank\n")
    script = f"import fastwsd; print(fastwsd.find('bank', {str(path)!r})[0].row['document'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "d1\n"


def test_json_lines_arrays_and_frames(table):
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    assert read(table("\n\n".join(map(json.dumps, records)), "table.jsonl")) == CLEAN
    assert read(table(json.dumps(records, indent=2), "table.json")) == CLEAN
    assert read(pd.DataFrame(records).replace("", None).rename(columns=str.title)) == CLEAN


def test_a_frames_named_index_and_missing_values():
    frame = pd.DataFrame({"id": ["a"], "word": "bank", "text": "bank", "sense": pd.NA})
    for source in (frame.set_index("id"), [dict(frame.iloc[0])]):
        assert read(source) == [Instance("bank", "bank", 0, 4, "a")]


def test_numbers_stay_as_typed(table):
    [bank] = read(table('{"id": 7, "word": "bank", "text": "bank", "sense": 1.10}', "t.jsonl"))
    assert (bank.id, bank.senses) == ("7", ("1.10",))
    frame = pd.DataFrame(
        {"word": "bank", "text": "A bank.", "sense": [0, None], "start": [2, None]}
    )
    frame["end"] = pd.array([6, pd.NA], dtype="Int64")
    assert [(i.senses, i.target) for i in read(frame)] == [(("0",), "bank"), ((), "bank")]


@given(st.text(st.sampled_from("aé™×\u200b½€😀銀ж\x1b ")))
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert decode(f"bank α→β {text}".encode(), "file") == f"bank α→β {text}"


@pytest.mark.parametrize(
    ("row", "marked"),
    [
        ({"text": "A bank, a bank.", "start": 10, "end": 14}, "A bank, a [[bank]]."),
        ({"text": "A bank, a [[shore]].", "start": 12, "end": 17}, "A bank, a [[shore]]."),
        ({"text": "A [[shore]]."}, "A [[shore]]."),
        ({"text": "A shore.", "start": 2, "end": 7}, "A [[shore]]."),
        ({"text": "A bank, a bank.", "start": "10:14"}, "A bank, a [[bank]]."),
        ({"text": "A bank, a bank.", "start": "10-14, 2-6"}, "A bank, a [[bank]]."),
        (
            {"text": "Café bank, a bank.", "byte_start": 14, "byte_end": 18},
            "Café bank, a [[bank]].",
        ),
        *[
            ({"word": w, "text": "Its banks."}, "Its [[banks]].")
            for w in ("bank_nn", "bank-n", "bank#n")
        ],
        (
            {"word": "vitamin_a", "text": "No vitamin but vitamin A."},
            "No vitamin but [[vitamin A]].",
        ),
        ({"text": "A [[bank]].", "start": 4, "end": 8}, "A [[bank]]."),
        ({"text": "A [[bank]].", "start": 2, "end": 10}, "A [[bank]]."),
        ({"text": "A[[ bank ]]shut."}, "A [[bank]] shut."),
        ({"text": "[[Wiki]] on [[banks]]."}, "[[Wiki]] on [[banks]]."),
        ({"text": "Bank staff left the bank."}, "Bank staff left the [[bank]]."),
        ({"text": "The embankment has BANKS."}, "The embankment has [[BANKS]]."),
        ({"text": "One\r\nbank.", "start": 4, "end": 8}, "One\r\n[[bank]]."),
        ({"text": "A bank.", "start": "NA", "end": "NA"}, "A [[bank]]."),
        ({"word": "bank.n", "text": "Banking with banks."}, "Banking with [[banks]]."),
        ({"word": "take off", "text": "It took off."}, "It [[took off]]."),
        ({"word": "hard", "text": "It is harder."}, "It is [[harder]]."),
        ({"word": "MS", "text": "Ms Lee has MS."}, "Ms Lee has [[MS]]."),
        ({"word": "Bank", "text": "Die Banken schließen."}, "Die [[Banken]] schließen."),
        ({"word": "ручка", "text": "Он взял ручку."}, "Он взял [[ручку]]."),
        ({"word": "银行", "text": "我去银行取钱。"}, "我去[[银行]]取钱。"),
        ({"word": "café", "text": "A cafe\u0301."}, "A [[cafe\u0301]]."),
    ],
)
def test_target(row, marked):
    assert one(**{"word": "bank"} | row).marked == marked


def test_rows_with_several_occurrences_are_reported(table, caplog):
    read(table("word,text\nbank,A bank.\nbank,A bank or banks.\nbank,A [[bank]] or banks.\n"))
    [message] = caplog.messages
    assert "table.csv, line 3: rows that hold their word several times" in message


@pytest.mark.parametrize(
    ("row", "senses"),
    [
        ({"sense": " river  side "}, ("river side",)),
        ({"sense": "?"}, ()),
        ({"sense": "a||b"}, ("a", "b")),
        ({"sense": ["a", 2]}, ("a", "2")),
        ({"sense": "a", "predicted": "a", "source": "propagated"}, ()),
        ({"sense": "A ", "predicted": "a", "source": "fallback"}, ()),
        ({"sense": "b", "predicted": "a", "source": "propagated"}, ("b",)),
        ({"sense": "a", "Predicted": "a", "Source": "Given"}, ("a",)),
        ({"sense": "a", "predicted": "", "source": "none"}, ("a",)),
        ({"sense": "", "predicted": "a", "source": "given"}, ()),
        ({"sense": "a", "source": "The Times"}, ("a",)),
    ],
)
def test_what_counts_as_a_label(row, senses):
    assert one(word="bank", text="A bank.", **row).senses == senses


def test_spellings_that_differ_by_case_are_one(caplog):
    typed = [("bank", "river"), ("Bank", "River"), ("BANK", "river"), ("US", "River"), ("us", "")]
    rows = [{"word": w, "text": "The US bank paid us.", "sense": s} for w, s in typed]
    assert [(i.word, *i.senses) for i in read(rows)] == [
        *[("bank", "river")] * 3,
        ("US", "River"),
        ("us",),
    ]
    assert caplog.messages[-2:] == ["Read 'Bank', 'BANK' as 'bank'.", "Read 'River' as 'river'."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("word,text\n", "no rows"),
        (
            "word;sentence\nbank;A bank.\n",
            "no column 'text': its columns are 'word, sentence'.* --column text=NAME",
        ),
        ("word,text,Text\nbank,a,b\n", "two columns are named 'text'"),
        ("word,text\nbank,A bank.\nbank,He is bankrupt.\n", "line 3: 'bank' is not in the text"),
        ("word,text\n,A bank.\nbank,\n", "line 2: the word is empty.*\n.*line 3: the text is"),
        ("word,text\nbank,A bank, shut.\n", "line 2: 3 cells under a header of 2"),
        ('word,text\nbank,"A bank, sh', "line 2: .* cut short"),
        ("word,text,sense\nbank,A bank.,a\nbank,A bank is", "line 3: .* middle of a row"),
        ("word,text,start,end\nbank,A bank.,2,60\n", "line 2: .* text of 7 characters"),
        ("word,text,start,end\nbank,A bank.,3,6\n", "enclose 'ank', but 'bank' is at 2 to 6"),
        ("word,text,start,end\nbank,The old bank.,4,8\n", "enclose 'old ', but 'bank' is at 8"),
        ("word,text,start,end\nbank,Yes the bank.,0,3\n", "enclose 'Yes', but 'bank' is at 8"),
        ("word,text,start,end\nbow,“Yes”: her bow was low.,15,18\n", "count bytes.*byte_start"),
        ("word,text\nbank,The [[Thames]] burst its bank.\n", "'bank' stands elsewhere"),
        (
            'word\ttext\tsense\nbank\t"A bank.\ta\nbank\tA bank\nbank\tA bank."\tb\n',
            "line 2: the 3 lines",
        ),
        ("word,text,start,end\nbank,A bank.,2,\n", "must both be whole numbers"),
        ("word,text,sense,source\nbank,A bank.,a,propagated\n", "without the column 'predicted'"),
        ('{"word": "bank", "text": "A bank."}\n{"word": "ba', "line 2: not valid JSON"),
        ('{"word": "bank", "text": ["A", "bank"]}', "line 1: the text must be one string"),
        ('{"word": "bank", "text": "A bank."}\n3', "line 2: 3 is not an object"),
        ('{"word": "bank", "text": "A bank \\ud83d"}', "line 1: .* surrogate"),
    ],
)
def test_faults_are_named(table, text, message):
    with pytest.raises(InputError, match=message):
        read(table(text))


class TestSeveralFiles:
    FULL = "id,word,text,sense\n1,bank,A bank.,money\n2,bank,Its  banks.,\n3,bank,Its  banks.,\n"

    def test_a_sheet_of_answers_merges_with_the_full_table(self, table):
        sheet = "id;word;text;sense;note\n3;bank;Its [[banks]].;river;sure\n2;bank;Its banks.;?;\n"
        merged = read(table(self.FULL), table(sheet, "sheet.csv"))
        assert [(i.id, i.senses, i.unsure) for i in merged] == [
            ("1", ("money",), False),
            ("2", (), True),
            ("3", ("river",), False),
        ]
        assert merged[2].row["note"] == "sure"

    def test_conflicts_are_named(self, table):
        sheet = table("id,word,text,sense\n1,bank,A bank.,river\n", "sheet.csv")
        with pytest.raises(InputError, match=r"line 2 \(id 1\) has 'money', but .*sheet.*'river'"):
            read(table(self.FULL), sheet)

    def test_what_was_read_and_joined_is_said(self, table, caplog):
        caplog.set_level("INFO")
        sheet = table("word,text,sense\nbank,Its banks.,river\n", "sheet.csv")
        assert [i.senses for i in read(table(self.FULL), sheet)] == [("money",), ("river",), ()]
        assert [m.rpartition("/")[2] for m in caplog.messages] == [
            "table.csv. Rows: 3. Labels: 1.",
            "sheet.csv. Rows: 1. Labels: 1.",
            "Rows joined with the same row of another file: 1.",
        ]

    @pytest.mark.parametrize("name", ["002", "2.0"])
    def test_an_id_may_have_become_a_number(self, table, name):
        sheet = table(f"id,word,text,sense\n{name},bank,Its banks.,river\n", "sheet.csv")
        assert [i.senses for i in read(table(self.FULL), sheet)] == [("money",), ("river",), ()]

    def test_an_edited_text_is_not_a_second_row(self, table):
        sheet = table("id,word,text,sense\n1,bank,A bank!,river\n2,bank,Its banks.,\n", "sheet.csv")
        with pytest.raises(
            InputError, match=r"(?s)one id .*sheet.csv, line 2 \(id 1\) and .*line 2"
        ):
            read(table(self.FULL), sheet)

    @pytest.mark.parametrize(
        ("row", "cause"), [("1,bank,Some bank.", "texts differ"), ("9,bank,A bank.", "ids differ")]
    )
    def test_rows_that_stay_apart_are_named(self, table, caplog, row, cause):
        assert len(read(table(self.FULL), table(f"id,word,text\n{row}\n", "other.csv"))) == 4
        assert cause in caplog.text

    def test_repeats_and_other_targets_stay_apart(self):
        rows = [{"word": "a", "text": text} for text in ("[[a]] a", "a [[a]]", "a [[a]]")]
        assert read(rows, rows[1:]) == read(rows)
        assert len(read(rows)) == 3


def test_an_inventory_catches_slips(table):
    senses = table("Word;Sense;Gloss\nBank;river;a slope\nbank;money;\n", "senses.csv")
    row = {"word": "bank", "text": "A bank."}
    labels = [i.senses for i in read([row | {"sense": "River"}, row], senses=senses)]
    assert labels == [("river",), ()]
    with pytest.raises(InputError, match=r"row 1: 'rivre' is no sense .* Did you mean 'river'"):
        read([row | {"sense": "rivre"}], senses=senses)


def test_an_instance_checks_its_offsets():
    assert Instance("bank", "A bank.", 2, 6, senses="money").senses == ("money",)
    with pytest.raises(InputError, match="offsets 2 to 8"):
        Instance("bank", "A bank.", 2, 8)


def test_utf16_without_a_mark_is_named_as_the_cause(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_bytes("word,text,sense\nbank,The bank.,money\n".encode("utf-16-le"))
    with pytest.raises(InputError, match="UTF-16 without its mark"):
        read(path)
