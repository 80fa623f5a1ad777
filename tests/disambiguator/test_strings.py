import itertools
from dataclasses import replace

import pytest

import fastwsd
from fastwsd.errors import InputError


def test_a_call_gives_each_use_in_order_with_predicts_answers(wsd, corpus, tmp_path):
    text = "fish by the Basses, a bank, and a ba-\nss."
    uses = wsd.fit(corpus)(text)
    assert [(use.word, use.text) for use in uses] == [
        *(("bass", "Basses"), ("bank", "bank"), ("bass", "ba-\nss"))
    ]
    assert all(text[use.start : use.end] == use.text for use in uses)
    (tmp_path / "a.txt").write_text(text)
    found = sorted(fastwsd.find(wsd.senses, tmp_path), key=lambda one: one.row["file_start"])
    assert [use[-2:] for use in uses] == [(p.sense, p.score) for p in wsd.apply(found).predictions]
    assert uses[0].sense == "fish"


def test_pipe_answers_each_text_without_reading_them_all(wsd, corpus):
    texts = ["river bank", "", "money banks and bass"]
    answers = list(itertools.islice(wsd.fit(corpus).pipe(itertools.cycle(texts)), 1200))
    assert answers == [wsd(text) for text in texts] * 400
    assert [use.sense for uses in answers[:3] for use in uses][:2] == ["river", "money"]


def test_what_is_no_text_or_no_model(wsd, corpus):
    with pytest.raises(InputError, match="fit first"):
        wsd("A bank.")
    for call in lambda: wsd.fit(corpus)(["A bank."]), lambda: wsd.pipe("A bank."):
        with pytest.raises(InputError, match="text"):
            call()


def test_a_saved_model_knows_its_language_and_its_rows_forms(tmp_path):
    texts = [
        "Die [[Bank]] ist heute leider geschlossen.",
        "Wir sitzen auf dem [[Bankerl]] im Park.",
    ]
    rows = [{"word": "Bank", "text": text, "sense": str(n)} for n, text in enumerate(texts)]
    fastwsd.Disambiguator("topics").fit(rows).save(tmp_path / "a.wsd")
    uses = fastwsd.Disambiguator.load(tmp_path / "a.wsd")("Banken, Bankerl, Banking")
    assert [use.text for use in uses] == ["Banken", "Bankerl"]


def test_a_fitted_form_in_capitals_may_still_be_another_word_and_a_sign_is_a_word(wsd):
    rows = [("aid", "Its [[aids]]."), ("&", "Salt [[&]] oil.")]
    wsd.fit([{"word": word, "text": text, "sense": "a"} for word, text in rows])
    assert [use.text for use in wsd("Some aids & some AIDS.")] == ["aids", "&"]


def test_the_fitted_rows_are_transformed_once(wsd, corpus, monkeypatch):
    wsd.fit(corpus)("river bank")
    sizes, space = [], type(wsd._learnt.method._space)
    transform = space._transform
    monkeypatch.setattr(
        space, "_transform", lambda s, new: sizes.append(len(new.groups)) or transform(s, new)
    )
    wsd("money bank")
    assert sizes == [1]


def test_a_sampled_word_keeps_its_fitted_answers(rows, tmp_path):
    corpus = rows("bank", "river", 60, 3) + rows("bank", "money", 60, 3)
    new = rows("bank", "river", 5, first=100)
    wsd = fastwsd.Disambiguator("topics", fastwsd.SmoothedRidge(most_searched=20)).fit(corpus)
    wsd.save(tmp_path / "a.wsd")
    again = wsd.apply([replace(one, senses=()) for one in corpus]).predictions
    assert again[3:60] == wsd.results_.predictions[3:60]
    assert (
        fastwsd.Disambiguator.load(tmp_path / "a.wsd").apply(new).predictions
        == wsd.apply(new).predictions
    )
    assert wsd.predict(new) == ["river"] * 5
