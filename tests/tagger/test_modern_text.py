"""Text that WordNet and SemCor did not foresee."""

import pickle

import pytest

from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import split_item
from fastwsd.encoders.transformer.adapters import BUNDLED
from fastwsd.tagger import Tagger
from fastwsd.tagger.new_senses import GLOSSARY


@pytest.fixture(scope="module", params=BUNDLED)
def bundled(request):
    return Tagger.load(request.param)


def word_in(tagger, text, written):
    return next((word for word in tagger(text) if word.text == written), None)


@pytest.mark.parametrize(
    ("new", "old", "written"),
    [
        ("His tweets got him fired.", "We heard the tweets of sparrows in the hedge.", "tweets"),
        ("I read it on my tablet.", "Swallow one tablet with water.", "tablet"),
        ("Our files are backed up to the cloud.", "A dark cloud hid the sun.", "cloud"),
    ],
)
def test_a_new_sense_is_marked_and_leaves_the_old_ones(bundled, new, old, written):
    word = word_in(bundled, new, written)
    assert (word.synset, word.alternatives, word.to_nltk()) == ("", (), None)
    assert word.sense.startswith(f"new:{word.lemma}.n.")
    assert bundled.new_senses[word.sense]
    assert word_in(bundled, old, written).synset


def test_the_models_hold_the_bundled_glossary(bundled):
    glossary = Glossary(GLOSSARY)
    assert bundled.new_senses == {
        f"new:{word}.{sense}": definition
        for word in glossary.words
        for sense, definition in glossary.senses_of(word).items()
        if split_item(word)[1]
    }


def test_wordnet_alone_gives_an_unlisted_use_no_confident_sense():
    tagger = pickle.loads(pickle.dumps(Tagger.load("fast", senses="wordnet")))
    words = tagger(text := "Swipe left to delete the selfie.")
    assert all(word.synset for word in words)
    assert not [word for word in words if word.text == "Swipe" and word.score >= 0.5]
    [given] = tagger(text, [(0, 5)])
    assert given.synset
    assert given.score < 0.5


def test_a_word_with_one_sense_can_fit_badly(bundled):
    def score(text):
        return bundled(text, [(start := text.index("giraffe"), start + 7)])[0].score

    assert score("We watched a giraffe eat leaves at the zoo.") > 0.9
    assert score("Update the giraffe to version 3 and restart the server.") < 0.7


def test_a_glossary_can_add_to_wordnet():
    senses = [
        {
            "word": "pig",
            "sense": "probe",
            "definition": "a device sent through a pipeline to inspect it",
        },
        {"word": "pig", "sense": "wordnet", "definition": "a farm animal kept for its meat"},
    ]
    tagger = Tagger.load("fast", senses=senses)
    assert word_in(tagger, "The pig inspected the gas pipeline.", "pig").sense == "probe"
    assert word_in(tagger, "The farmer fed his pig.", "pig").synset == "hog.n.03"
    assert word_in(tagger, "I read it on my tablet.", "tablet").sense.startswith("new:")


@pytest.mark.parametrize(
    ("text", "written", "lemma"),
    [
        ("The bank raised its interest rates.", "interest rates", "interest_rate"),
        ("Lemons are rich in vitamin C.", "vitamin C", "vitamin_c"),
        ("Sunlight makes vitamin D.", "vitamin D", "vitamin_d"),
        ("The exam was a piece of cake.", "piece of cake", "piece_of_cake"),
        ("She cut a piece of cake for him.", "cake", "cake"),
        ("The red tape on the parcel came loose.", "tape", "tape"),
        ("The ship reached a long island.", "island", "island"),
        ("It was a _dreadful_ night.", "dreadful", "dreadful"),
        ("The mill³ closed in spring.", "mill", "mill"),
        ("They were walkin' home.", "walkin", "walk"),
        ("Add two spoonsful of sugar.", "spoonsful", "spoonful"),
        ("The tea\u200bcher smiled.", "tea\u200bcher", "teacher"),
        ("They plan to found a school.", "found", "found"),
        ("We will saw the plank.", "saw", "saw"),
        ("He opened a can of beans.", "can", "can"),
    ],
)
def test_words_and_expressions(bundled, text, written, lemma):
    assert word_in(bundled, text, written).lemma == lemma


def test_two_uses_in_one_clause(bundled):
    words = bundled("The bank lent us money for a cottage on the bank of the river.")
    found = [word.synset for word in words if word.text == "bank"]
    assert found == ["depository_financial_institution.n.01", "bank.n.01"]


def test_other_languages_get_no_senses_but_a_message(caplog):
    tagger, english = Tagger.load("fast"), "The cat sleeps in a corner of the cave."
    french = "Le chat dort dans un coin de la cave avec son pain."
    assert tagger(french) == tagger("Die Not war also in der Tat sehr groß.") == []
    assert "not English (it looks like 'fr')" in caplog.text
    assert [word.text for word in tagger(f"{french} {english}")] == [
        "cat",
        "sleeps",
        "corner",
        "cave",
    ]
    assert tagger(french, [(3, 7)])
    assert tagger("Run kubectl and grep the yaml configs.")
