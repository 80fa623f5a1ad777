"""A word's inflected forms, from simplemma's dictionaries.

They lead from a form to one lemma. Turned round once and kept in the cache, they give a word's
forms without being loaded.
"""

import json
import logging
import re
import unicodedata
import zlib
from collections import defaultdict
from functools import cache, lru_cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from fastwsd._utils.cache import Cache, make_key
from fastwsd.data.parts_of_speech import wordnet_pos
from fastwsd.data.words.languages import ENGLISH

logger = logging.getLogger(__name__)

SHARDS = 512
ENDINGS = ("ed", "ing")
DOUBLES_ITS_END = re.compile("[^aeiou]*[aeiou][^aeiouwxy]")  # strip has no striped.
TWO_SPELLINGS = re.compile(".*[aeiou].*[^aeiou][aeiou]l")  # canceled, cancelled
# These are words of their own, unless an adjective is asked for.
COMPARATIVES = {"better", "best", "worse", "worst", "less", "least", "further", "furthest"}
CAPITALISED_NOUNS = ("de", "lb")
# There a noun's plural is often a verb's form too (flores), and is filed under the verb alone.
ROMANCE = ("ca", "es", "fr", "gl", "pt")


def inflections(word: str, pos: str = "", language: str = ENGLISH) -> set[str]:
    """The word and its forms. In English, `pos` (n, v, a…) leaves out the other parts' endings."""
    entries = lemmas_spelt(word, language)
    if language in CAPITALISED_NOUNS:
        entries = {
            k: v for k, v in entries.items() if k[0].isupper() == word[0].isupper()
        } or entries
    forms = {word, *(form for listed in entries.values() for form in listed.split("|"))}
    if language == ENGLISH:
        return {word} | english_forms(word.lower(), {form.lower() for form in forms}, pos)
    if language in ROMANCE and len(word) > 2 and not word.endswith("s"):
        forms.add(word + ("s" if word[-1] in "aeiou" or language in ("ca", "fr") else "es"))
    return forms


def english_forms(word: str, listed: set[str], pos: str) -> set[str]:
    """simplemma lacks a form that is also a word of its own: *won*, *sales*, *banking*."""
    irregular, kind = irregular_forms().get(word, set()), wordnet_pos(pos)
    forms = {form for form in listed if len(form) > 1 and form[-2:] not in ("'s", "’s", "'d")}
    if kind in ("a", "r"):
        return {form for form in forms if form.endswith(("er", "est"))} | irregular
    is_irregular_verb = any(form.endswith("ing") for form in irregular)
    is_adjective = word.endswith("ic") or any(form.endswith("est") for form in forms - {word})
    if len(word) > 2 and word[-1].isalpha():
        if kind == "n" or is_irregular_verb or not is_adjective:  # unlike news
            forms.add(re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|x|z|ch|sh)$", r"\1e", word)) + "s")
        if not is_irregular_verb:
            forms |= participles(word, forms - {word}, is_verb=kind == "v")
    unwanted = {"n": ("ed", "ing", "er", "est"), "v": ("er", "est")}.get(kind, ())
    return {form for form in forms | irregular if not form.endswith(unwanted)} - COMPARATIVES


def participles(word: str, listed: set[str], *, is_verb: bool) -> set[str]:
    """Both, if anything shows that the word is a regular verb. So *even* gets no *evening*."""
    stems = {form.removesuffix(end) for form in listed for end in ENDINGS if form.endswith(end)}
    if not stems and not DOUBLES_ITS_END.fullmatch(word):
        stem = word.removesuffix("e")
        has_a_past = stem + "ed" in lemmas_spelt(stem + "ed", ENGLISH)
        stems = {stem} if is_verb or has_a_past or not lemmas_spelt(word, ENGLISH) else set()
    if stems and TWO_SPELLINGS.fullmatch(word):
        stems |= {word, word + "l"}
    found = {stem + end for stem in stems if stem[-1:] not in "eiy" for end in ENDINGS}
    found |= {word + "ing"} if stems and word.endswith("y") else set()
    return found.difference(*irregular_forms().values())


@cache
def irregular_forms() -> dict[str, set[str]]:
    lines = files(__package__).joinpath("irregular_forms.txt").read_text("utf-8").splitlines()
    return {lemma: set(forms) for lemma, *forms in map(str.split, lines)}


@lru_cache(maxsize=100_000)
def lemma_of(token: str, language: str) -> str | None:
    """Also of a token with clitics, or one that only the rules know. This loads the dictionary."""
    from simplemma.strategies import DefaultStrategy

    if not dictionary_file(language):
        return None
    return DefaultStrategy(low_memory=True).get_lemma(unicodedata.normalize("NFC", token), language)


def lemmas_spelt(word: str, language: str) -> dict[str, str]:
    """The lemmas that differ from `word` only by case, each with its forms between bars."""
    key = key_of(word)
    return shard(language, number_of(key)).get(key, {}) if dictionary_file(language) else {}


def key_of(lemma: str) -> str:
    return lemma.casefold()


def number_of(key: str) -> int:
    return zlib.crc32(key.encode(errors="replace")) % SHARDS


@cache
def dictionary_file(language: str) -> Path | None:
    """Found without importing simplemma, which takes longer than a search of many megabytes."""
    spec = find_spec("simplemma")
    assert spec
    return next(Path(str(spec.origin)).parent.rglob(f"{language}.plzma"), None)


@lru_cache(maxsize=SHARDS)
def shard(language: str, number: int) -> dict[str, dict[str, str]]:
    keys, store = shard_keys(language), Cache()
    if (stored := store.get(keys[number])) is None:
        store.put("models", dict(zip(keys, shards := inverted(language), strict=True)))
        stored = shards[number]
    return json.loads(stored)


@cache
def shard_keys(language: str) -> list[bytes]:
    edition = make_key("forms", zlib.crc32(Path(str(dictionary_file(language))).read_bytes()))
    return [edition + b"%d" % number for number in range(SHARDS)]


@lru_cache(maxsize=2)  # for where there is no cache
def inverted(language: str) -> list[bytes]:
    from simplemma.strategies import DefaultDictionaryFactory

    if language != ENGLISH:  # which takes a moment only
        logger.warning(f"Indexing the forms of the language {language!r}; this happens once.")
    forms = defaultdict(list)
    for form, lemma in DefaultDictionaryFactory().get_dictionary(language).items():
        forms[lemma].append(form)
    shards: list[dict[str, dict[str, str]]] = [defaultdict(dict) for _ in range(SHARDS)]
    for lemma, own in forms.items():
        shards[number_of(key := key_of(lemma))][key][lemma] = "|".join(own)
    return [json.dumps(one, ensure_ascii=False, separators=(",", ":")).encode() for one in shards]
