import sys

from fastwsd._utils import progress as module
from fastwsd._utils.progress import progress


def test_a_log_gets_lines_only_from_slow_work(capsys, monkeypatch):
    with progress("Quick", 5) as advance:
        advance(5)
    monkeypatch.setattr(module, "SECONDS_BETWEEN_LINES", 0)
    with progress("Slow", 3000) as advance, progress("Hidden", 1, show=False) as hidden:
        advance(1000)
        advance(500)
        hidden(1)
    assert capsys.readouterr() == ("", "Slow: 1,000 of 3,000\nSlow: 1,500 of 3,000\n")


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress("Encoding [x]", 4) as advance:
        advance(2)
    out, err = capsys.readouterr()
    assert not out
    assert "Encoding [x]" in err
    assert "50%" in err
