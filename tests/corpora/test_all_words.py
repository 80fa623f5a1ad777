import gzip
import hashlib
import os
import re
import shutil
import threading
import tracemalloc
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import fastwsd
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data import installed
from fastwsd.data.instance import Prediction
from fastwsd.errors import InputError

SHORE = "bank%1:03:01::"
SGML = """<contextfile concordance=toy>
<context filename=toy-1 paras=yes>
<s snum=1>
<punc>``</punc>
<wf cmd=ignore pos=NNP>R&D</wf>
<wf cmd=done pos=VB lemma=take_place wnsn=1;2 lexsn=2:30:00::;2:42:00::>took_place</wf>
<wf cmd=done pos=JJ lemma=last wnsn=1 lexsn=5:00:00:past(a):00>last</wf>
<wf cmd=done pos=NN lemma=week wnsn=0 lexsn=1:28:09::>week</wf>
<punc>''</punc>
<punc>.</punc>
</s>
</context>
</contextfile>
"""


@pytest.mark.parametrize("as_xml", [False, True])
def test_both_forms_of_semcor(tmp_path, as_xml):
    markup = re.sub(r"=([^ >]+)", r'="\1"', SGML).replace("&", "&amp;") if as_xml else SGML
    (tmp_path / "toy-1").write_text(markup)
    instances = fastwsd.read(tmp_path)
    assert [(one.word, one.marked, one.senses) for one in instances] == [
        (
            "take_place.v",
            "“R&D [[took place]] last week”.",
            ("take_place%2:30:00::", "take_place%2:42:00::"),
        ),
        ("last.a", "“R&D took place [[last]] week”.", ("last%5:00:00:past:00",)),
    ]
    assert instances[0].tags[1:3] == ((1, "NNP"), (5, "VB"))
    (tmp_path / "toy-1").write_text(markup[:200])
    with pytest.raises(InputError, match="cut short"):
        fastwsd.read(tmp_path)


def test_unified_xml_is_labelled_only_by_a_named_key(tmp_path, write_unified):
    xml, key = write_unified(tmp_path / "a.data.xml", [f"The/DET banks/{SHORE} ./."])
    [unlabelled], [labelled] = fastwsd.read(xml), fastwsd.read(xml, key)
    assert (unlabelled.senses, labelled.senses) == ((), (SHORE,))
    assert (labelled.word, labelled.marked) == ("bank.n", "The [[banks]].")
    fastwsd.write([unlabelled], tmp_path / "out.key", [Prediction(SHORE, SHORE, 1, "propagated")])
    assert (tmp_path / "out.key").read_text() == key.read_text()


def test_a_key_may_be_in_any_order(tmp_path, write_unified):
    senses = [f"bank%1:03:0{n}::" for n in range(5)]
    xml, key = write_unified(tmp_path / "a.data.xml", [f"bank/{sense}" for sense in senses])
    key.write_text("\r\n".join(key.read_text().splitlines()[:0:-1]), encoding="utf-8-sig")
    found = [sentence.tokens[0].senses for sentence in read_sentences(xml, key)]
    assert found == [(), *((sense,) for sense in senses[1:])]


def test_omsti_has_two_roots_and_streams(tmp_path, write_unified):
    def peak(count):
        xml, key = write_unified(tmp_path / "a.data.xml", [f"the/DET bank/{SHORE}"] * count)
        declaration, corpus = xml.read_text().split("\n", 1)
        packed = tmp_path / "a.data.xml.gz"
        packed.write_bytes(gzip.compress((declaration + corpus * 2).encode()))
        key.write_text(key.read_text() * 2)
        tracemalloc.start()
        assert sum(s.tokens[1].senses == (SHORE,) for s in read_sentences(packed, key)) == 2 * count
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(5000) < 1.5 * peak(1000)


def test_omsti_as_a_folder_of_lexical_samples(tmp_path):
    (tmp_path / "bank.xml").write_text(
        '<corpus lang="english"><lexelt item="bank.n"><instance id="1">'
        "<context>the <head>banks</head> flooded</context></instance></lexelt></corpus>"
    )
    (tmp_path / "bank.key").write_text(f"bank.n 1 {SHORE}\n")
    [sentence] = read_sentences(tmp_path, keys=True)
    assert [(one.target, one.senses) for one in sentence.instances()] == [("banks", (SHORE,))]


