"""What each step of the default method is worth. FASTWSD_DATA names the folder of corpora.

    python -m benchmarks.ablation

Only development data is used: a third of each training set is held out and scored.
"""

import logging
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import Task, load
from fastwsd.methods import auto, features, ridge
from fastwsd.methods.examples import Examples, Floats

CORPORA = ["senseval2", "senseval3", "line-hard-serve", "medical-terms", "basque"]
DRAWS = 10
TRANSFORM = features.Space._transform


def transform_uncentred(space: features.Space, new: Examples) -> Floats:
    words, forms = np.zeros_like(space.word_centres), np.zeros_like(space.form_centres)
    return TRANSFORM(space._replace(word_centres=words, form_centres=forms), new)


SWITCHES = {
    "centring": patch.object(features.Space, "_transform", transform_uncentred),
    "centring by spelling": patch.object(features, "FORM_SHARE", 0),
    "scaling loud axes": patch.object(features, "LOUDEST_AXIS", np.inf),
    "whitening": patch.object(features, "WHITENING_WORDS", np.inf),
    "smoothing": patch.object(auto, "smooth", lambda vectors, *_: np.ones(len(vectors), "f4")),
    "sense frequencies": patch.object(ridge, "PRIOR_STEPS", 0),
    "calibration": patch.object(
        ridge, "_inverse_temperature", lambda *_: ridge.INVERSE_TEMPERATURE
    ),
}


def development_task(name: str) -> Task:
    if name == "medical-terms":
        return Task(*load(name), "auto")
    instances = [one for one in load(name)[0] if one.senses]
    shuffled = [instances[row] for row in np.random.default_rng(0).permutation(len(instances))]
    return Task(shuffled[len(shuffled) // 3 :], shuffled[: len(shuffled) // 3], "auto")


def measure(task: Task, draws: list[np.ndarray]) -> np.ndarray:
    """Mean F1 and calibration error."""
    return np.mean([task.run(rows)[:2] for rows in draws], axis=0)


if __name__ == "__main__":
    logging.getLogger("fastwsd").setLevel(logging.ERROR)
    for name in CORPORA:
        task, random = development_task(name), np.random.default_rng(0)
        for labels, draws in {
            "all": [np.arange(task.n_training)],
            "10% at random": [task.random_tenth(random) for _ in range(DRAWS)],
            "3 a sense": [task.three_a_sense(random) for _ in range(DRAWS)],
        }.items():
            whole = measure(task, draws)
            for step, switch in SWITCHES.items():
                with switch:
                    f1, error = whole - measure(task, draws)
                print(f"{name:16} {labels:14} {step:21} F1 {f1:+.1f}, calibration {error:+.3f}")
