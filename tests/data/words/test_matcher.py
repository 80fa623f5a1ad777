import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastwsd
from fastwsd.data.words.folding import Folded
from fastwsd.data.words.lemmas import inflections
from fastwsd.data.words.matcher import Matcher


@pytest.mark.parametrize(
    ("word", "pos", "text", "found"),
    [
        ("bank", "", "Banks banked, banking; bank's embank banker", "Banks|banked|banking|bank"),
        ("bank", "n", "banks banked", "banks"),
        ("hop", "", "hopped hoped hopping hoping hops hopes", "hopped|hopping|hops"),
        ("hope", "", "hopped hoped hoping", "hoped|hoping"),
        ("visit", "v", "visited visiting", "visited|visiting"),
        ("carry", "", "carries carried carrying", "carries|carried|carrying"),
        ("lie", "", "lies lied lying lay", "lies|lied|lying|lay"),
        ("see", "", "saw seeing seed", "saw|seeing"),
        ("be", "", "bed being was bees", "being|was"),
        ("mouse", "", "mice mousetrap", "mice"),
        ("crisis", "", "crises", "crises"),
        ("match", "", "matches", "matches"),
        ("fine", "adj", "finer finest fined", "finer|finest"),
        ("head of state", "", "heads of\nstate, head-of-state", "heads of\nstate|head-of-state"),
        ("US", "", "us Us US USS", "US"),
        ("us", "", "us Us, the US army. JOIN US NOW", "us|Us|US"),
        ("mAb", "", "mAbs mab MAB mAb", "mAbs|mAb"),
        ("New York", "", "new york", "new york"),
        ("C++", "", "C++ C ABC++", "C++"),
        ("o'clock", "", "o’clock", "o’clock"),
        ("cafe", "", "cafe\u0301 _cafe_", "cafe"),
        ("AI", "", "用AI写", "AI"),
        ("कल", "", "कला कल", "कल"),
        ("T4", "", "Free T4, not T44.", "T4"),
        ("K+", "", "Serum K+ was OK+.", "K+"),
        ("lord", "", "The LORD said", "LORD"),
        ("aid", "", "Give aid for AIDS.", "aid"),
        ("it", "", "The IT desk lost it.", "it"),
        ("win", "", "It won't, won’t rain. We won.", "won"),
        ("haven", "", "I haven't a haven.", "haven"),
        ("clock", "", "One o'clock by the clock's face.", "clock"),
        *[
            (w, "", "feed United uses news evening", "")
            for w in ("fee", "unit", "us", "new", "even")
        ],
        ("sale", "", "sales", "sales"),
        ("sky", "", "skies", "skies"),
        ("sit", "", "sitting sat siting", "sitting|sat"),
        ("develop", "", "developed developing developer", "developed|developing"),
        ("zorble", "", "zorbles zorbled zorbler", "zorbles|zorbled"),
        (
            "president",
            "",
            "The presi\xaddent, pre-\r\n  si\xad\ndents",
            "presi\xaddent|pre-\r\n  si\xad\ndents",
        ),
        ("staff", "", "ﬁne staﬀ", "staﬀ"),
        ("plant", "", "A trans-\nplant, a seed-plant", "plant"),
        ("inter", "", "inter-\nest", ""),
        ("river", "", "a river-\nmuseum", "river"),
        ("well known", "", "wellknown well-\nknown", "well-\nknown"),
        ("ตา", "", "ตาฉัน แตา ต่าง", "ตา"),
    ],
)
def test_forms(word, pos, text, found):
    spans = Matcher([word], pos=pos).find(text)
    assert "|".join(text[start:end] for _, start, end in spans) == found


@pytest.mark.parametrize(
    ("word", "language", "text", "found"),
    [
        ("Schloss", "de", "Schlösser, Schlosses, Schlossallee", "Schlösser|Schlosses"),
        ("Maß", "de", "DAS MASS, die Masse", "MASS"),
        ("flor", "es", "flores y floreros", "flores"),
        ("avocat", "fr", "L'avocat des avocats", "avocat|avocats"),
        ("بنك", "ar", "ذهبت إلى البنك والبنك", "البنك|والبنك"),
        ("علم", "ar", "هذا عِلْمٌ نافع", "عِلْمٌ"),
        ("λόγος", "el", "Ο ΛΟΓΟΣ του λόγου", "ΛΟΓΟΣ|λόγου"),
        ("ключ", "bg", "клю́ч и ключове", "клю́ч|ключове"),
        ("etxe", "eu", "etxe etxean", "etxe"),
        ("은행", "ko", "은행에서", "은행"),
    ],
)
def test_other_languages(word, language, text, found):
    spans = Matcher([word], language).find(text)
    assert "|".join(text[start:end] for _, start, end in spans) == found


@given(st.lists(st.sampled_from(["a", "é", "ﬁ", "ﬃ", "\xad", "-\n", "-", " ", "а́", "ب", "\u064e"])))
def test_each_folded_character_leads_back_to_its_own(pieces):
    folded = Folded(text := "".join(pieces))
    origins = [folded.origin(position) for position in range(len(folded.text) + 1)]
    assert (origins, origins[-1]) == (sorted(origins), len(text))
    for character, origin in zip(folded.text, origins, strict=False):
        assert character in unicodedata.normalize("NFKC", text[origin])


def test_precision_and_recall_against_semcors_lemmas(data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    from benchmarks.finding import agreement_with_semcor

    precision, recall = agreement_with_semcor(data)
    assert (precision > 0.9754, recall > 0.9909) == (True, True)


def test_both_spellings_of_a_doubled_l():
    found = fastwsd.read(
        [{"word": "cancel", "text": text} for text in ("I cancelled.", "I canceled.")]
    )
    assert [one.target for one in found] == ["cancelled", "canceled"]
    assert {"cancelled", "canceling", "cancelling"} <= inflections("cancel")
