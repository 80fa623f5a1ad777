import codecs
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastwsd import find, read
from fastwsd._utils import limits
from fastwsd._utils.decoding import decode, parse_json, read_blocks, read_text
from fastwsd.errors import InputError

POLISH = "Zamek stał na wzgórzu, a mieszkańcy często go odwiedzali."
RUSSIAN = "Он открыл дверь старым ключом и вошёл в дом."


def table(path, text, encoding):
    word = text.split()[0]
    path.write_bytes(f'word,text,sense\n{word},"{text}",a\n'.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "The bank charged £5 – “only”, they’d said.",
        "La banque était fermée, et nous sommes allés au café.",
        "Die Bank am Fluß war für Spaziergänger gedacht.",
        "El banco cerró ayer por la mañana, ¿no lo sabías?",
        "pesca La pesca è matura, in città è più dolce.",
        "The bank hired Müller and Señor Peña.",
        "Banken på hörnet är stängd över söndagen.",
    ],
)
def test_windows_1252_is_read_and_reported(text, tmp_path, caplog):
    assert read(table(tmp_path / "a.csv", text, "cp1252"))[0].text == text
    assert "as Windows-1252" in caplog.text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", POLISH),
        ("cp1250", "Zámek stojí na kopci a návštěvníci k němu chodí přes řeku."),
        ("cp1250", "A vár előtt hosszú sorban álltak a fűben ülő nézők."),
        ("iso8859-2", "Zamek stał na wzgórzu, skąd widać było część świata."),
        ("cp1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("cp1253", "Η τράπεζα έκλεισε νωρίς το απόγευμα της Παρασκευής."),
        ("cp1254", "Banka kapandığı için müşteriler dışarıda beklemişti."),
        ("cp1257", "Bankas šiandien uždarytas, todėl žmonės laukė gatvėje."),
        ("cp1255", "הבנק נסגר מוקדם ביום שישי אחר הצהריים."),
        ("mac-roman", "La banque était fermée, et nous sommes allés à côté."),
        ("cp932", "銀行 は金曜日の午後に早く閉まりました。"),
        ("gbk", "银行 在星期五下午很早就关门了，我们只好回家。"),
    ],
)
def test_another_code_page_is_read_and_named(encoding, text, tmp_path, caplog):
    assert read(table(tmp_path / "a.csv", text, encoding))[0].text == text
    assert text.encode(encoding).decode(re.search(r" as (\S+)\. If", caplog.text)[1]) == text


def test_a_code_page_is_noticed_after_much_ascii(tmp_path):
    text = "12345,678\n" * 50_000 + POLISH * 20
    (path := tmp_path / "a.txt").write_bytes(text.encode("cp1250"))
    assert read_text(path) == "".join(read_blocks(path)) == text


@pytest.mark.parametrize("encoding", ["cp850", "iso8859-14", "utf-16-le", "utf-32"])
def test_a_named_encoding_is_for_the_files_that_are_not_utf8(encoding, tmp_path, caplog):
    paths = (
        table(tmp_path / "a.csv", "bank é", encoding),
        table(tmp_path / "b.csv", "bank ü", "utf-8"),
    )
    assert [one.text for one in read(*paths, encoding=encoding)] == ["bank é", "bank ü"]
    assert [one.text for one in find("bank", paths, encoding=encoding)] == ["bank é", "bank ü"]
    assert not caplog.text


def test_a_wrong_encoding_is_named_with_its_line(tmp_path):
    path = table(tmp_path / "a.csv", "bank é", "cp1252")
    for encoding, cause in ("ascii", "a.csv, line 2: not ascii"), ("ansi-9", "Unknown encoding"):
        with pytest.raises(InputError, match=cause):
            read(path, encoding=encoding)


@pytest.mark.parametrize(
    "data",
    [
        "café déjà ".encode() + b"\xe9t\xe9",
        "café é".encode()[:-1],
        codecs.BOM_UTF8 + b"caf\xe9",
        "café".encode("utf-16")[:-1],
        "word,text,sense,note".encode("utf-32-le"),
    ],
)
def test_damaged_unicode_is_not_taken_for_a_code_page(data):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        decode(data, "file")


@given(st.integers(limits.NESTING - 2, limits.NESTING + 2), st.sampled_from(["[%s]", '{"[": %s}']))
def test_nesting_is_limited_exactly(depth, wrapper):
    text = "1"
    for _ in range(depth):
        text = wrapper % text
    if depth <= limits.NESTING:
        assert parse_json(text) == json.loads(text)
    else:
        with pytest.raises(ValueError, match="nested deeper"):
            parse_json(text)
