"""Tells the sentences that are not English, whose words may be spelt like English ones."""

from functools import cached_property

from fastwsd.data.words.languages import ENGLISH, shares_of_languages
from fastwsd.encoders.contexts import STOP_WORDS
from fastwsd.tagger.matching import LexiconMatcher
from fastwsd.tagger.words import Case, Words

# The identifier errs on short text, so it is asked only where this share of the words is unknown.
UNKNOWN_SHARE = 0.25
FEWEST_TO_GUESS, FEWEST_AMID_ENGLISH = 3, 5  # Distinct unknown words.
NAMELESS = (Case.LOWER, Case.INITIAL, Case.UNKNOWN)


class ForeignSentences:
    """Of one text. `found` holds the codes of the languages met so far."""

    def __init__(self, text: str, matcher: LexiconMatcher) -> None:
        self.text, self.matcher, self.found = text, matcher, set[str]()

    def is_english(self, sentence: Words) -> bool:
        words = [
            form.lower()
            for form, case in zip(sentence.forms, sentence.cases, strict=True)
            if case in NAMELESS and form.isalpha()
        ]
        rare = {word for word in words if word not in STOP_WORDS}
        unknown = sum(len(word) < 3 or not self.matcher.look_up("", word, "")[0] for word in rare)
        if not unknown or unknown < UNKNOWN_SHARE * len(words):
            return True
        around = self._language
        if around == ENGLISH and unknown < FEWEST_AMID_ENGLISH:
            return True
        own = self.text[sentence.starts[0] : sentence.ends[-1]]
        shares = shares_of_languages(own, guess=unknown >= FEWEST_TO_GUESS)
        language = next(iter(shares), around or ENGLISH)
        if language != ENGLISH:
            self.found.add(language)
        return language == ENGLISH

    @cached_property
    def _language(self) -> str:
        """Of the whole text, if it is long enough to tell."""
        return next(iter(shares_of_languages(self.text)), "")
