"""What the lexicon of a saved tagger must hold, so that no index can go astray."""

import numpy as np

from fastwsd._utils.array_checks import check_range, check_shapes, ensure
from fastwsd.data.sense_keys import SENSE_KEY
from fastwsd.tagger.lexicon import POS, Lexicon, LexiconArrays, unpack_lines
from fastwsd.tagger.words import Case

SHAPES = {
    "form_readings": "int32 readings",
    "entry_pos": "uint8 entries",
    "sense_counts": "uint8 entries",
    "sense_cases": "uint8 senses",
    "synsets": "int32 senses",
    "places": "uint8 senses",
    "hypernyms": "int32 synsets",
}


def checked_lexicon(arrays: LexiconArrays) -> Lexicon:
    sizes = check_shapes(arrays, SHAPES)
    lexicon = Lexicon(arrays)
    senses, synsets = sizes["senses"], sizes["synsets"]
    ensure(len(lexicon.forms) == sizes["readings"], "forms")
    ensure(lexicon.forms == tuple(sorted(lexicon.forms)), "forms")
    ensure(len(lexicon.keys) == senses and all(map(SENSE_KEY.fullmatch, lexicon.keys)), "keys")
    ensure(len(unpack_lines(arrays["capitalised"])) == senses, "capitalised")
    ensure(lexicon.sense_counts.all() and lexicon.sense_counts.sum() == senses, "sense_counts")
    check_range(arrays, "entry_pos", low=0, below=len(POS))
    check_range(arrays, "sense_cases", low=0, below=Case.INITIAL)
    check_range(arrays, "synsets", low=0, below=synsets)
    ensure(np.bincount(lexicon.synsets, minlength=synsets).all(), "synsets")
    targets = {
        "form_readings": arrays["form_readings"].cumsum(),
        "hypernyms": arrays["hypernyms"] + np.arange(synsets),
    }
    check_range(targets, "form_readings", low=0, below=2 * sizes["entries"])
    check_range(targets, "hypernyms", low=0, below=synsets)
    return lexicon
