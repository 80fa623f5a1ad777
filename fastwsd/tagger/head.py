"""The small network between the encoder's word vectors and the tagger's decisions."""

from math import inf

from fastwsd.tagger.batch import EDGE, NO_READING, SHAPE_KINDS
from fastwsd.tagger.lexicon import POS
from fastwsd.tagger.operations import NUMPY, Array, Operations, Weights, linear, linear_shapes
from fastwsd.tagger.words import Case

KINDS = 1 + 2 * len(POS)  # No sense, or a part of speech with or without inflection.
WRITTEN_CASES = 3
DROPOUT = 0.15
SHAPES = {
    **linear_shapes("direct", "width", "outputs"),
    **linear_shapes("expand", "width", "hidden"),
    **linear_shapes("contract", "hidden", "outputs"),
    "shapes": f"float16 {SHAPE_KINDS} hidden",
    "reading_biases": "float16 readings",
    # How well a word's case suits the way WordNet writes an entry, and a sense.
    "entry_case_biases": f"float16 {len(Case)} {1 << WRITTEN_CASES}",
    "sense_case_biases": f"float16 {len(Case)} {WRITTEN_CASES}",
    "centre": "float16 width",
    "scale": "float16 width",
    "sharpness": "float16 1",
}


def standardised(head: Weights, vectors: Array) -> Array:
    return (vectors - head["centre"]) * head["scale"]


def run_head(
    head: Weights, vectors: Array, shapes: Array, readings: Array, ops: Operations = NUMPY
) -> tuple[Array, Array]:
    """Each span's context vector, and its logits for no sense and for each of its readings.

    `vectors` holds the mean of each span's first and last word. Besides the weights, `head` has
    the lexicon's `entry_pos` and `entry_cases`.
    """
    x = ops.dropout(standardised(head, vectors), DROPOUT)
    shape = ops.one_hot(shapes, EDGE + 1).reshape(-1, SHAPE_KINDS) @ head["shapes"]
    hidden = ops.dropout(ops.gelu(linear(head, "expand", x) + shape), DROPOUT)
    output = linear(head, "direct", x) + linear(head, "contract", hidden)

    entries = readings // 2
    kinds = ops.columns(output, 1 + 2 * head["entry_pos"][entries] + readings % 2)
    cases = ops.one_hot(shapes[:, 0], len(Case)) @ head["entry_case_biases"]
    # Dropping biases teaches the rest to judge entries that training never shows.
    biases = ops.rows(ops.dropout(head["reading_biases"], 0.5)[:, None], readings.clip(0))[..., 0]
    logits = head["sharpness"] * (kinds + biases + ops.columns(cases, head["entry_cases"][entries]))
    logits[readings == NO_READING] = -inf
    return output[:, KINDS:], ops.side_by_side([head["sharpness"] * output[:, :1], logits])
