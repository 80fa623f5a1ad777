import re

import numpy as np
import pytest

from fastwsd import Instance
from fastwsd.encoders import TransformerEncoder
from fastwsd.errors import InputError, ModelError

TEXT = "She sat on the bank of the river and watched the boats."
ROWS = [Instance("word", TEXT, *word.span()) for word in re.finditer(r"\w+", TEXT)]


def encode(model, rows, **options):
    return TransformerEncoder(model, cache=False, progress=False, device="cpu", **options).encode(
        rows
    )


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_a_vector_does_not_depend_on_the_other_rows(tiny, instances, precision):
    rows, options = ROWS + instances + ROWS[:2], {"keep": (20, 8), "topic": 0.3}
    together = encode(tiny, rows, precision=precision, **options)
    alone = [encode(tiny, [row], precision=precision, **options)[0] for row in rows]
    np.testing.assert_allclose(together, alone, atol=1e-6)


def test_keeping_every_piece_changes_nothing(tiny):
    whole = encode(tiny, ROWS)
    np.testing.assert_allclose(encode(tiny, ROWS, keep=(500, 500)), whole, atol=1e-6)
    assert not np.allclose(encode(tiny, ROWS, keep=(5,)), whole, atol=1e-6)


def test_a_target_stays_even_if_it_has_more_pieces_than_are_kept(tiny, instances):
    assert np.isfinite(encode(tiny, instances, keep=(1, 1, 1, 1))).all()


def test_the_topic_is_joined_to_the_targets_vector(tiny, marked):
    vectors = encode(tiny, ROWS, topic=0.5)
    np.testing.assert_allclose(vectors[:, :48], encode(tiny, ROWS), atol=1e-6)
    assert vectors.shape[1] == 96
    assert not encode(tiny, [marked("[[bank]]")], topic=0.5)[0, 48:].any()


def test_settings_name_only_the_options_in_use(tiny):
    assert not TransformerEncoder(tiny).settings.keys() & {"adapter", "keep", "topic"}
    settings = TransformerEncoder(tiny, keep=(9, 4), topic=1).settings
    assert TransformerEncoder(**settings).settings == settings


@pytest.mark.parametrize("options", [{"keep": 3}, {"keep": [0]}, {"topic": -1}, {"adapter": "x"}])
def test_bad_options_are_refused(tiny, options):
    with pytest.raises(InputError):
        TransformerEncoder(tiny, **options)


def test_other_architectures_refuse_to_drop(make_model):
    with pytest.raises(ModelError, match="keep"):
        encode(make_model("electra"), ROWS, keep=(5,), precision="float32")
