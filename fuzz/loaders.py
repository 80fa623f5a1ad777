"""Targets for saved files.

Each is tried in two ways. With changed bytes, it must be refused or give the same answers. With
changed values under true checksums, it must be refused or give some answers.
"""

import json
import shutil
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import atheris
import numpy as np
from readers import Case, case, unzipped, zipped

from fastwsd import Disambiguator, Tagger, read
from fastwsd._utils.archive import HEADER
from fastwsd.encoders import lstm, make_encoder
from fastwsd.evaluation.config import Setting
from fastwsd.evaluation.outcomes import Outcome, resume_experiment
from fastwsd.methods import propagation  # noqa: F401 (so that it is instrumented)
from fastwsd.methods.network import Network
from fastwsd.tagger.decoder import Decoder
from fastwsd.tagger.model_file import load_model
from fastwsd.word_networks import WordNetworks
from fastwsd.word_networks.training import Split, train_networks

SAVED = Path(__file__).parents[1] / "tests/trust/saved"
ROWS = read(
    {"word": word, "text": f"{sense} {word} {n}", "sense": sense * (n < 2)}
    for word, senses in (("bank", "ab"), ("bass", "cde"))
    for sense in senses
    for n in range(3)
)
VALUES = [None, True, 0, -1, 2, 1.5, 10**7, 10**30, np.nan, "", " ", "x", "\0", "\ud800", "lp"]
VALUES += ["auto", "network", "precomputed", [], [0], ["x"], [[]], [["x", "y"]], {}, {"x": []}]
NUMBERS = [0, 1, 2, -1, 255, 1e-30, 1e9, 1e14, -1e14, 3e38, np.inf, np.nan]
RESHAPINGS = [
    *(np.ravel, np.transpose, np.sum, np.zeros_like, np.flip, np.asfortranarray),
    *(lambda a: a[None], lambda a: a[1:], lambda a: a[:0], lambda a: a[..., 1:]),
    *(lambda a, to=to: a.astype(to) for to in (bool, "u1", "i4", "i8", "f2", "f4", ">f4", "f8")),
]


def change_value(choose: Callable, value: Any) -> Any:
    if not (value and isinstance(value, dict | list)) or not choose(range(6)):
        return deepcopy(choose(VALUES))
    key = choose(list(value) if isinstance(value, dict) else range(len(value)))
    if choose(range(6)):
        value[key] = change_value(choose, value[key])
    else:
        del value[key]
    return value


@np.errstate(all="ignore")
def change_array(choose: Callable, array: np.ndarray) -> np.ndarray:
    if array.ndim and choose((True, False)):
        return np.array(choose(RESHAPINGS)(array))
    if array.size:
        array.flat[choose(range(array.size))] = np.array(choose(NUMBERS)).astype(array.dtype)
    return array


def changed(data: bytes, header: Any, arrays: dict[str, np.ndarray]) -> tuple[Any, dict]:
    """Copies with up to three changes, which `data` chooses."""
    choices, (header, arrays) = atheris.FuzzedDataProvider(data), deepcopy((header, arrays))

    def choose(options: Any) -> Any:
        return options[choices.ConsumeIntInRange(0, len(options) - 1)]

    for _ in range(choose(range(4))):
        name = choose(list(arrays))
        if choose((True, False)):
            header = change_value(choose, header)
        elif choose(range(10)):
            arrays[name] = change_array(choose, arrays[name])
        else:
            del arrays[name]
    return header, arrays


def same_answers(path: Path, answers: Callable[[Path], Any]) -> Case:
    expected = answers(path)

    def compare(path: Path) -> None:
        assert answers(path) == expected

    return case(path, path.read_bytes(), compare)


def archive_cases(path: Path, answers: Callable[[Path], Any], name: str = HEADER) -> list[Case]:
    arrays = dict(np.load(path))
    header = json.loads(arrays.pop(name).tobytes())

    def attempt(data: bytes) -> None:
        new_header, new = changed(data, header, arrays)
        with path.open("wb") as file:
            np.savez(file, **new, **{name: np.frombuffer(json.dumps(new_header).encode(), "u1")})
        json.dumps(answers(path), allow_nan=False)

    inside = case(path, unzipped(path), answers, zipped)
    return [same_answers(path, answers), inside, *[(bytes(16), attempt)] * 4]


def disambiguators(folder: Path) -> list[Case]:
    def answers(path: Path) -> object:
        wsd = Disambiguator.load(path, n_jobs=1)
        return wsd.apply(ROWS).predictions, [one.text for one in wsd.suggest(ROWS, 1)]

    cases = []
    for method in "auto", "lgc", Network(hidden=2, n_jobs=1):
        Disambiguator("cues", method, n_cues=4).fit(ROWS).save(path := folder / str(len(cases)))
        cases += archive_cases(path, answers)
    glossary = [
        {"word": "bank", "sense": sense, "definition": f"{sense} thing", "examples": "a bank"}
        for sense in "ab"
    ] + [{"word": "bass", "sense": sense} for sense in "cde"]
    Disambiguator("cues", senses=glossary, n_cues=4).fit(ROWS).save(path := folder / "glossary")
    cases += archive_cases(path, answers)
    for name in "graph-1.wsd", "graph-2.wsd":
        cases += archive_cases(Path(shutil.copy(SAVED / name, folder)), answers)
    return cases


def networks(folder: Path) -> list[Case]:
    def answers(path: Path) -> object:
        loaded = WordNetworks.load(path)
        return loaded.predict(ROWS), [answer for _, answer in loaded.answer("a bank")]

    labelled = [one for one in ROWS if one.senses]
    split = Split({"bank": [*"ab"], "bass": [*"cde"]}, labelled, np.zeros(len(labelled), int))
    trained = train_networks(split, make_encoder("cues", n_cues=4), Network(hidden=2))
    trained.networks.save(folder / "a")
    return archive_cases(folder / "a", answers)


def taggers(folder: Path) -> list[Case]:
    """With one encoder for all, as loading it takes seconds."""

    def answers(path: Path) -> object:
        tagger._decoder = Decoder(load_model(path), runtime)
        return tagger("Geese took the well-known bank of the river in Turkey.")

    path = Path(shutil.copy(SAVED / "tagger-1.npz", folder))
    tagger = Tagger.load(path, precision="float32", n_jobs=1)
    runtime = tagger._decoder.runtime
    return archive_cases(path, answers, "about")


def lstms(folder: Path) -> list[Case]:
    def answers(path: Path) -> object:
        return make_encoder(path, n_jobs=1).encode(ROWS[:2]).tolist()

    lstm.ContextNetwork(["a", "b"], 2).save(folder / "a")
    first = Path(shutil.copy(SAVED / "lstm-1.safetensors", folder))
    return [same_answers(first, answers), *archive_cases(folder / "a", answers)]


def journals(folder: Path) -> list[Case]:
    journal, _ = resume_experiment(folder / "journal", {"seed": 0})
    journal.add(setting := Setting("a", "lp", k=5), outcome := Outcome("int8", [[1, 2]], [3]))

    def resume(path: Path) -> None:
        _, outcomes = resume_experiment(path, {"seed": 0})
        assert outcomes in ({}, {setting: outcome})  # A last line that is cut short is run again.

    return [case(journal.path, journal.path.read_bytes(), resume)]
