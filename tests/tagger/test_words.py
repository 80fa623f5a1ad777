import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastwsd.corpora.wordnet import WordNet
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.matching import LexiconMatcher
from fastwsd.tagger.model_file import load_model
from fastwsd.tagger.sources import PART_CHARACTERS, split_document
from fastwsd.tagger.words import LONGEST_SENTENCE, Case, split_sentences


def sentences(text):
    return [text[words.starts[0] : words.ends[-1]] for words in split_sentences(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee paid $3.50 in the U.S. today.", "Why?", "Nobody knows!"],
        ["“Stop.”", "She did (at once).", "J. Smith left."],
        ['"Is it?" he asked.', "See www.example.org/a.b?c=1."],
        ["A line that is\r\nwrapped goes on."],
    ],
)
def test_sentences(expected):
    assert sentences(" ".join(expected)) == expected


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \t\n", "\r\r"])
def test_a_blank_line_ends_a_sentence(gap):
    assert sentences(f"a title{gap}some text") == ["a title", "some text"]


@given(st.text(st.sampled_from("aB1 \n\r.'’-@/s\u0301\u200d😀\ud800") | st.characters()))
def test_words_are_ordered_slices_that_miss_no_letter(text):
    spans = [s for w in split_sentences(text) for s in zip(w.starts, w.ends, strict=True)]
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    assert all(start < end for start, end in spans)
    covered = {index for span in spans for index in range(*span)}
    assert all(index in covered for index, character in enumerate(text) if character.isalpha())


@pytest.mark.parametrize(
    "unit", ["word ", "a", "a.", "a-", "a'", "1,", " ", "\n", "@", "www.", "a+"]
)
def test_long_runs_are_cut_into_bounded_sentences(unit):
    lengths = [len(words.forms) for words in split_sentences("x " + unit * 30_000)]
    assert max(lengths) <= LONGEST_SENTENCE


@pytest.mark.parametrize("text", ["BANKS RAISE RATES", "Banks Raise Their Rates", "banks fail"])
def test_capitals_that_say_nothing_are_dropped(text):
    [words] = split_sentences(text)
    assert words.forms == text.lower().split()
    assert set(words.cases) == {Case.UNKNOWN}


def test_a_heading_in_capitals_that_runs_into_its_text():
    [words] = split_sentences("BANKS RAISE THEIR RATES\nThe US, UK and NATO banks did.")
    assert " ".join(words.forms) == "banks raise their rates The US , UK and NATO banks did ."


def test_not_is_a_word_of_its_own():
    [words] = split_sentences(text := "It WASN’T, and I can't.")
    written = [text[start:end] for start, end in zip(words.starts, words.ends, strict=True)]
    assert written == ["It", "WAS", "N’T", ",", "and", "I", "ca", "n't", "."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a _very_ __big__ snake_case", "a very big snake_case"),
        ("The mill¹² and CO₂.", "The mill and CO₂ ."),
        ("fish &amp; chips&#33; Our R&D;", "fish & chips ! Our R & D ;"),
        ("Take vitamin E. Ask J. Doe or plan Z.", "Take vitamin E . Ask J. Doe or plan Z ."),
    ],
)
def test_marks_beside_a_word_are_no_part_of_it(text, expected):
    assert " ".join(form for words in split_sentences(text) for form in words.forms) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("picked the old box up", ["pick_up"]),
        ("picked it, up", []),
        ("picked up the box", []),
        ("picked one of the old boxes up", []),
    ],
)
def test_a_verb_is_found_apart_from_its_particle(tagger, text, expected):
    lexicon = tagger._decoder.lexicon
    matches = LexiconMatcher(lexicon).matches(next(split_sentences(text)))
    split = [match for match in matches if match.is_split and match.first == 0]
    assert [lexicon.lemma(reading) for match in split for reading in match.readings] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bankes", {}),
        ("geese", {"geese": "goose.n"}),
        ("banks", {"banks": "bank.n bank.v"}),
        ("banked", {"banked": "bank.v"}),
        ("it took\nplace", {"took": "take.v", "took\nplace": "take_place.v"}),
        ("took. Place", {"took": "take.v"}),
        ("attorneys general", {"attorneys general": "attorney_general.n"}),
        ("well known or well-known", {"well known": "well-known.a", "well-known": "well-known.a"}),
        ("over-\r\nall, not over - all", {"over-\r\nall": "overall.r"}),
        ("in St. Louis", {"St. Louis": "st._louis.n"}),
        ("Cafe\u0301’s ri\u00adver", {"Cafe\u0301": "cafe.n", "ri\u00adver": "river.n"}),
        ("I saw https://bank.example/river and goose@bank.org", {}),
    ],
)
def test_matches(toy_wordnet, text, expected):
    lexicon = Lexicon.from_wordnet(WordNet(toy_wordnet))
    found = {
        text[words.starts[match.first] : words.ends[match.last]]: " ".join(
            f"{lexicon.lemma(reading)}.{lexicon.pos(reading)}" for reading in match.readings
        )
        for words in split_sentences(text)
        for match in LexiconMatcher(lexicon).matches(words)
    }
    assert found == expected


def test_every_lemma_of_wordnet_is_found():
    lexicon = load_model("fast").lexicon
    assert (len(lexicon.keys), len(set(lexicon.synsets.tolist()))) == (206_941, 117_659)
    matcher = LexiconMatcher(lexicon)
    readings = range(0, 2 * len(lexicon.entry_pos), 2)
    assert [r for r in readings if r not in matcher.readings(lexicon.lemma(r))] == []


@pytest.mark.parametrize("unit", ["One sentence. ", "word ", "x", "A paragraph\n\n"])
def test_long_documents_are_cut_without_loss(unit):
    text = unit * (3 * PART_CHARACTERS // len(unit))
    parts = list(split_document("d", [text[:1000], text[1000:]]))
    assert "".join(part.text for part in parts) == text
    assert all(text.startswith(part.text, part.offset) for part in parts)
    assert all(len(part.text) <= PART_CHARACTERS and part.text.endswith(unit) for part in parts)
