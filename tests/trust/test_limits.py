"""Hostile and huge files, each read by a process that has little memory and time."""

import bz2
import gzip
import io
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

from fastwsd import read, write
from fastwsd._utils import limits
from fastwsd._utils.unpacking import open_bytes
from fastwsd.data.documents import read_documents
from fastwsd.errors import InputError

CAPPED = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[3]) << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from fastwsd.errors import FastWSDError
try:
    exec(sys.argv[1], {"path": pathlib.Path(sys.argv[2])})
except FastWSDError as error:
    print(error)
"""
WHOLE = "from fastwsd import read; read(path)"
STREAMED = """
from fastwsd.data.documents import read_contents
for content in read_contents(path):
    for block in getattr(content, "blocks", ()): pass
"""
VECTORS = "from fastwsd.encoders.vector_files import *; WordVectors(path).look_up(['a'] * 1000)"
ARCHIVE = "from fastwsd._utils.archive import *; open_model(path, DISAMBIGUATOR).__enter__()"
CONFIG = "from fastwsd.evaluation.config import read_config; read_config(path)"
DUMP = """
from fastwsd.encoders.training.text import token_file
token_file([path], f'{path}.vec', None).__enter__()
"""
GLOSSARY = "from fastwsd.data.glossary import Glossary; Glossary(path)"
LSTM = "from fastwsd.encoders.lstm import LSTMEncoder; LSTMEncoder(path)"

LAUGHS = b'<!DOCTYPE a [<!ENTITY e0 "ha">%b]>' % b"".join(
    b'<!ENTITY e%d "%b">' % (n + 1, b"&e%d;" % n * 8) for n in range(9)
)
OUTSIDE = b'<!DOCTYPE a [<!ENTITY e9 SYSTEM "outside.txt">]>'
SAMPLE = (
    b'<lexelt item="a"><instance id="1"><context><head>a</head>%b</context></instance></lexelt>'
)
UNIFIED = b'<corpus><text><sentence><instance id="1">a%b</instance></sentence></text></corpus>'
SEMCOR = b"<contextfile><context filename=a>%b</context>"
DEEP_XML, DEEP_JSON = b"<b>" * 10**5 + b"</b>" * 10**5, b"[" * 10**5 + b"]" * 10**5
SHEET, HEADER = "xl/worksheets/sheet1.xml", "fastwsd_model.npy"


def bomb(head, unit, compress=gzip.compress):
    """10 GiB: both formats may be joined end to end."""
    return compress(head) + compress(unit * ((4 << 20) // len(unit))) * 2560


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(rows, prolog=b"", end=b"</sheetData>"):
    def make(path):
        write(read([{"word": "a", "text": "a"}]), path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        sheet = parts[SHEET][parts[SHEET].index(b"<worksheet") :].replace(end, rows() + end)
        return zipped(parts | {SHEET: prolog + sheet})

    return make


def understated(archive):
    """The last member's size in the directory becomes 1,000 bytes."""
    size = archive.rindex(b"PK\1\2") + 24
    return archive[:size] + struct.pack("<I", 1000) + archive[size + 4 :]


def claimed_array(shape):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def tensors(shape, size):

    about = {
        "format": "fastwsd-lstm",
        "version": "1",
        "words": "[]",
        "checksum": f"{zlib.crc32(b'[]'):08x}",
    }
    tensor = {"dtype": "F32", "shape": shape, "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": about, "embedding.weight": tensor}).encode()
    return struct.pack("<Q", len(header)) + header


def fasttext(width=2, buckets=1, longest=3):
    settings = (793712314, 12, width, *[1] * 7, buckets, 2, longest, 1, 0, 1, 1, 0, 9, -1)
    matrix = struct.pack("<qb?2q", 9, 0, False, 1 + buckets, width) + bytes(16)
    return struct.pack("<14id3i2q", *settings) + b"a\0" + matrix


def pdf(content, pages=1, times_packed=1, forms=0):
    """Pages that share a stream. Each of the `forms` draws the next ten times, and the last it."""
    for _ in range(times_packed):
        content = zlib.compress(content) if isinstance(content, bytes) else packed(content)
    font = b"/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%b]/Count %d>>" % (b"3 0 R " * pages, pages),
        b"<</Type/Page/Contents 4 0 R/Resources<<%b/XObject<</X 5 0 R>>>>>>" % font,
    ]
    form = b"<</Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X %d 0 R>>>>/Length 60>>"
    objects += [form % (5 + n) + b"stream\n%b\nendstream" % (b"/X Do " * 10) for n in range(forms)]
    filters = b"/Filter[%b]/Length %d" % (b"/FlateDecode" * times_packed, len(content))
    objects.append(b"<</Subtype/Form%b>>stream\n%b\nendstream" % (filters, content))
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % one for one in enumerate(objects, 1))
    return b"%%PDF-1.4\n%btrailer<</Root 1 0 R>>" % body


