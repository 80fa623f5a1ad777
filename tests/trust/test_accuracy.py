"""Holds the default method, with the default encoder, to its score on real text."""

import pytest

import fastwsd

WORDS = {"activate.v", "add.v", "appear.v", "argument.n", "arm.n", "ask.v"}


def test_f1_on_six_words_of_senseval3(data):
    training, test = (
        [one for one in fastwsd.read(data / f"senseval3/{name}/{name}") if one.word in WORDS]
        for name in ("EnglishLS.train", "EnglishLS.test")
    )
    gold = fastwsd.read(test, data / "senseval3/EnglishLS.test/EnglishLS.test.key")
    answers = fastwsd.Disambiguator().fit(training, test).transduction_[len(training) :]
    result = fastwsd.score(gold, answers)
    assert (result.total, 100 * result.f1) == (754, pytest.approx(85.3, abs=0.5))
