"""Decides which words the encoder reads together.

Context helps, but two uses of a word that are read together tend to get one sense.
"""

from collections.abc import Iterable, Iterator

from fastwsd.encoders.contexts import STOP_WORDS
from fastwsd.tagger.words import Words


def group_sentences(
    sentences: Iterable[Words], limits: Iterator[int], *, repeat_reach: int = 0
) -> Iterator[Words]:
    """Join neighbours into runs of at most ``next(limits)`` words, to give each other context.

    A sentence that repeats a word within `repeat_reach` words starts a new run.
    """
    run, limit = Words([], [], [], [], [0]), next(limits)
    latest: dict[str, int] = {}
    for sentence in sentences:
        stems, size = _content_stems(sentence) if repeat_reach else [], len(run.forms)
        repeats = (size + n - latest[stem] <= repeat_reach for stem, n in stems if stem in latest)
        if size and (size + len(sentence.forms) > limit or any(repeats)):
            following = Words([], [], [], [], [0], run.ends[-1])  # The caller may change `run`.
            yield run
            run, limit, latest = following, next(limits), {}
        latest |= {stem: len(run.forms) + n for stem, n in stems}
        run.starts.extend(sentence.starts)
        run.ends.extend(sentence.ends)
        run.forms.extend(sentence.forms)
        run.cases.extend(sentence.cases)
        run.sentences.append(len(run.forms))
    if run.forms:
        yield run


def _content_stems(words: Words) -> list[tuple[str, int]]:
    return [
        (form.removesuffix("s"), place)
        for place, form in enumerate(words.forms)
        if len(form) > 2 and form not in STOP_WORDS and form.islower()
    ]
