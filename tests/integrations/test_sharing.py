"""Disambiguators and taggers in other processes and threads."""

import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastwsd
from fastwsd import Disambiguator, Tagger


@pytest.mark.parametrize(
    ("model", "method"), [("transformer", "auto"), ("vectors", "lgc"), ("cues", "network")]
)
def test_a_disambiguator_answers_alike_in_threads_and_processes(
    model, method, cluster, example, small_model, vectors
):
    options = {"transformer": small_model, "vectors": vectors, "cues": "cues"}
    instances = fastwsd.read(example)
    wsd = Disambiguator(options[model], method, cache=False).fit(instances)
    fresh, parts = pickle.loads(pickle.dumps(wsd)), [instances[n::4] for n in range(4)]
    expected = [wsd.apply(part).predictions for part in parts]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        assert [results.predictions for results in pool.map(fresh.apply, parts)] == expected
        assert threadpool_info() == before
    assert [results.predictions for results in cluster.map(wsd.apply, parts)] == expected


@pytest.mark.parametrize("num_proc", [None, 2])
def test_the_datasets_example(num_proc, example):
    script = runpy.run_path(str(example.with_name("tag_dataset.py")))
    texts, tagger = ["Oh!"] * 4 + script["TEXTS"], Tagger.load("fast", n_jobs=1)
    expected = [[(w.start, w.end, w.synset) for w in words] for words in tagger.pipe(texts)]
    dataset = script["tag_dataset"](script["Dataset"].from_dict({"text": texts}), tagger, num_proc)
    assert [[tuple(word.values()) for word in row["words"]] for row in dataset] == expected
    assert (15, 19, "bank.n.01") in expected[4]
