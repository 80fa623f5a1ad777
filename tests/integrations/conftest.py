import json
import os
import re
import subprocess
import sys
import time

import dask
import numpy as np
import pytest
from distributed import Client

from fastwsd.integrations.dask import Cluster

# Even without a dashboard, Dask serves HTTP, and by default on every interface.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Processes:
    """A real `dask scheduler`, and `dask worker`s on demand."""

    def __init__(self, folder):
        self.folder, self.workers, file = folder, [], folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None, (folder / "log").read_text()
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            settings = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)}
            return subprocess.Popen(command, stdout=log, stderr=log, env=settings)

    def top_up(self, count):
        """Each worker claims four threads, and has no nanny to restart it."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            options = ["--no-nanny", "--nthreads", "4", "--memory-limit", "0"]
            self.workers.append(self.start("worker", self.address, *options))
        with Client(self.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def shared_processes(tmp_path_factory):
    yield (processes := Processes(tmp_path_factory.mktemp("dask")))
    processes.stop()


@pytest.fixture
def processes(shared_processes):
    shared_processes.top_up(2)
    return shared_processes


@pytest.fixture
def own_processes(tmp_path):
    """A scheduler without workers, for a test to break."""
    yield (processes := Processes(tmp_path))
    processes.stop()


@pytest.fixture
def client(processes):
    with Client(processes.address, timeout=60, set_as_default=False) as client:
        yield client


@pytest.fixture
def cluster(client):
    return Cluster(client)


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        yield


@pytest.fixture
def vectors(tmp_path, example):
    """A file of word vectors for the words of the example table."""
    words = sorted(set(re.findall(r"[a-z]+", example.read_text().lower())))
    table = np.random.default_rng(0).normal(size=(len(words), 8)).round(3).astype(str)
    path = tmp_path / "vectors.txt"
    path.write_text("".join(f"{w} {' '.join(row)}\n" for w, row in zip(words, table, strict=True)))
    return path
