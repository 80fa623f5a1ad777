"""Decides which words the encoder reads together.

Context helps, but two uses of a word that are read together get one sense however they differ.
"""

from collections.abc import Iterable, Iterator

from fastwsd.encoders.contexts import STOP_WORDS
from fastwsd.tagger.words import Words

CLAUSE_OPENERS = {"but", "while", "whereas", "although", "because", "when", ";"}
OPENERS_AFTER_COMMA = {"and", "so"}
REACH = 12  # Words. Reading clauses again for uses further apart would cost a sixth more time.


def group_sentences(
    sentences: Iterable[Words], limits: Iterator[int], *, part_repeats: bool = False
) -> Iterator[Words]:
    """Join neighbours into runs of at most ``next(limits)`` words, to give each other context.

    With `part_repeats`, a sentence that repeats a word starts a new run.
    """
    run, limit = Words([], [], [], [], [0]), next(limits)
    seen: set[str] = set()
    for sentence in sentences:
        stems = {stem for _, stem in _content_stems(sentence)} if part_repeats else set()
        if run.forms and (len(run.forms) + len(sentence.forms) > limit or stems & seen):
            following = Words([], [], [], [], [0], run.ends[-1])  # The caller may change `run`.
            yield run
            run, limit, seen = following, next(limits), set()
        seen |= stems
        run.starts.extend(sentence.starts)
        run.ends.extend(sentence.ends)
        run.forms.extend(sentence.forms)
        run.cases.extend(sentence.cases)
        run.sentences.append(len(run.forms))
    if run.forms:
        yield run


def words_to_read_apart(words: Words) -> dict[int, tuple[int, int]]:
    """Words used in two clauses of a sentence, each with the bounds of its own part of it."""
    apart: dict[int, tuple[int, int]] = {}
    seen: dict[str, int] = {}
    for index, stem in _content_stems(words):
        before, seen[stem] = seen.get(stem, index), index
        between = range(before + 1, index) if index - before <= REACH else ()
        if cuts := [n for n in between if _opens_clause(words.forms, n)]:
            low = max(words.sentence_of(before)[0], before - REACH)
            high = min(words.sentence_of(index)[1], index + REACH)
            apart[before] = apart.get(before, (low,))[0], cuts[-1]
            apart[index] = cuts[-1], high
    return apart


def _opens_clause(forms: list[str], index: int) -> bool:
    form = forms[index]
    return form in CLAUSE_OPENERS or (form in OPENERS_AFTER_COMMA and forms[index - 1] == ",")


def _content_stems(words: Words) -> list[tuple[int, str]]:
    return [
        (index, form.removesuffix("s"))
        for index, form in enumerate(words.forms)
        if len(form) > 2 and form not in STOP_WORDS and form.islower()
    ]
