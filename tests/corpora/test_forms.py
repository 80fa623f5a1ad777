import pytest

from fastwsd.corpora.forms import WordMatcher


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
    ],
)
def test_forms(word, pos, text, found):
    spans = WordMatcher(word, pos).spans(text)
    assert "|".join(text[start:end] for start, end in spans) == found
