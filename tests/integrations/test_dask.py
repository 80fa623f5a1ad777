"""On a real scheduler with two worker processes. Nested functions reach the workers as code."""

import os
import pickle
import socket
import sys
import time
from functools import partial
from itertools import count, islice

import numpy as np
import psutil
import pytest

import fastwsd
from fastwsd import Disambiguator, Tagger
from fastwsd._utils.extras import require
from fastwsd.errors import InputError
from fastwsd.graph.threads import thread_count
from fastwsd.integrations.dask import TASKS_A_SLOT, Cluster, ClusterError, share_cores


@pytest.fixture
def small_partitions(monkeypatch):
    for module in (
        "streaming.tagging",
        "streaming.predicting",
        "integrations.spread_encoder",
    ):
        monkeypatch.setattr(f"fastwsd.{module}.PARTITION_CHARACTERS", 300)


@pytest.fixture
def kill_midway(processes, client, monkeypatch):
    """Before the second answer is taken, kill a worker that has work in hand or answers to give."""
    result, answers = Cluster._result, count(1)

    def killing(cluster, *arguments):
        if next(answers) == 2:
            # Just after it was submitted, the scheduler may not have heard of the task.
            deadline = time.monotonic() + 30
            while not any([*client.processing().values(), *client.has_what().values()]):
                assert time.monotonic() < deadline
                time.sleep(0.01)
            held, running = client.has_what(), client.processing()
            busiest = max(held, key=lambda worker: len(held[worker]) + len(running[worker]))
            assert held[busiest] or running[busiest]
            pid = client.run(os.getpid)[busiest]
            [victim] = [worker for worker in processes.workers if worker.pid == pid]
            victim.kill()
            victim.wait()
        return result(cluster, *arguments)

    monkeypatch.setattr(Cluster, "_result", killing)
    yield
    assert next(answers) > 5


def test_the_tests_cluster_listens_on_loopback_only(processes):
    for process in (processes.scheduler, *processes.workers):
        sockets = psutil.Process(process.pid).net_connections()
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}


def test_map_is_in_order_and_reads_only_a_little_ahead(cluster, client):
    numbers = count()
    squares = cluster.map(lambda n: time.sleep(0.1 * (n % 7 == 0)) or n * n, numbers)
    assert list(islice(squares, 60)) == [n * n for n in range(60)]
    assert next(numbers) <= 60 + TASKS_A_SLOT * 8
    squares.close()
    deadline = time.monotonic() + 30
    while any(client.has_what().values()):  # Nothing stays on the workers.
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_each_worker_loads_once_and_keeps_to_its_share_of_the_cores(cluster, processes, tmp_path):
    def load(path):
        with path.open("a") as file:
            print(os.getpid(), file=file)

    class Model:
        def __reduce__(self):
            return load, (tmp_path / "loads",)

    def work(model, _):
        from threadpoolctl import threadpool_info

        start = time.time()
        time.sleep(0.05)
        pools = {pool["num_threads"] for pool in threadpool_info()}
        return start, time.time(), {thread_count(None), thread_count(8), *pools}

    starts, ends, threads = zip(*cluster.map(partial(work, Model()), range(24)), strict=True)
    loads = map(int, (tmp_path / "loads").read_text().split())
    assert sorted(loads) == sorted(worker.pid for worker in processes.workers)
    assert set().union(*threads) == {1}
    at_once = [sum(s <= moment < e for s, e in zip(starts, ends, strict=True)) for moment in starts]
    assert max(at_once) <= max(2, thread_count(None))


def test_workers_share_the_cores_that_they_have_in_common():
    machines = {
        "first of two": ("a", range(8), 8),
        "second of two": ("a", range(8), 8),
        "pinned": ("a", range(8, 12), 4),
        "in a container": ("b", range(64), 3),
        "modest": ("c", range(64), 64),
    }
    threads = dict.fromkeys([*machines, "silent"], 8)
    assert list(share_cores(threads, machines).values()) == [4, 4, 4, 3, 8, 1]


@pytest.mark.usefixtures("small_partitions")
def test_python_calls_give_the_local_answers(cluster, example, small_model):
    instances = fastwsd.read(example)
    texts, tagger = [instance.text for instance in instances] + [""], Tagger.load("fast")
    assert list(cluster.tag(iter(texts), "fast")) == list(tagger.pipe(texts))
    encoder = cluster.encoder(small_model, cache=False)
    expected = fastwsd.encode(instances, small_model, cache=False)
    np.testing.assert_array_equal(encoder.encode(instances * 2), np.tile(expected, (2, 1)))
    assert encoder.encode([]).shape == (0, expected.shape[1])
    wsd = pickle.loads(pickle.dumps(Disambiguator(encoder).fit(instances)))
    parts = [instances[:20], instances[20:]]
    assert list(cluster.map(wsd.predict, parts)) == list(map(wsd.predict, parts))


@pytest.mark.usefixtures("small_partitions", "kill_midway")
@pytest.mark.parametrize("command", ["tag", "propagate"])
def test_a_killed_worker_changes_nothing(command, processes, cli, example, vectors, tmp_path):
    text = tmp_path / "texts.csv"
    text.write_text(example.read_text().replace("word,text,sense", "topic,text,note", 1))
    arguments = {"tag": ["-i", text, "--model", "fast"], "propagate": [example, "--model", vectors]}
    there, here = tmp_path / "there.csv", tmp_path / "here.csv"
    assert cli(command, *arguments[command], "-o", here).code == 0
    assert (
        cli(command, *arguments[command], "-o", there, "--scheduler", processes.address).code == 0
    )
    assert there.read_bytes() == here.read_bytes()
    assert len(here.read_text().splitlines()) > 40


