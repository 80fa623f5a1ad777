"""How long the default method takes, encoding apart. To print the figures:

python -m benchmarks.learning
"""

from dataclasses import replace

import numpy as np

import fastwsd
from benchmarks.labelling import Clusters, one_word, seconds

SHAPES = {
    "100 words × 200": (100, 200),
    "3,000 words × 10": (3000, 10),
    "1 word × 100,000": (1, 100_000),
}


class Learning:
    params = list(SHAPES)
    param_names = ["rows"]
    timeout = 300

    def setup(self, shape: str) -> None:
        words, size = SHAPES[shape]
        rows = one_word(size, labels=max(4, size // 20))
        self.instances = [replace(i, word=f"word{n}") for n in range(words) for i in rows]
        self.vectors = Clusters().encode(self.instances)

    def encode(self, instances: list[fastwsd.Instance]) -> np.ndarray:
        return self.vectors

    def time_fit(self, shape: str) -> None:
        fastwsd.Disambiguator(self).fit(self.instances)

    def time_suggest(self, shape: str) -> None:
        fastwsd.Disambiguator(self).suggest(self.instances, 5)


if __name__ == "__main__":
    for shape in SHAPES:
        (case := Learning()).setup(shape)
        fit, suggest = seconds(case.time_fit, shape), seconds(case.time_suggest, shape)
        print(f"{shape}: fit {fit:.1f} s, suggest {suggest:.1f} s", flush=True)
