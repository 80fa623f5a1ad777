"""Opens what ``--senses`` names: a user's glossary, or WordNet's entries as one."""

from contextlib import suppress
from typing import Any

from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.glossary import Entry, Glossary
from fastwsd.data.instance import SENSE_SEPARATOR, Instance, split_item
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.parts_of_speech import wordnet_pos
from fastwsd.data.sense_keys import names_wordnet, split_key
from fastwsd.data.sheets import Row
from fastwsd.data.words.targets import locator
from fastwsd.errors import InputError

SYNONYMS = 3


def open_glossary(senses: Any, options: ReadOptions = DEFAULTS) -> Glossary | None:
    if senses is None or isinstance(senses, Glossary):
        return senses
    if names_wordnet(senses):
        return WordNetGlossary()
    return Glossary(senses, options)


class WordNetGlossary(Glossary):
    """Looks each word up when it is asked for. ``bank.n`` gets only the noun's senses."""

    def __init__(self) -> None:
        self.file, self.words, self._entries = "WordNet", [], {}
        self._wordnet = WordNet()
        self._keys = self._wordnet.keys_by_lemma()

    def __reduce__(self) -> tuple[Any, ...]:
        return WordNetGlossary, ()

    def entries_of(self, word: str) -> dict[str, Entry]:
        if word not in self._entries:
            lemma, tag = split_item(word)
            keys = self._keys.get("_".join(lemma.lower().split()), [])
            pos = wordnet_pos(tag)
            own = [key for key in keys if not pos or split_key(key)[1] == pos]
            self._entries[word] = {key: self._entry(word, key) for key in own}
        return self._entries[word]

    def rows_of(self, word: str) -> list[Row]:
        """The word's entries as the rows of a glossary."""
        return [
            {
                "word": word,
                "sense": sense,
                "definition": entry.definition,
                "examples": f" {SENSE_SEPARATOR} ".join(one.marked for one in entry.examples),
            }
            for sense, entry in self.entries_of(word).items()
        ]

    def _entry(self, word: str, key: str) -> Entry:
        synset = self._wordnet.synset(key)
        assert synset
        others = [
            one.replace("_", " ") for one in synset.lemmas if one.lower() != split_key(key)[0]
        ]
        examples = []
        for text in synset.examples:
            with suppress(InputError):  # It may show a synonym.
                examples.append(
                    Instance(word, *locator(word).locate(text, None, is_trusted=False)[:3])
                )
        lead = f"{', '.join(others[:SYNONYMS])}: " if others else ""
        return Entry(lead + synset.definition, tuple(examples))
