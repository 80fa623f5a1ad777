import json
import os
import signal
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

WORK = {
    "find": "fastwsd.streaming.finding",
    "predict": "fastwsd.streaming.predicting",
    "tag": "fastwsd.streaming.tagging",
}
FIND = ("find", "bank", "-i", "texts.jsonl", "-o", "out.csv")
KILL = """
import os, pathlib, {module}
def killing(*arguments, real={name}, calls=[], **options):
    calls.append(1)
    if len(calls) == {call}:
        os.kill(os.getpid(), 9)
    return real(*arguments, **options)
{name} = killing
"""


@pytest.fixture
def kill(command):
    """Run a command in a process that is killed at the given call of a function."""

    def run(arguments, name, call):
        module = name.rpartition(".")[0].removesuffix(".Path")
        setup = KILL.format(module=module, name=name, call=call)
        assert subprocess.run(command(*arguments, setup=setup)).returncode == -signal.SIGKILL

    return run


@pytest.fixture
def work(cli, monkeypatch):
    """Run a command here. Give its output, and the number of partitions that it worked on."""

    def run(arguments):
        calls, module = [], import_module(WORK[arguments[0]])
        with monkeypatch.context() as patch:
            real = module._work
            patch.setattr(module, "_work", lambda *given: calls.append(1) or real(*given))
            assert cli(*arguments).code == 0
        output = Path(arguments[-1])
        content = output.read_bytes()
        output.unlink()
        assert not hidden_files()
        return content, len(calls)

    return run


def hidden_files():
    return list(Path().glob(".*"))


@pytest.mark.parametrize("name", WORK)
def test_a_killed_run_resumes(name, texts, model, kill, work):
    arguments = {
        "find": FIND,
        "predict": ("predict", model, texts, "-o", "out.tsv"),
        "tag": ("tag", "--model", "fast", "-i", texts, "-o", "out.jsonl"),
    }[name]
    whole, partitions = work(arguments)
    kill(arguments, f"{WORK[name]}._work", 5)
    assert not Path(arguments[-1]).exists()
    assert work(arguments) == (whole, partitions - 4)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("fastwsd.streaming.running.unpack", 6),  # while writing the output
        ("pathlib.Path.replace", 1),  # before it appears
        ("pathlib.Path.unlink", 2),  # before the journal goes
    ],
)
def test_a_kill_after_the_work_loses_none_of_it(name, call, texts, kill, work):
    whole, _ = work(FIND)
    kill(FIND, name, call)
    assert not Path("out.csv").exists() or Path("out.csv").read_bytes() == whole
    assert work(FIND) == (whole, 0)


def test_only_unchanged_work_is_used_again(texts, kill, work):
    kill(FIND, "fastwsd.streaming.finding._work", 6)
    [journal] = Path().glob(".*.progress")
    stored, status = journal.read_bytes(), texts.stat()
    texts.write_text(texts.read_text().replace("The", "One", 1))
    os.utime(texts, ns=(status.st_atime_ns, status.st_mtime_ns))
    for arguments, reused in [(FIND, 4), (("find", "loan", *FIND[1:]), 0)]:
        journal.write_bytes(stored)
        resumed, partitions = work(arguments)
        assert work(arguments) == (resumed, partitions + reused)


def test_another_option_or_model_starts_afresh(texts, model, kill, work):
    arguments = ("predict", model, texts, "-o", "out.csv")
    kill(arguments, "fastwsd.streaming.predicting._work", 5)
    strict = (*arguments[:3], "--min-score", 0.99, *arguments[3:])
    assert work(strict) == work(strict)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b'"version": 3', b'"version": 4'),
        lambda data: data.replace(b'],"e', b'],"f'),
        lambda data: b"noise" * 999,
    ],
    ids=["newer", "changed", "noise"],
)
def test_a_damaged_or_newer_journal_is_not_trusted(damage, texts, kill, work):
    whole = work(FIND)
    kill(FIND, "fastwsd.streaming.finding._work", 6)
    [journal] = Path().glob(".*.progress")
    journal.write_bytes(damage(journal.read_bytes()))
    assert work(FIND) == whole


def test_a_journal_that_is_cut_short_keeps_its_whole_entries(texts, kill, work):
    whole, partitions = work(FIND)
    kill(FIND, "fastwsd.streaming.finding._work", 6)
    [journal] = Path().glob(".*.progress")
    journal.write_bytes(journal.read_bytes()[:-9])
    assert work(FIND) == (whole, partitions - 4)


@pytest.fixture
def halfway(command, texts):
    """A run that waits for the rest of its standard input, with some partitions done."""
    arguments = command("find", "bank", "-o", "out.csv")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(texts.read_bytes())
        process.stdin.flush()
        while not any(file.read_bytes().count(b"\n") > 2 for file in Path().glob(".*.progress")):
            assert process.poll() is None
            time.sleep(0.01)
        yield process
        process.kill()


def test_ctrl_c_keeps_the_work_on_standard_input(halfway, command, texts):
    halfway.send_signal(signal.SIGINT)
    assert halfway.wait(60) == 130
    assert halfway.stderr.read().strip().endswith(b"Run the same command again to go on.")
    for output in ("out.csv", "whole.csv"):
        arguments = command("find", "bank", "-o", output)
        run = subprocess.run(arguments, input=texts.read_bytes(), capture_output=True, check=True)
        assert (b"Resuming" in run.stderr) == (output == "out.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert not hidden_files()


def test_a_second_run_to_the_same_output_is_refused(halfway, cli):
    outcome = cli("find", "loan", *FIND[2:])
    assert (outcome.code, "Another run is writing out.csv" in outcome.err) == (1, True)
    halfway.stdin.close()
    assert halfway.wait() == 0
    assert Path("out.csv").read_text().count("[[bank]]") == 300


def test_a_file_that_is_saved_during_the_run_is_left_alone(halfway):
    Path("out.csv").write_text(labels := "word,text,sense\nbank,A bank.,money\n")
    halfway.stdin.close()
    assert halfway.wait() == 1
    assert (Path("out.csv").read_text(), len(hidden_files())) == (labels, 1)


def test_standard_input_is_not_replaced(command, texts):
    before = texts.read_bytes()
    with texts.open() as file:
        assert subprocess.run(command("find", "bank", "-o", texts), stdin=file).returncode == 1
    assert texts.read_bytes() == before


@pytest.mark.parametrize("arguments", [("find", "bank"), ("predict",)])
def test_a_pipe_gets_rows_before_the_input_ends_and_may_close(arguments, command, texts, model):
    arguments = command(*arguments, *[model] * (arguments == ("predict",)))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(arguments, **pipes) as process:
        process.stdin.write(texts.read_bytes())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["document"] == "d0"
        process.stdout.close()
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