def packed(megabytes):
    """So many MiB of spaces, without the checksum at the end, which PDFium does not ask for."""
    packer = zlib.compressobj()
    first, more = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    return first + more * (megabytes - 1)


def words(lines):
    return b"BT /F 1 Tf 1 TL 0 700 Td %b ET" % (b"(%b)'" % (b"a bank " * 100) * lines)


RATIO, LINE, ENTITIES, DEEP = "200 times", "50,000,000", "never expanded", "100 levels"
HOSTILE = [
    ("rows.csv.gz", WHOLE, RATIO, lambda _: bomb(b"word,text\n", b"a,a\n")),
    ("lines.txt.gz", STREAMED, RATIO, lambda _: bomb(b"", b"\n")),
    ("line.jsonl.gz", STREAMED, LINE, lambda _: bomb(b'{"text": "', b"a")),
    ("cell.csv.gz", STREAMED, LINE, lambda _: bomb(b'text\n"', b"a" * 999 + b"\n")),
    ("code.md.gz", STREAMED, LINE, lambda _: bomb(b"```\n", b"a")),
    ("dump.xml.bz2", DUMP, RATIO, lambda _: bomb(b"<mediawiki>", b" ", bz2.compress)),
    ("vectors.gz", VECTORS, RATIO, lambda _: bomb(b"", b"\0")),
    ("laughs.xml", WHOLE, ENTITIES, lambda _: LAUGHS + SAMPLE % b"&e9;"),
    ("laughs.data.xml", STREAMED, ENTITIES, lambda _: LAUGHS + UNIFIED % b"&e9;"),
    ("laughs.xlsx", WHOLE, ENTITIES, workbook(lambda: b"&e9;", LAUGHS)),
    ("laughs-dump.xml", DUMP, "amplification", lambda _: LAUGHS + b"<mediawiki>&e9;"),
    ("outside.docx", STREAMED, ENTITIES, lambda _: zipped({"word/document.xml": OUTSIDE})),
    ("deep.xml", WHOLE, "256 levels", lambda _: SAMPLE % DEEP_XML),
    ("deep.data.xml", WHOLE, "256 levels", lambda _: UNIFIED % DEEP_XML),
    ("deep.jsonl", WHOLE, DEEP, lambda _: b'{"word": %b}' % DEEP_JSON),
    ("deep.toml", CONFIG, DEEP, lambda _: b"a = " + DEEP_JSON),
    ("dotted.toml", CONFIG, DEEP, lambda _: b"a" + b".a" * 10**5 + b" = 1"),
    ("bomb.xlsx", WHOLE, RATIO, workbook(lambda: b"<row/>" * 5_000_000)),
    ("tall.xlsx", WHOLE, "1,048,576 rows", workbook(lambda: b'<row r="99999999999"/>')),
    ("wide.xlsx", WHOLE, "stray", workbook(lambda: b'<row><c r="XFD1"/></row>' * 10**5)),
    ("wide.csv", WHOLE, "stray", lambda _: b"word,text" + b",c" * 9999 + b"\na,a" * 10**5),
    ("keys.jsonl", WHOLE, "16,384", lambda _: b"".join(b'{"%d": 1}\n' % n for n in range(20_000))),
    ("word.csv", WHOLE, "1000", lambda _: b"word,text\n%b,%b" % (b"a" * 10**6, b"a" * 10**7)),
    ("size.docx", STREAMED, "damaged", lambda _: understated(zipped({"a": bytes(10**7)}))),
    ("method.zip", WHOLE, "unusual", lambda _: zipped({"a": b"a"}, zipfile.ZIP_BZIP2)),
    ("comment.html", STREAMED, LINE, lambda _: b"<p>a<!--" + b"a" * 51 * 10**6),
    ("deep.html", STREAMED, "10,000 levels", lambda _: b"<div>" * 10**6),
    ("bomb.pdf.gz", STREAMED, RATIO, lambda _: gzip.compress(b"%PDF" + bytes(17 << 20))),
    ("stream.pdf", STREAMED, "1 GiB", lambda _: pdf(10_000, times_packed=2)),
    ("forms.pdf", STREAMED, "1 GiB", lambda _: pdf(b"0 0 m 1 1 l S", forms=12)),
    ("pages.pdf", STREAMED, "100,000 pages", lambda _: pdf(words(1), pages=100_001)),
    ("senses.csv", GLOSSARY, "250,000", lambda _: b"word,sense\n" + b"a,b\n" * 10**7),
    ("uses.csv", GLOSSARY, "500,000", lambda _: b"word,sense,examples\na,b," + b"a||" * 10**6),
    ("count.bin", VECTORS, "cut short", lambda _: b"99999999999 300\na " + bytes(1200)),
    ("fewer.vec", VECTORS, "names 1", lambda _: b"1 2\na 1 2\nb 3 4\n"),
    ("width.bin", VECTORS, "65,536", lambda _: b"1 1000000\na " + bytes(4_000_000)),
    ("buckets.bin", VECTORS, "cut short", lambda _: fasttext(buckets=2**31 - 1)),
    ("ngrams.bin", VECTORS, "damaged", lambda _: fasttext(longest=-1)),
    ("shape.wsd", ARCHIVE, "damaged", lambda _: zipped({HEADER: claimed_array((10**11,))})),
    ("bomb.wsd", ARCHIVE, RATIO, lambda _: zipped({HEADER: bytes(30 << 20)})),
    ("width.safetensors", LSTM, "damaged", lambda _: tensors([0, 10**5], 0)),
]


