"""A fitted model's time on one sentence, beside its encoder's alone.

python -m benchmarks.strings
"""

import timeit
from collections.abc import Sequence
from functools import partial

import numpy as np

import fastwsd
from fastwsd.encoders import TransformerEncoder

SENTENCE = "She sat on the bank of the river and watched the boats go by."


class Encoder(TransformerEncoder):
    """Real for one sentence. The fitted rows, which would take hours, get random vectors."""

    def encode(self, instances: Sequence[fastwsd.Instance]) -> np.ndarray:
        if len(instances) == 1:
            return super().encode(instances)
        return np.random.default_rng(0).standard_normal((len(instances), 768), np.float32)


def fitted(size: int, words: int) -> fastwsd.Disambiguator:
    """A twentieth of the rows are labelled."""
    rows = []
    for row in range(size):
        nth, word = divmod(row, words)
        senses = (str(nth % 3),) if nth < max(6, size // words // 20) else ()
        rows.append(fastwsd.Instance(f"word{word}" if word else "bank", "bank", 0, 4, "", senses))
    return fastwsd.Disambiguator(Encoder(cache=False, progress=False)).fit(rows)


if __name__ == "__main__":
    for size, words in (40, 1), (100_000, 100), (100_000, 1):
        wsd = fitted(size, words)
        calls = (
            partial(wsd, SENTENCE),
            partial(wsd.encoder.encode, [fastwsd.Instance("bank", SENTENCE, 15, 19)]),
        )
        turns = [
            [np.median(timeit.repeat(call, number=1, repeat=10)) for call in calls]
            for _ in range(20)
        ]
        ours, alone = 1000 * np.median(turns, axis=0)
        print(f"{size:,} rows, {words} words: {ours:.1f} ms, {ours / alone:.2f} × {alone:.1f} ms")
