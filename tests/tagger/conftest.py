from collections import Counter

import pytest

from fastwsd.tagger import Tagger

# A toy WordNet: the part of speech, the synonyms, the gloss, and the place of the hypernym.
SYNSETS = [
    ("n", ["land"], "dry ground", None),
    ("n", ["bank", "shore"], 'land beside a river; "they fished from the bank"', 0),
    ("n", ["bank"], 'a firm that keeps money; "the bank refused my loan"', None),
    ("n", ["river"], "a wide stream between two shores", None),
    ("n", ["goose"], "a large water bird", None),
    ("n", ["turkey"], "a large farm bird", None),
    ("n", ["Turkey"], "a country", None),
    ("n", ["iodine", "I"], "an element", None),
    ("n", ["attorney_general"], "a chief lawyer", None),
    ("n", ["St._Louis"], "a city", None),
    ("n", ["cafe"], "a place for coffee", None),
    ("v", ["bank"], "pay money in", None),
    ("v", ["take"], "get hold of", None),
    ("v", ["take_place", "happen"], "come about", None),
    ("a", ["famous"], "known to many", None),
    ("s", ["well-known(a)", "famous"], "heard of everywhere", None),
    ("r", ["overall"], "on the whole", None),
]
FILES = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}
IRREGULAR = {"noun": "geese goose\n", "verb": "took take\n"}


@pytest.fixture(scope="session")
def toy_wordnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "wordnet"
    folder.mkdir()
    lines = {name: ["  1 A toy, free to use.\n"] for name in FILES.values()}
    index, ranks = [], Counter()
    for offset, (pos, lemmas, gloss, above) in enumerate(SYNSETS):
        words = " ".join(f"{lemma} 0" for lemma in lemmas)
        links = "000" if above is None else f"001 @ {above:08} {pos} 0000"
        lines[FILES[pos]].append(
            f"{offset:08} 03 {pos} {len(lemmas):02x} {words} {links} | {gloss}\n"
        )
        for lemma in (lemma.lower().removesuffix("(a)") for lemma in lemmas):
            ranks[lemma, FILES[pos]] += 1
            rank, head = ranks[lemma, FILES[pos]], "famous:00" if pos == "s" else ":"
            key = f"{lemma}%{'nvars'.index(pos) + 1}:03:{rank:02}:{head}"
            index.append(f"{key} {offset:08} {rank} 0\n")
    (folder / "index.sense").write_text("".join(sorted(index)))
    for name, content in lines.items():
        (folder / f"data.{name}").write_text("".join(content))
        (folder / f"{name}.exc").write_text(IRREGULAR.get(name, ""))
    return folder


@pytest.fixture(scope="session")
def write_unified():
    """Write sentences such as ``"the/DET bank/bank%1:03:01::"`` as a corpus with its key."""

    def write(path, sentences):
        xml, key = ['<?xml version="1.0"?>\n<corpus lang="en">\n<text id="d0">'], []
        for number, sentence in enumerate(sentences):
            xml.append(f'<sentence id="d0.s{number}">')
            for place, (text, tag) in enumerate(word.split("/") for word in sentence.split()):
                if "%" in tag:
                    name, (lemma, tail) = f"d0.s{number}.t{place}", tag.split("%")
                    pos = ["NOUN", "VERB", "ADJ", "ADV", "ADJ"][int(tail[0]) - 1]
                    xml.append(
                        f'<instance id="{name}" lemma="{lemma}" pos="{pos}">{text}</instance>'
                    )
                    key.append(f"{name} {tag}\n")
                else:
                    xml.append(f'<wf lemma="{text.lower()}" pos="{tag}">{text}</wf>')
            xml.append("</sentence>")
        path.write_text("\n".join([*xml, "</text>\n</corpus>\n"]))
        key_path = path.with_name(path.name.replace(".data.xml", ".gold.key.txt"))
        key_path.write_text("".join(key))
        return path, key_path

    return write


@pytest.fixture(scope="session")
def tagger():
    return Tagger.load("fast")
