import json
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastwsd
from fastwsd.encoders import make_encoder, tags
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.contexts import content_word, tokenize, windows
from fastwsd.encoders.cues import CueEncoder
from fastwsd.encoders.tags import WithTags
from fastwsd.errors import ModelError

texts = st.lists(
    st.sampled_from(["the", "mud", "it's", "don't", ",", "x" * 25, "é-b"]), max_size=40
)


def unit(vector):
    return vector / np.linalg.norm(vector)


@given(texts, texts, st.integers(1, 10))
def test_windows_are_the_nearest_words_of_the_whole_text(marked, before, after, size):
    before, after = " ".join(before), " ".join(after)
    words, left, right = windows([marked(f"{before} [[bank]] {after}")], size, content_word)
    for found, tokens in (left, tokenize(before)[::-1]), (right, tokenize(after)):
        expected = list(filter(content_word, tokens)) + [""] * size
        assert [words[place] for place in found[0]] == expected[:size]


def test_clitics_are_tokens():
    assert tokenize("Don’t, it's 9-ish") == ["Do", "n't", ",", "it", "'s", "9", "-", "ish"]


def test_words_keep_their_accents_and_vowel_signs():
    words = ["किनारे", "cafe\u0301", "مَصرف"]
    assert list(filter(content_word, tokenize(" ".join(words) + "।"))) == words


def test_vectors_in_another_language_are_reported(vector_file, marked, caplog):
    fastwsd.encode([marked("mud and the [[bank]]")], vector_file)
    assert not caplog.text
    fastwsd.encode([marked("am Ufer der [[Bank]]")], vector_file)
    assert "lacks most of these words" in caplog.text


def test_context_decays_tenfold_and_unknown_words_keep_their_place(keyed, vector_file, marked):
    text = f"loan mud {'zzz ' * 8}water the [[bank]] . cash"
    blocks = fastwsd.encode([marked(text)], vector_file).reshape(4, 8)
    expected = [keyed["water"] + keyed["cash"] + 0.1 * keyed["mud"], *keyed["bank", "the", "."]]
    np.testing.assert_allclose(
        blocks, [[1], [0.5], [0.5], [0.5]] * np.array([*map(unit, expected)]), atol=1e-6
    )


def test_the_papers_features_use_lemmas(keyed, vector_file, marked):
    pytest.importorskip("simplemma")
    blocks = fastwsd.encode([marked("Boats sat at the [[banks]]")], vector_file, paper=True)
    context = unit(keyed["sit"] + 0.774264 * keyed["boat"])
    np.testing.assert_allclose(blocks[0], [*context, *unit(keyed["bank"]) / 2], atol=1e-6)


def test_the_papers_cue_example(marked):
    cues = {"crown": ["jewels", "king", "teeth", "drill", "dentist"]}
    text = "The dentist did a really good job putting the [[crown]] on my teeth"
    rows = [marked(text, word) for word in ("crown", "Crown", "tooth")]
    assert CueEncoder(cues=cues).encode(rows).tolist() == [[0, 0, 1, 0, 1]] * 2 + [[0] * 5]


def test_cues_are_the_words_in_most_labelled_contexts(marked):
    labelled = ["Mud , a b [[bank]]", "mud fish fish fish c d [[bank]]"]
    rows = [marked(text, senses=("s",)) for text in labelled] + [marked("loan [[bank]]")] * 9
    assert CueEncoder(n_cues=1).fitted_to(rows).cues == {"bank": ["mud"]}
    assert {"-1 b", "-2 c"} < set(CueEncoder().fitted_to(rows).cues["bank"])


def test_cues_from_vectors_are_the_nearest_context_words(keyed, vector_file, marked):
    context = ["loan", "fish", "cash", "reeds", "debt"]
    rows = [marked(f"{' '.join(context)} zzz [[mud]]", "mud.n")]
    nearest = sorted(context, key=lambda word: keyed.distance("mud", word))
    assert CueEncoder(vectors=vector_file).fitted_to(rows).cues == {"mud.n": nearest}


def tagged(marked, text, names):
    plain = text.replace("[[", "").replace("]]", "")
    starts = np.cumsum([0] + [len(word) + 1 for word in plain.split()]).tolist()
    return marked(text, tags=tuple(zip(starts, names.split(), strict=False)))


@pytest.mark.parametrize(
    ("text", "names", "window"),
    [
        ("a b c d [[e]] f g h i", "A B C D E F G H I", "B C D E F G H"),
        ("a . b [[c]] . d", "A . B C . D", "  B C .  "),
        ("a [[b c]] d", "A B C D", "  A B D  "),
        ("a , [[b]]", "A . B", " A PUNCT B   "),
    ],
)
def test_corpus_tags_stop_at_the_sentences_ends(marked, text, names, window):
    assert WithTags(Encoder()).tag_windows([tagged(marked, text, names)]) == [window.split(" ")]


def test_tags_weigh_by_agreement_and_do_not_rule_chebyshev(marked, vector_file):
    names = ["DT NN VBD", "DT NN VBZ", "DT NN IN"]
    X = fastwsd.encode(
        [tagged(marked, "the [[bank]] mud", n) for n in names], vector_file, pos=True
    )
    euclidean, chebyshev = (
        fastwsd.pairwise_distances(X, metric=m)[0] for m in ("euclidean", "chebyshev")
    )
    assert euclidean[2] == pytest.approx(2**0.5 * euclidean[1], rel=1e-4)
    assert 0 < chebyshev[2] < euclidean[2] / 5


@pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="needs spaCy's en_core_web_sm")
def test_spacy_tags_the_rest_once(marked, monkeypatch):
    rows = [marked("It rained. The old [[bank]] was robbed."), tagged(marked, "[[a]]", "X")]
    expected = [["", "DT", "JJ", "NN", "VBD", "VBN", "."], ["", "", "", "X", "", "", ""]]
    assert WithTags(Encoder()).tag_windows(rows) == expected
    monkeypatch.delattr(WithTags, "_run_spacy")
    assert WithTags(Encoder()).tag_windows(rows) == expected


def test_missing_pieces_are_named(marked, vector_file, monkeypatch):
    monkeypatch.setattr(tags, "SPACY_MODEL", "absent_model")
    with pytest.raises(ModelError, match="spacy download absent_model"):
        fastwsd.encode([marked("a [[bank]]")], vector_file, pos=True)
    with pytest.raises(ModelError, match="no file absent"):
        make_encoder("absent.vec")


@pytest.mark.parametrize("pos", [False, True])
@pytest.mark.parametrize("model", ["cues", "vectors"])
def test_settings_rebuild_an_encoder(marked, vector_file, model, pos):
    rows = [tagged(marked, text, "NN NN") for text in ("mud [[bank]]", "[[bank]] loan")]
    encoder = make_encoder(vector_file if model == "vectors" else model, pos=pos, device="cpu")
    expected = encoder.encode(rows)
    rebuilt = make_encoder(**json.loads(json.dumps(encoder.settings)))
    np.testing.assert_allclose(rebuilt.encode(rows[1:]), expected[1:], atol=1e-7)
    assert rebuilt.encode([]).shape == (0, expected.shape[1])
