"""A second reading of words that occur twice in a sentence.

The encoder tends to give both uses one sense, however they differ. Where it did, and is not sure,
each use is read again without the other.
"""

from collections.abc import Iterator, Sequence

from fastwsd.data.sense_keys import split_key
from fastwsd.encoders.contexts import STOP_WORDS
from fastwsd.tagger.batch import MatchedPassage
from fastwsd.tagger.decoder import DecodedMatch, Decoder
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.results import DIGITS

REACH = 14  # Words between the uses. Further apart, reading again gains nothing.
MARGIN = 8  # Words read on a use's far side.
CLAUSE_OPENERS = {"but", "while", "whereas", "although", "because", "when", ";"}
OPENERS_AFTER_COMMA = {"and", "so"}
SENTENCE_ENDS = {".", "!", "?"}
SHARE_BETWEEN = 2 / 3  # Of the words between two uses in one clause, each is read with so many.
SURE = 0.95
# With less context a reading is worse, so it must be this sure of another kind of sense.
SURE_IN_A_CLAUSE = 0.6


def reread(
    decoder: Decoder, group: Sequence[MatchedPassage], decoded: list[DecodedMatch]
) -> list[DecodedMatch]:
    doubts = dict(_doubts(group, decoded, decoder.lexicon))
    if not doubts:
        return decoded
    parts = [
        _part(group[decoded[row].passage], decoded[row].match, *bounds, section=row)
        for row, (bounds, _) in doubts.items()
    ]
    revised = list(decoded)
    again = decoder.decode(parts, decoder.scorer.encode(parts))
    for (row, (_, is_clause)), second in zip(doubts.items(), again, strict=True):
        first = decoded[row]
        differs = _kind(decoder.lexicon, first) != _kind(decoder.lexicon, second)
        if is_clause or (differs and _sureness(second) > SURE_IN_A_CLAUSE):
            scale = sum(first.scores) / (sum(second.scores) or 1)
            scores = [min(1, round(scale * score, DIGITS)) for score in second.scores]
            revised[row] = first._replace(senses=second.senses, scores=scores)
    return revised


def _doubts(
    group: Sequence[MatchedPassage], decoded: list[DecodedMatch], lexicon: Lexicon
) -> Iterator[tuple[int, tuple[tuple[int, int], bool]]]:
    """Rows to read again, each with the bounds to read, and whether those make a clause."""
    latest: dict[tuple[int, int], int] = {}
    for row, (number, _, senses, *_) in enumerate(decoded):
        before, latest[number, senses[0]] = latest.get((number, senses[0]), row), row
        if before == row or len(senses) == 1:
            continue
        forms, matches = group[number].forms, group[number].matches
        rows = before, row
        left, right = (matches[decoded[n].match] for n in rows)
        between = range(left.last + 1, right.first)
        if not 0 < len(between) < REACH or not SENTENCE_ENDS.isdisjoint(forms[n] for n in between):
            continue
        cuts = [n for n in between if _opens_clause(forms, n)]
        is_noun = split_key(lexicon.keys[senses[0]])[1] == "n"
        if forms[left.first].lower() in STOP_WORDS or not (cuts or is_noun):
            continue
        kept = round(SHARE_BETWEEN * len(between))
        end, start = (cuts[-1],) * 2 if cuts else (between.start + kept, between.stop - kept)
        for own, bounds in zip(
            rows, [(left.first - MARGIN, end), (start, right.last + MARGIN)], strict=True
        ):
            if cuts or _sureness(decoded[own]) < SURE:
                yield own, (bounds, bool(cuts))


def _opens_clause(forms: list[str], index: int) -> bool:
    form = forms[index]
    return form in CLAUSE_OPENERS or (form in OPENERS_AFTER_COMMA and forms[index - 1] == ",")


def _part(passage: MatchedPassage, place: int, low: int, high: int, section: int) -> MatchedPassage:
    match, low = passage.matches[place], max(0, low)
    moved = match._replace(first=match.first - low, last=match.last - low)
    return MatchedPassage(passage.forms[low:high], passage.cases[low:high], [moved], True, section)


def _sureness(decoded: DecodedMatch) -> float:
    return decoded.scores[0] / (sum(decoded.scores) or 1)


def _kind(lexicon: Lexicon, decoded: DecodedMatch) -> str:
    """The best sense's lexicographer file, such as that of animals."""
    return lexicon.keys[decoded.senses[0]].split(":")[1]
