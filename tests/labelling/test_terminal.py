import io
import os
import re
import select
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from rich.console import Console

import fastwsd
from fastwsd.labelling.screen import draw
from fastwsd.labelling.session import Session

termios = pytest.importorskip("termios")
CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-?]*[@-~]")


class Terminal:
    """`fastwsd label` on a pseudo-terminal."""

    def __init__(self, path):
        self.ours, self.theirs = os.openpty()
        command = [sys.executable, "-m", "fastwsd", "label", path, "--model", "cues"]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        settings = {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "PYTHONUTF8": "1"}
        self.process = subprocess.Popen(command, **streams, env=os.environ | settings)

    def press(self, keys, until):
        os.write(self.ours, keys.encode())
        shown = b""
        while until not in (text := CONTROL_SEQUENCE.sub("", shown.decode(errors="ignore"))):
            assert select.select([self.ours], [], [], 60)[0], f"No {until!r} in:\n{text}"
            shown += os.read(self.ours, 65536)
        return text

    def echoes(self):
        return bool(termios.tcgetattr(self.theirs)[3] & termios.ECHO)


@pytest.fixture
def path(tmp_path, make_rows):
    rows = make_rows(money=8, river=8) + make_rows("shore", river=2)
    fastwsd.write(fastwsd.read(rows), tmp_path / "uses.csv")
    return tmp_path / "uses.csv"


@pytest.fixture
def terminal(path):
    terminal = Terminal(path)
    yield terminal
    with suppress(ProcessLookupError):
        terminal.process.kill()
    terminal.process.wait()
    os.close(terminal.ours)
    os.close(terminal.theirs)


def answers(path):
    return sorted(i.row["sense"] for i in fastwsd.read(path) if i.row["sense"])


def test_the_keys(terminal, path):
    assert "[[bank]]" in terminal.press("", until="q quit")
    assert not terminal.echoes()
    assert "1 quai é" in terminal.press("nquai éx\x7f\r", until="Saved: quai é")
    terminal.press("nslip", until="Sense: slip")
    terminal.press("\x1b", until="q quit")
    terminal.press("nriver\r", until="Saved: river")
    terminal.press("\x1b[1~7s", until="Skipped")  # Neither Home nor a spare key is an answer.
    assert answers(path) == ["quai é", "river"]
    terminal.press("2?", until="Saved: ?")
    assert answers(path) == ["?", "quai é", "river", "river"]
    terminal.press("uu1", until="Saved: quai é")
    assert answers(path) == ["quai é", "quai é", "river"]
    terminal.press("w", until="[[shore]]")
    terminal.press("q", until=f"{path}: 3.")
    assert terminal.process.wait(60) == 0
    assert terminal.echoes()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_answer_survives_an_interruption(terminal, path, signal_number):
    terminal.press("", until="q quit")
    terminal.press("nmoney\r", until="Saved: money")
    terminal.process.send_signal(signal_number)
    if signal_number == signal.SIGINT:
        assert "Traceback" not in terminal.press("", until=f"{path}: 1.")
        assert terminal.echoes()
    terminal.process.wait(60)
    assert answers(path) == ["money"]


def test_without_a_terminal_the_message_points_to_a_spreadsheet(cli, path):
    code, _, err = cli("label", path, "--model", "cues")
    assert code == 1
    assert "fastwsd suggest" in err


def screen_of(tmp_path, rows, wsd):
    fastwsd.write(fastwsd.read(rows), tmp_path / "screen.csv")
    console = Console(file=io.StringIO(), width=80, height=24, color_system=None)
    console.print(draw(Session(tmp_path / "screen.csv", wsd), "", None, console))
    return console.file.getvalue()


def test_text_is_neither_markup_nor_a_control_code(tmp_path, wsd):
    rows = [
        {"word": "bank", "text": "[red]x[/] \x1b[2J :smile: [[bank]]", "sense": ""},
        {"word": "bank", "text": "A bank.", "sense": "[/bold]\x1b[2J"},
    ]
    screen = screen_of(tmp_path, rows, wsd)
    assert "[red]x[/] [2J :smile: [[bank]]" in screen
    assert "1 [/bold] [2J" in screen
    assert "\x1b" not in screen


@pytest.mark.parametrize("n_senses", [0, 8, 13, 40])
def test_a_long_passage_and_many_senses_fit_the_screen(tmp_path, wsd, n_senses):
    rows = [{"word": "bank", "text": f"Bank {n}", "sense": f"use{n:02}"} for n in range(n_senses)]
    rows += [{"word": "bank", "text": "漢字漢字 " * 900 + "bank" + " after" * 900, "sense": ""}]
    screen = screen_of(tmp_path, rows, wsd)
    assert len(screen.splitlines()) <= 24
    assert all(part in screen for part in ["[[bank]]", "q quit", *(r["sense"] for r in rows)])
