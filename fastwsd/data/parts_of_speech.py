"""Universal and Penn Treebank tags, and WordNet's letters for them."""

WORDNET_POS = {"NOUN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}
# Saved models with tag features have a column for each, in this order.
TAGS_BY_CLASS = {
    "NOUN": "NN NNS NNP NNPS NP NPS PROPN",
    "VERB": "VB VBD VBG VBN VBP VBZ MD AUX",
    "ADJ": "JJ JJR JJS",
    "ADV": "RB RBR RBS WRB",
    "PRON": "PRP PRP$ WP WP$",
    "DET": "DT PDT WDT EX",
    "ADP": "IN SCONJ",
    "PRT": "RP TO POS PART",
    "CONJ": "CC CCONJ",
    "NUM": "CD",
    "PUNCT": ". , : `` '' \" -LRB- -RRB- ( ) HYPH $ #",
    "X": "FW LS SYM UH INTJ",
}
UNIVERSAL_CLASS = {
    tag: name for name, tags in TAGS_BY_CLASS.items() for tag in (name, *tags.split())
}
NAME_TAGS = {"PROPN", "NNP", "NNPS", "NP", "NPS"}
# The other tags of words that have no sense in WordNet.
FUNCTION_TAGS = {"AUX", "MD", "TO"} | {
    tag for tag, name in UNIVERSAL_CLASS.items() if name in ("ADP", "CONJ", "DET", "PRON", "PUNCT")
}
POS_OF_INITIAL = {"N": "n", "V": "v", "A": "a", "J": "a", "S": "a", "R": "r"}


def wordnet_pos(tag: str) -> str:
    """n, v, a, r or nothing. A tag of another set, or a word such as *verb*, goes by its start."""
    tag = tag.upper()
    if tag in UNIVERSAL_CLASS:
        return WORDNET_POS.get(UNIVERSAL_CLASS[tag], "")
    return "r" if tag.startswith("ADV") else POS_OF_INITIAL.get(tag[:1], "")
