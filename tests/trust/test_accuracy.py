"""Holds the default method, with the default encoder, to its score on real text."""

import random
from dataclasses import replace
from statistics import mean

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
    assert (result.total, 100 * result.f1) == (754, pytest.approx(87.4, abs=0.5))


@pytest.mark.parametrize("how", ["random", "chosen"])
def test_the_estimate_is_near_the_truth(data, how):
    path = data / "senseval3/EnglishLS.train/EnglishLS.train"
    gold = [one for one in fastwsd.read(path) if one.word in WORDS]
    bare, wsd = [replace(one, senses=()) for one in gold], fastwsd.Disambiguator()
    chosen = (
        wsd.suggest(bare, 0.1)
        if how == "chosen"
        else random.Random(0).sample(bare, len(bare) // 10)
    )
    ids = {one.id for one in chosen}
    results = wsd.fit([one if one.id in ids else replace(one, senses=()) for one in gold]).results_
    hits = {word: [] for word in WORDS}
    for one, guess in zip(gold, results.guesses, strict=True):
        if one.id not in ids:
            hits[one.word].append(guess in one.senses)
    pairs = [(results.words[word], mean(own)) for word, own in hits.items()]
    assert abs(mean(word.accuracy - truth for word, truth in pairs)) < 0.06
    assert sum(word.low <= truth <= word.high for word, truth in pairs) >= 4