def test_damage_is_named_and_entities_stay_shut(tmp_path, write_unified):
    xml, key = write_unified(tmp_path / "a.data.xml", [f"the/DET bank/{SHORE}"])
    whole = xml.read_text()
    key.write_text("d0.s0.t1 river\n")
    with pytest.raises(InputError, match="line 1: expected an id"):
        list(read_sentences(xml, key))
    xml.write_text(whole[:-20])
    with pytest.raises(InputError, match="cut short"):
        fastwsd.read(xml)
    (tmp_path / "secret").write_text("hidden")
    doctype = f'<!DOCTYPE corpus [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    xml.write_text(whole.replace("<corpus", f"{doctype}<corpus").replace(">the<", ">&e;<"))
    with pytest.raises(InputError, match="never expanded or fetched"):
        fastwsd.read(xml)


def test_wordnet_from_a_folder_and_from_an_archive(toy_wordnet, tmp_path):
    archive = shutil.make_archive(tmp_path / "wordnet", "zip", toy_wordnet.parent)
    for wordnet in (WordNet(toy_wordnet), WordNet(archive)):
        synset = wordnet.synset(SHORE)
        assert (synset.lemmas, synset.definition) == (["bank", "shore"], "land beside a river")
        assert synset.examples == ["they fished from the bank"]
        assert wordnet.synset("bank%1:99:99::") is None


@pytest.mark.parametrize("form", ["semcor", "semcor-sgml"])
def test_real_semcor(data, form):
    counts = [sum(bool(t.senses) for t in s.tokens) for s in read_sentences(data / form)]
    assert (len(counts), sum(counts)) == (37_176, 226_036)


def test_real_all_words(data):
    folder = data / "all-words/ALL"
    instances = fastwsd.read(folder / "ALL.data.xml", folder / "ALL.gold.key.txt")
    assert len(instances) == sum(bool(one.senses) for one in instances) == 7253


@pytest.fixture
def mirror(toy_wordnet, tmp_path, monkeypatch):
    """A loopback server with the toy WordNet, and a machine without any other copy."""
    served = tmp_path / "served"
    archive = Path(shutil.make_archive(served / "wordnet", "zip", toy_wordnet.parent))
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    package = installed.PACKAGES["wordnet"]._replace(sha256=digest)
    monkeypatch.setitem(installed.PACKAGES, "wordnet", package)
    monkeypatch.setattr(installed, "nltk_folders", lambda: [tmp_path / "nltk_data"])
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setenv("FASTWSD_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("FASTWSD_DATA_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield archive
    server.shutdown()
    server.server_close()


def test_download(cli, mirror, tmp_path):
    with pytest.raises(InputError, match="fastwsd download wordnet"):
        WordNet()
    assert cli("download", "wordnet").out == f"{tmp_path / 'data/wordnet'}\n"
    assert WordNet().synset(SHORE).lemmas == ["bank", "shore"]
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["wordnet"]
    mirror.unlink()
    assert cli("download", "wordnet").code == 0


@pytest.mark.parametrize(("folder", "cause"), [("", "SHA256"), ("/elsewhere", "404")])
def test_a_failed_download_leaves_nothing(cli, mirror, tmp_path, folder, cause):
    mirror.write_bytes(mirror.read_bytes()[:-1])
    outcome = cli("download", "wordnet", "--base-url", os.environ["FASTWSD_DATA_URL"] + folder)
    assert outcome.code == 1
    assert cause in outcome.err
    assert list((tmp_path / "data").iterdir()) == []


def test_a_download_stops_at_the_limit(cli, mirror, tmp_path, monkeypatch):
    monkeypatch.setattr("fastwsd._utils.limits.DOWNLOAD_BYTES", mirror.stat().st_size - 1)
    assert "larger than the limit" in cli("download", "wordnet").err
    assert list((tmp_path / "data").iterdir()) == []


def test_the_copy_of_nltk_is_found_first(cli, mirror, tmp_path):
    (tmp_path / "nltk_data/corpora").mkdir(parents=True)
    copy = mirror.rename(tmp_path / "nltk_data/corpora/wordnet.zip")
    assert cli("download", "wordnet").out == f"{copy}\n"
    assert WordNet().synset(SHORE).lemmas == ["bank", "shore"]
