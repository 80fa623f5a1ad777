"""How long `label` and `report` take: to the first question, and encoding apart.

python -m benchmarks.labelling [--browser]

With --browser, only the editable page is timed, which needs Playwright and Chromium.
"""

import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import fastwsd
from fastwsd.labelling.live import LiveSession
from fastwsd.labelling.serving import Page, served
from fastwsd.labelling.session import Session

SENSES, WIDTH = 6, 1152  # as wide as the vectors of `base`
AXES = np.random.default_rng(0).standard_normal((24, WIDTH), np.float32)
# From a key to the end of the first frame after the confirmation, in seconds.
KEY_TO_FRAME = """(key) => new Promise((resolve) => {
  const [start, message] = [performance.now(), document.getElementById("message")];
  new MutationObserver((_, observer) => {
    if (!message.textContent.startsWith("Saved")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
  }).observe(message, { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""
READING_SECONDS = 0.3  # before an answer; with many labels, the next row is chosen meanwhile


class Clusters:
    """Stands in for an encoder: a cloud of vectors for each sense."""

    def encode(self, instances: Sequence[fastwsd.Instance]) -> np.ndarray:
        rng = np.random.default_rng(instances[0].line)
        places = rng.standard_normal((len(instances), 24), np.float32)
        places[np.arange(len(instances)), [int(i.row["truth"]) for i in instances]] += 4
        noise = rng.standard_normal((len(instances), WIDTH), np.float32)
        return places @ AXES + 2 * noise


def one_word(size: int, labels: int) -> list[fastwsd.Instance]:
    side = "a passage of the usual length " * 5
    return fastwsd.read(
        {
            "id": f"bank-{row}",
            "word": "bank",
            "text": f"{side}[[bank]] {row} {side}",
            "sense": str(row % SENSES) if row < labels else "",
            "truth": row % SENSES,
        }
        for row in range(size)
    )


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure_label(folder: Path) -> None:
    cases = [(1000, 0, "csv"), (10_000, 0, "csv"), (10_000, 0, "xlsx"), (10_000, 1000, "csv")]
    for size, labels, suffix in cases:
        fastwsd.write(one_word(size, labels), path := folder / f"{size}-{labels}.{suffix}")
        session = Session(path, fastwsd.Disambiguator(Clusters()))
        while session.encoding.done < size:
            time.sleep(0.1)
        waits = []
        for _ in range(30):
            time.sleep(READING_SECONDS * bool(labels))
            waits.append(seconds(session.answer, str(session.current.row["truth"])))
        print(
            f"label {size:,} rows, {labels:,} labelled, {suffix}: "
            f"median {np.median(waits):.3f} s, longest {max(waits):.3f} s"
        )


def measure_browser(folder: Path) -> None:
    """Until the answer is saved, and the map, the shares and the estimate are drawn anew."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for labels, suffix in (12, "csv"), (200, "csv"), (3000, "csv"), (12, "xlsx"):
            fastwsd.write(one_word(10_000, labels), path := folder / f"page-{labels}.{suffix}")
            with served(Page(LiveSession(path, fastwsd.Disambiguator(Clusters()))), "") as address:
                tab.goto(address)
                tab.wait_for_selector(".cluster")
                waits = []
                for _ in range(15):
                    tab.wait_for_timeout(1000 * READING_SECONDS)
                    truth = tab.evaluate("state.chosen.index") % SENSES
                    waits.append(tab.evaluate(KEY_TO_FRAME, str(truth + 1)))
            print(
                f"label --browser 10,000 rows, {labels:,} labelled, {suffix}: "
                f"median {np.median(waits):.3f} s, longest {max(waits):.3f} s"
            )


def measure_first_question(folder: Path) -> None:
    """From the start of the process, with the real encoder and no cached vector."""
    fastwsd.write(rows := one_word(10_000, 0), path := folder / "uncached.csv")
    fastwsd.encode(rows[:1], cache=False)  # It is downloaded and prepared.
    terminal, child = pty.openpty()
    command = [sys.executable, "-m", "fastwsd", "label", path, "--no-cache"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=child, stdout=child, stderr=child) as process:

        def wait_for(text: bytes) -> float:
            shown = b""
            while text not in shown:
                shown += os.read(terminal, 1 << 16)
            return time.perf_counter() - start

        first, waits = wait_for(b"quit"), []
        for _ in range(20):
            time.sleep(1)
            start = time.perf_counter()
            os.write(terminal, b"?")
            waits.append(wait_for(b"Saved"))
        start = time.perf_counter()
        os.write(terminal, b"q")
        process.wait()
    print(
        f"label 10,000 uncached rows: first question {first:.1f} s, the next 20 at most "
        f"{max(waits):.2f} s, leaving {time.perf_counter() - start:.1f} s"
    )


def measure_report(folder: Path) -> None:
    page, wsd = folder / "report.html", fastwsd.Disambiguator(Clusters())
    wait = seconds(fastwsd.report, one_word(10_000, 100), page, wsd)
    print(f"report 10,000 rows: {wait:.1f} s, {page.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        others = measure_first_question, measure_label, measure_report
        for measure in [measure_browser] if "--browser" in sys.argv else others:
            measure(Path(name))
