import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastwsd.encoders.vector_files import WordVectors, subword_buckets
from fastwsd.errors import ModelError

FORMATS = {
    "binary": {"binary": True},
    "text": {"binary": False},
    "glove": {"binary": False, "write_header": False},
}
TEXT = b"2 3\nbank 1 2 3\nmud 4 5e-1 -6\n"


@pytest.fixture(scope="module")
def fasttext(tmp_path_factory):
    module = pytest.importorskip("gensim.models.fasttext")
    text = [["the", "naïve", "clerk", "sat", "on", "a", "bank"]] * 5
    model = module.FastText(text, vector_size=6, min_count=1, bucket=50, workers=1)
    path = tmp_path_factory.mktemp("fasttext") / "model.bin"
    module.save_facebook_model(model, str(path))
    return model, path


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("name", FORMATS)
def test_reads_what_gensim_writes(keyed, tmp_path, name, suffix):
    path = tmp_path / f"vectors{suffix}"
    keyed.save_word2vec_format(str(path), **FORMATS[name])
    np.testing.assert_array_equal(WordVectors(path).look_up(keyed.index_to_key), keyed.vectors)


def test_case_falls_back_to_lower_and_unknown_words_are_zero(keyed, vector_file):
    found = WordVectors(vector_file).look_up(["Paris", "BANK", "paris", "", "\ud800"])
    np.testing.assert_array_equal(found[:2], keyed["Paris", "bank"])
    assert not found[2:].any()


def test_binary_rows_may_end_in_a_line_break(tmp_path):
    rows = np.array([[1, 2], [3, 4]], "<f4")
    (path := tmp_path / "v.bin").write_bytes(b"2 2\na %b\nb %b\n" % tuple(map(bytes, rows)))
    np.testing.assert_array_equal(WordVectors(path).look_up(["a", "b"]), rows)


@given(st.text(st.characters(exclude_categories=["Cs"]), min_size=1), st.integers(1, 4))
def test_subwords_fall_into_fasttexts_buckets(word, shortest):
    theirs = pytest.importorskip("gensim.models.fasttext").ft_ngram_hashes(word, shortest, 5, 9973)
    assert sorted(subword_buckets(word, shortest, 5, 9973)) == sorted(theirs)


def test_fasttext_gives_unknown_words_their_subwords(fasttext):
    model, path = fasttext
    words = ["bank", "naïve", "a", "banks", "überbank"]
    found = WordVectors(path).look_up([*words, ""])
    np.testing.assert_allclose(found[:-1], model.wv[words], atol=1e-6)
    assert found[3].any()
    assert not found[-1].any()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace(b"\n", b" \r\n"),
        TEXT.replace(b" ", b"\t"),
        TEXT.replace(b"\n", b"\n\n"),
        b"\xef\xbb\xbf" + TEXT,
        TEXT.rstrip(),
        TEXT[4:] + b"mud flat 7 8 9\nbank 0 0 0\n",
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    (path := tmp_path / "v.txt").write_bytes(content)
    assert WordVectors(path).look_up(["bank", "mud"]).tolist() == [[1, 2, 3], [4, 0.5, -6]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"word,text\nbank,a bank\n", "does not start like"),
        (TEXT.replace(b"2 3\n", b"3 3\n", 1), "2 of 3 words"),
        (TEXT[:-4], "line 3 is not a word and 3 numbers"),
        (TEXT.replace(b"1 2 3", b"1 2 3 4"), "line 2"),
        (TEXT.replace(b"5e-1", b"nan"), "'mud' holds NaN"),
        (b"2 2\na " + bytes(8) + b"b " + bytes(5), "1 of 2 words"),
    ],
)
def test_damage_is_named(tmp_path, content, cause):
    (path := tmp_path / "v.vec").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        WordVectors(path).look_up(["bank", "mud"])


def test_cut_archives_and_fasttext_models_are_refused(fasttext, tmp_path):
    data = fasttext[1].read_bytes()
    cuts = {"a.bin": data[:20], "b.bin": data[:110], "c.bin": data[:900]}
    for name, content in (cuts | {"d.gz": gzip.compress(TEXT)[:-9]}).items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ModelError, match="cut short"):
            WordVectors(tmp_path / name)


def test_a_changed_file_is_refused(tmp_path):
    (path := tmp_path / "v.txt").write_bytes(TEXT)
    revision = WordVectors(path).revision
    path.write_bytes(TEXT.replace(b"-6", b"-7"))
    with pytest.raises(ModelError, match="has changed"):
        WordVectors(path, revision)
