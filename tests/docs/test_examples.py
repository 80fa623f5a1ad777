"""Runs the examples of the docs, page by page, in a folder that holds the files they name."""

import gzip
import json
import re
import shlex
import shutil
from operator import attrgetter
from pathlib import Path

import pytest
from pages import ROOT, code_on
from typer.main import get_command

import fastwsd
from fastwsd.cli import build_app, spread_inputs

EXAMPLE = ROOT / "examples" / "senses.csv"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a corpus, a long training or a cluster, so they are only parsed.
NOT_RUN = re.compile(
    r"^(download|train|experiment) |--scheduler|EnglishLS|ALL\.|GOLD|wiki\.bin|mine\.npz"
    r"|^glossary |wordnet"
)
SENTENCE = "She sat on the bank of the river."


def each_page_with(language, but=()):
    pages = [page for page in PAGES if code_on(page, language) and page.name not in but]
    return pytest.mark.parametrize("page", pages, ids=attrgetter("name"))


def calls_of_fastwsd(script):
    """The arguments of each call, and whether it reads a pipe."""
    for line in script.replace("\\\n", " ").splitlines():
        for before, arguments in re.findall(r"(^\$? ?|&& |\| )fastwsd ([^|&]+)", line):
            words = shlex.split(arguments.split(" [--")[0], comments=True)
            yield [word for word in words if not word.startswith("$")], before == "| "


def answer(path, *_, **__):
    """Stands in for the person who labels a table."""
    known = {row.text: row.senses for row in fastwsd.read(EXAMPLE)}
    rows = [
        {**row.row, "sense": "||".join(known.get(row.text) or row.senses)}
        for row in fastwsd.read(path)
    ]
    Path(path).unlink()
    fastwsd.write(fastwsd.read(rows), path)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    label = fastwsd.label  # It needs no person if it has a labeller.
    monkeypatch.setattr(
        fastwsd,
        "label",
        lambda *given, **named: (label if "labeller" in named else answer)(*given, **named),
    )
    shutil.copytree(EXAMPLE.parent, "examples")
    rows = fastwsd.read(EXAMPLE)
    for name in "texts/a.txt", "more-texts/b.txt", "letters/c.txt", "news/d.txt", "notes.txt":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("\n\n".join(row.text for row in rows), "utf-8")
    Path("texts/1900").mkdir()  # a second folder, to compare with
    Path("texts/1900/e.txt").write_text("Reeds lined the bank.")
    records = "".join(json.dumps({"id": n, "text": row.text}) + "\n" for n, row in enumerate(rows))
    for name in "news.jsonl.gz", "crawl.jsonl.gz":
        Path(name).write_bytes(gzip.compress(records.encode()))
    for name in "all.csv", "labelled-sheet.xlsx":
        fastwsd.write(rows, name)
    for name in "gold.key", "answers.key":
        Path(name).write_text("art art.1 art%1:09:00::\n")
    Path("ALL.data.xml").write_text(
        '<corpus><text id="d"><sentence id="s"><wf>A</wf>'
        '<instance id="t" lemma="bank" pos="NOUN">bank</instance></sentence></text></corpus>'
    )
    fastwsd.Disambiguator("cues").fit(rows).save("my.wsd")


@each_page_with("sh|console")
def test_commands(page, folder, cli, monkeypatch):
    for arguments, is_piped in calls_of_fastwsd(code_on(page, "sh|console")):
        command, rest = get_command(build_app()), spread_inputs(arguments)
        while hasattr(command, "commands"):
            command = command.commands[rest.pop(0)]
        command.make_context("fastwsd", rest)  # raises for what it cannot parse
        if arguments[0] == "label":
            answer(arguments[1])
        elif not NOT_RUN.search(" ".join(arguments)):
            with Path("notes.txt").open(encoding="utf-8") as stdin:
                monkeypatch.setattr("sys.stdin", stdin if is_piped else None)
                outcome = cli(*arguments)
            assert outcome.code == 0, (arguments, outcome.err)


# Those two pages run beside their fixtures, in tests/integrations and tests/word_networks.
@each_page_with("python", but=("large-corpora.md", "experiments.md"))
def test_python(page, folder, run_example):
    if "spacy.load" in code_on(page, "python"):
        pytest.importorskip("en_core_web_sm")
        pytest.importorskip("fastwsd.integrations.spacy")  # A bare checkout has no entry point.
    run_example(page, text=SENTENCE, texts=[SENTENCE])


def test_the_readmes_sample_is_real_output(cli):
    files = EXAMPLE.with_name("uses.csv"), "--senses", EXAMPLE.with_name("glossary.csv")
    rows = map(json.loads, cli("propagate", *files).out.splitlines())
    real = {fastwsd.read([row])[0].marked: row for row in rows}
    for line in code_on(ROOT / "README.md", "text").splitlines()[1:]:
        word, sense, score, source, text = line.split(maxsplit=4)
        assert [word, sense, source] == [real[text][name] for name in ("word", "sense", "source")]
        assert float(score) == pytest.approx(real[text]["score"], abs=0.03)