@pytest.fixture
def capped(tmp_path):
    """What a program prints, or its error's message. Any other end fails the test."""
    if sys.platform != "linux":
        pytest.skip("The caps are Linux's")

    def run(program, name, make):
        path = tmp_path / name
        if make:
            path.write_bytes(make(path))
        megabytes = 2000 if program == LSTM else 700
        command = [sys.executable, "-c", CAPPED, program, path, str(megabytes)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.check_output(command, env=one_thread, text=True)

    return run


@pytest.mark.parametrize(("name", "program", "cause", "make"), HOSTILE, ids=[h[0] for h in HOSTILE])
def test_input_past_a_limit_is_refused(capped, name, program, cause, make):
    if program == DUMP:
        pytest.importorskip("gensim")
    if ".pdf" in name:
        pytest.importorskip("pypdfium2")
    message = capped(program, name, make)
    assert name in message
    assert cause in message


@pytest.mark.skipif(sys.platform == "win32", reason="It has no timer for processor time")
@pytest.mark.parametrize(
    ("limit", "value", "cause"), [("PDF_SECONDS", 0.01, "0.01 s"), ("FREE_WHOLE_BYTES", 0, RATIO)]
)
def test_pages_that_share_their_text_are_refused(tmp_path, monkeypatch, limit, value, cause):
    pytest.importorskip("pypdfium2")
    (path := tmp_path / "a.pdf").write_bytes(pdf(words(100), pages=1000))
    with monkeypatch.context() as patch:
        patch.setattr(limits, limit, value)
        with pytest.raises(InputError, match=cause):
            list(read_documents(path))
    path.write_bytes(pdf(words(1), pages=2))
    assert [document.line for document in read_documents(path)] == [1, 2]


def test_a_huge_file_is_refused_unread(capped, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.WHOLE_BYTES + 1)
    assert "2 GiB" in capped(WHOLE, "huge.csv", None)


SLOW_ONCE = {
    "names.xml": lambda _: SAMPLE % b"".join(b"<t%d/>" % n for n in range(200_000)),
    "tokens.xml": lambda _: SAMPLE % (b"<wf>a  a</wf> " * 200_000),
    "open.xml": lambda _: SEMCOR % (b"<wf " * 300_000),
    "attribute.xml": lambda _: SEMCOR % (b"<wf %b>a</wf></s>" % (b"a" * 10**6)),
    "phrase.csv": lambda _: b"word,text\n%bx,%b. %bx" % ((b"Went " * 50,) * 3),
    "range.xlsx": workbook(lambda: b'<dimension ref="A1:XFD1048576"/>', end=b"<sheetData>"),
}


@pytest.mark.parametrize("name", SLOW_ONCE)
def test_odd_input_below_the_limits_is_read(capped, name):
    assert capped(WHOLE, name, SLOW_ONCE[name]) == ""


def test_a_stream_of_ordinary_text_has_no_limit(example, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_BYTES", 1 << 20)
    (path := tmp_path / "rows.csv.gz").write_bytes(gzip.compress(example.read_bytes()) * 2000)
    monkeypatch.setattr(limits, "FREE_STREAM_BYTES", 1 << 20)
    with open_bytes(path) as stream:
        assert len(stream.read()) == 2000 * example.stat().st_size > 4 << 20
    with pytest.raises(InputError, match="read whole"):
        read(path)
