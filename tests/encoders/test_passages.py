import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastwsd.encoders import TransformerEncoder
from fastwsd.encoders.transformer.passages import TargetSpan, crop

texts = st.text("ab  \n.銀ก", min_size=1, max_size=300)


def numbered(count):
    text = " ".join(f"w{n}" for n in range(count))
    return text, [TargetSpan(n, *word.span()) for n, word in enumerate(re.finditer(r"\S+", text))]


@given(texts, st.integers(1, 9), st.data())
def test_a_context_holds_its_target_whatever_other_targets_there_are(text, window, data):
    spans = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    targets = [
        TargetSpan(n, *span) for n, span in enumerate(data.draw(st.lists(spans, max_size=5)))
    ]
    together = crop({text: targets}, window)
    for target in targets:
        [(context, [moved])] = crop({text: [target]}, window).items()
        assert moved in together[context]
        assert context[moved.start : moved.end] == text[target.start : target.end]


def test_a_short_text_is_read_whole():
    text, targets = numbered(60)
    assert crop({text: targets}, 20) == {text: targets}


def test_targets_of_a_long_text_share_contexts_of_15_to_24_words_a_side():
    text, targets = numbered(500)
    contexts = crop({text: targets}, 20)
    assert len(contexts) == 50
    for context, inside in contexts.items():
        for row, start, end in inside:
            assert min(row, 15) <= len(context[:start].split()) <= 24
            assert min(499 - row, 15) <= len(context[end:].split()) <= 24


@pytest.mark.parametrize(("unit", "most"), [("銀行", 80), ("ธนาคาร", 200), ("x", 1280)])
def test_text_without_spaces_is_cropped(unit, most):
    [(context, [target])] = crop({unit * 50_000: [TargetSpan(0, 30_000, 30_002)]}, 20).items()
    assert len(context) == most
    assert most / 3 < target.start < most * 2 / 3


@given(st.text("ab \u200b", min_size=1, max_size=400), st.integers(4, 40), st.data())
def test_passages_fit_the_model_and_keep_the_target(tiny, text, limit, data):
    splitter = TransformerEncoder(tiny, precision="float32").runtime().splitter
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    [[passage]] = splitter._replace(limit=limit).passages({text: [TargetSpan(7, start, end)]})
    [(row, first, last)] = passage.targets
    pieces = [splitter.tokenizer.id_to_token(n).removeprefix("##") for n in passage.ids]
    assert row == 7
    assert 0 <= first < last <= len(pieces) <= limit
    assert (pieces[0], pieces[-1]) == ("[CLS]", "[SEP]")
    letters = re.sub("[^ab]", "", text[start:end])
    if letters and "[UNK]" not in pieces:
        assert letters.startswith("".join(pieces[first:last]))
        assert last - first >= min(len(letters), (limit - 2) // 3)