@pytest.mark.usefixtures("small_partitions")
@pytest.mark.parametrize("model", ["vectors", "cues"])
def test_propagate_and_predict(model, processes, cli, example, vectors, tmp_path):
    address, saved = ["--scheduler", processes.address], tmp_path / "model.wsd"
    learn = ["propagate", example, "--model", vectors if model == "vectors" else model]
    assert cli(*learn, "--save", saved, *address) == cli(*learn)
    (other := tmp_path / "other.csv").write_text("word,text\nkey,Turn the key.\n")
    there = cli("predict", saved, example, other, *address)
    assert there == cli("predict", saved, example, other)
    assert "No sense was learnt for key" in there.err


def test_find(processes, cli, example, tmp_path):
    (text := tmp_path / "text.txt").write_text(example.read_text())
    there = cli("find", "bank", "-i", text, "--scheduler", processes.address)
    assert there == cli("find", "bank", "-i", text)
    assert there.out.count("\n") >= 10


@pytest.mark.usefixtures("kill_midway")
def test_an_experiment_outlives_a_worker(processes, cli, example, vectors, tmp_path):
    (config := tmp_path / "grid.toml").write_text(f"""
        corpus = "example"
        embedding = '{vectors}'
        method = ["lp", "grf", "auto", "svm", "mfs"]
        k = [2, 3, 5]
        ratio = [0.5, 1.0]
        trials = 2
        corpora.example = {{ train = '{example}', test = '{example}' }}
    """)
    there = cli("experiment", config, "-o", tmp_path / "there", "--scheduler", processes.address)
    assert (there.code, there.out) == (0, cli("experiment", config, "-o", tmp_path / "here").out)
    tables = [(tmp_path / name / "grid/results.csv").read_bytes() for name in ("there", "here")]
    assert tables[0] == tables[1]


def test_a_tasks_own_error_comes_back_as_itself(cluster):
    with pytest.raises(InputError, match="n_jobs=0"):
        list(cluster.map(thread_count, [1, 0]))


def test_a_worker_without_the_model_is_named(cluster, example, vectors):
    encoder = cluster.encoder(vectors)
    vectors.unlink()
    with pytest.raises(ClusterError, match=r"(?s)worker tcp://127.*same path.*vectors\.txt"):
        encoder.encode(fastwsd.read(example))


@pytest.mark.parametrize(
    ("version", "message"), [("0.0.1", "has fastwsd 0.0.1"), (None, "lacks a package")]
)
def test_a_worker_without_this_fastwsd_is_named(version, message, cluster, client):
    def pretend():
        from types import SimpleNamespace

        sys.modules["real"] = __import__("fastwsd")
        sys.modules["fastwsd"] = version and SimpleNamespace(__version__=version)

    client.run(pretend)
    try:
        with pytest.raises(ClusterError, match=f"worker tcp://127.* {message}.*Install fastwsd"):
            list(cluster.map(abs, [1]))
    finally:
        client.run(lambda: sys.modules.update(fastwsd=sys.modules.pop("real")))


@pytest.mark.usefixtures("impatient")
def test_no_worker_the_last_one_dying_and_the_scheduler_dying(own_processes, cli, example, vectors):
    outcome = cli("propagate", example, "--model", vectors, "--scheduler", own_processes.address)
    assert (outcome.code, outcome.out) == (1, "")
    assert outcome.err.endswith(f"dask worker {own_processes.address}\n")
    for victim, message in ("worker", "no workers"), ("scheduler", "scheduler is closed"):
        own_processes.top_up(1)
        with Cluster(own_processes.address) as cluster:
            answers = cluster.map(time.sleep, [0, 60])
            next(answers)
            process = own_processes.workers[0] if victim == "worker" else own_processes.scheduler
            process.kill()
            process.wait()
            with pytest.raises(ClusterError, match=message):
                next(answers)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("address", ["127.0.0.1:{}", "tpc://127.0.0.1:{}", "127.0.0.1:{}x", ""])
def test_a_wrong_address(address, cli, example):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # ours, and not listening
        address = address.format(silent.getsockname()[1])
        outcome = cli("propagate", example, "--model", "cues", "--scheduler", address)
    assert (outcome.code, outcome.out) == (1, "")
    assert outcome.err.count("\n") == 1
    assert "the address that `dask scheduler` prints" in outcome.err


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("server", ["dashboard", "worker"])
def test_the_address_of_another_server(server, client):
    about = client.scheduler_info()
    address = (
        min(about["workers"]) if server == "worker" else f"127.0.0.1:{about['services'][server]}"
    )
    with pytest.raises(ClusterError, match="No Dask scheduler answers"):
        Cluster(address)


def test_a_missing_extra(cli, example, monkeypatch):
    require.cache_clear()
    monkeypatch.setitem(sys.modules, "distributed", None)
    outcome = cli("propagate", example, "--model", "cues", "--scheduler", "unused")
    assert outcome.code == 1
    assert "pip install 'fastwsd[dask]'" in outcome.err


@pytest.mark.usefixtures("small_partitions")
def test_a_glossary_gives_the_local_answers(cluster, example):
    uses, glossary = fastwsd.read(example.with_name("uses.csv")), example.with_name("glossary.csv")
    local = Disambiguator("fast", senses=glossary).fit(uses)
    spread = Disambiguator(cluster.encoder("fast", cache=False), senses=glossary).fit(uses)
    assert spread.transduction_ == local.transduction_
    assert list(cluster.map(spread.predict, [uses])) == [local.transduction_]
    tagger, texts = Tagger.load("fast", senses=glossary), [use.text for use in uses[:4]]
    assert list(cluster.map(tagger, texts)) == list(map(tagger, texts))
