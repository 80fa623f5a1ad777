"""Targets for users' files. Each gives its cases: a seed, and what to try on its mutations."""

import gzip
import io
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import fastwsd
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.scoring import score
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.document import Document
from fastwsd.data.documents import read_contents
from fastwsd.data.glossary import Glossary
from fastwsd.data.output import write
from fastwsd.data.reading import read
from fastwsd.encoders.vector_files import WordVectors
from fastwsd.evaluation.config import read_config, settings_of

Case = tuple[bytes, Callable[[bytes], object]]

CSV = (
    b'Title\nid,word,text,sense,start,end\n1,bank,"A ""bank"",\nhere",x||y,3,7\n2,go,[[went]],,,\n'
)
JSON = b'{"id": 1.10, "word": "bank", "text": "A b\\u0061nk.", "sense": ["x"], "n": {"a": null}}'
SAMPLE = (
    b'<?xml version="1.0" encoding="iso-8859-1"?><!DOCTYPE c [<!ENTITY e "&#233;">]><corpus>'
    b'<lexelt item="bank.n"><instance id="b.1"><answer senseid="x or P"/><context>[hi] &e; \xe9 &'
    b' <![CDATA[a]]><wf pos="DT">a</wf> <head>bank</head>s</context></instance></lexelt></corpus>'
)
UNIFIED = (
    b'<corpus lang="en"><text id="d"><sentence id="d.s"><wf lemma="a" pos="DET">A</wf>'
    b'<instance id="d.s.t" lemma="bank" pos="NOUN">bank</instance></sentence></text></corpus>'
)
SEMCOR = (
    b"<contextfile><context filename=a><s><wf cmd=done pos=NN lemma=bank wnsn=1;2 "
    b"lexsn=1:17:01::;1:14:00::>bank</wf><punc>.</punc></s></context></contextfile>"
)
GLOSSES = (
    b'<wordnet><synset><def id="d"><cf coll="a" id="w">a<id sk="a_lot%4:02:00::"/></cf>'
    b'<cf coll="a">lot</cf><wf id="v">far<id sk="far%3:00:00:long:02"/></wf></def>'
    b"</synset></wordnet>"
)
CONFIG = (
    b'corpus="a"\nratio=[0.5]\n[[grid]]\nmethod=["lp"]\nembedding="cues"\nk=[1]\n[published.a]\nb=1'
)
MARKDOWN = b"---\na: b\n---\n> *a* [b](c) <i>d</i> <!-- e -->\n```\nf\n```\n[g]: http://h\n"
DOCX = b"word/document.xml\n<d><p><t>A bank</t><tab/><del><t>no</t></del></p></d>"
GLOSSARY = (
    "word,sense,definition,examples\nbank,x,A slope,Two banks||The [[bank]]\n"
    "bank,y,NA,\nhead of state.n,z,,heads-of-state\nзамок,a,b,Старый замок\n"
).encode()
HTML = (
    b'<meta charset="koi8-r"><p hidden>a<li style="display:none">b<li>A <b>bank</b>&amp;\xc1<br>'
    b"<script>a<b</script><!-- c --><svg/><pre> d\n</pre></html>e"
)
PDF = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 5 0 R>>>>>>>>endobj
4 0 obj<<>>stream
BT /F 12 Tf 14 TL 50 700 Td (An inter-)' (est, fine)' ET
endstream endobj
5 0 obj<<>>stream
1 beginbfchar <41> <D835DC00> endbfchar
endstream endobj
trailer<</Root 1 0 R>>"""
PART_END = b"\n--part--\n"


def case(path: Path, seed: bytes, use: Callable[[Path], object], pack: Callable = bytes) -> Case:
    def attempt(data: bytes) -> object:
        path.write_bytes(pack(data))
        return use(path)

    return seed, attempt


def zipped(parts: bytes) -> bytes:
    """An archive with true checksums, so that mutations reach what is inside."""
    named = (part.partition(b"\n") for part in parts.split(PART_END))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in {
            name[:99].partition(b"\0")[0]: rest for name, _, rest in named
        }.items():
            archive.writestr(zipfile.ZipInfo(name.decode("latin-1")), content)
    return file.getvalue()


def unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if "theme" not in name]
        return PART_END.join(name.encode() + b"\n" + archive.read(name) for name in names)


def stream(path: Path) -> list[object]:
    return ["".join(one.blocks) if type(one) is Document else one for one in read_contents(path)]


def search(path: Path) -> object:
    return fastwsd.find(["interest", "fine", "well known", "замок"], path, language="en")


def read_and_write(path: Path) -> None:
    stream(path)
    for output in path.with_name("out.csv"), path.with_name("out.jsonl"):
        output.unlink(missing_ok=True)
        write(read(path), output)


def tables(folder: Path) -> list[Case]:
    return [
        case(folder / "a.csv", CSV, read_and_write),
        case(folder / "a.csv", "word;text\nbank;bank café\n".encode("utf-16"), read_and_write),
        case(folder / "a.tsv", b'word\ttext\nbank\tThe "bank" costs \xa35\n', read_and_write),
        case(folder / "a.tsv", b'word\ttext\tstart\nbank\t"A\nbank"\t2:6\n', read_and_write),
        case(
            folder / "a.csv",
            b"word,text,sense,given_sense,source\na,a,1.0,1,given\n",
            read_and_write,
        ),
        case(folder / "a.csv.gz", gzip.compress(CSV, mtime=0), read_and_write),
        case(folder / "a.jsonl", JSON + b"\n" + JSON, read_and_write),
        case(folder / "a.json", b"[%b]" % JSON, read_and_write),
    ]


def glossaries(folder: Path) -> list[Case]:
    def check(path: Path) -> object:
        return read([{"word": "bank", "text": "A bank", "sense": "x"}], senses=Glossary(path))

    record = b'{"word": "bank", "sense": "x", "gloss": 1.0, "examples": ["Banks", "[[b]]"]}\n'
    return [case(folder / "a.csv", GLOSSARY, check), case(folder / "a.jsonl", record, check)]


def workbooks(folder: Path) -> list[Case]:
    write(read([{"word": "bank", "text": "A bank", "n": 1.5}]), path := folder / "a.xlsx")
    parts = unzipped(path).replace(b"<v>1.5</v>", b"<f>1+1</f><v>2</v>")

    def update(path: Path) -> None:
        write([one.relabel("x") for one in read(path)], path)

    return [case(path, parts, update, zipped), case(path, path.read_bytes(), update)]


def corpora(folder: Path) -> list[Case]:
    (unified := folder / "unified.xml").write_bytes(UNIFIED)
    (gold := folder / "gold.key").write_bytes(b"bank.n b.1 x\n")
    (folder / "sample.xml").write_bytes(SAMPLE)
    key = b"d.s.t bank%1:17:01::\n"
    return [
        *(case(folder / "a.xml", seed, read) for seed in (SAMPLE, UNIFIED, SEMCOR, GLOSSES)),
        case(folder / "a.zip", zipped(b"a/b.xml\n" + SEMCOR), read),
        case(folder / "a.key", key, lambda path: [*read_sentences(unified, path)]),
        case(folder / "a.key", key, lambda path: read(unified, path)),
        case(folder / "a.key", b"bank b.1 x\n", lambda path: read(folder / "sample.xml", path)),
        case(folder / "a.key", b"bank b.1 x/0.5 y/1 !! z\n", lambda path: score(gold, path)),
        case(folder / "a.key", key, lambda path: score(path, path)),
        case(folder / "map", b"x 2 y\n", lambda path: score(gold, gold, sense_map=path)),
    ]


def documents(folder: Path) -> list[Case]:
    def open_wordnet(path: Path) -> object:
        wordnet = WordNet(path)
        found = [wordnet.synset(sense.key) for sense in wordnet.senses()]
        return found, wordnet.synsets(), [*wordnet.irregular_forms()], wordnet.notice

    files = [b"index.sense\nbank%1:17:01:: 00000001 1 0\n"]
    for name in b"noun", b"verb", b"adj", b"adv":
        files += [b'data.%b\n00000001 17 n 01 bank 0 001 @ 00000001 n 0000 | a; "b"\n' % name]
        files += [b"%b.exc\ngeese goose\n" % name]
    return [
        case(folder / "a.txt", "A café.\r\nA bank.\r".encode("cp1252"), stream),
        case(folder / "a.txt", "An inter-\nest, ﬁ\xadne за́мок".encode(), search),
        case(folder / "a.md", MARKDOWN, stream),
        case(folder / "a.jsonl", b'{"id": 1, "text": "A bank."}\n', stream),
        case(folder / "a.docx", DOCX, stream, zipped),
        case(folder / "a.docx", zipped(DOCX), stream),
        case(folder / "wordnet.zip", PART_END.join(files), open_wordnet, zipped),
        case(folder / "a.toml", CONFIG, lambda path: settings_of(read_config(path))),
    ]


def html(folder: Path) -> list[Case]:
    return [case(folder / "a.html", HTML, stream)]


def pdf(folder: Path) -> list[Case]:
    """PDFium runs apart, unseen by the fuzzer. This tries what we make of its replies."""
    return [case(folder / "a.pdf", PDF, search)]


def vectors(folder: Path) -> list[Case]:
    numbers = np.arange(8, dtype="<f4").tobytes()
    fasttext = (
        struct.pack("<14id3i2q", 793712314, 12, 2, *[1] * 7, 3, 2, 3, 1, 0, 1, 1, 0, 9, -1)
        + b"bank\0"
        + struct.pack("<qb?2q", 9, 0, False, 4, 2)
    )
    seeds = [b"2 2\nbank 1 2\nb 3e1 -4\n", b"bank 1 2\nat home 1 2\n"]
    seeds += [b"2 4\nbank %b\nb %b\n" % (numbers[:16], numbers[16:]), fasttext + numbers]
    words = ["bank", "Banks", "b", ""]
    return [case(folder / "a.bin", seed, lambda p: WordVectors(p).look_up(words)) for seed in seeds]
