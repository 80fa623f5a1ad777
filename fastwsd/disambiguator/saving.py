"""What a saved disambiguator or set of networks must hold, so that no index can go astray."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastwsd._utils.array_checks import check_range, check_shapes, check_types, conforms, ensure
from fastwsd.encoders.saved import check_settings
from fastwsd.methods.adapters import make_estimator
from fastwsd.methods.novelty import SAME

Arrays = Mapping[str, np.ndarray]

EXAMPLES = {
    "vectors": "float32 rows width",
    "labels": "float32 rows columns",
    "groups": "int64 rows",
    "forms": "int64 rows",
    "usual_distance": "float32 words",
    "log_odds": "float32 words",
}
RIDGE = {
    "word_centres": "float32 words width",
    "form_centres": "float32 forms width",
    "axis_scales": "float32 width",
    "whitening": "float32 halves width width",
    "weights": "float32 senses width",
    "bias": "float32 senses",
    "sharpness": "float32 words",
    "scores": "float32 rows columns",
}
NETWORK = {
    "classes": "int64 columns",
    "groups": "int64 words",
    "outputs": "bool words columns",
    "hidden": "float32 words width units",
    "hidden_bias": "float32 words 1 units",
    "output": "float32 words units columns",
    "output_bias": "float32 words 1 columns",
}
MOST_STEPS = 1_000_000


def method_arrays(arrays: Arrays) -> dict[str, np.ndarray]:
    return {key.removeprefix("method."): arrays[key] for key in arrays if "." in key}


def check_disambiguator(header: Mapping[str, Any], arrays: Arrays) -> None:
    counts = _check_header(header)
    check_types(header, min_score=int | float, forms=list[list[str]], language=str | None)
    ensure(0 <= header["min_score"] <= 1, "min_score")
    sizes = check_shapes(
        arrays, EXAMPLES, words=len(counts), senses=counts.sum(), forms=len(header["forms"])
    )
    ensure(sizes["width"] and sizes["columns"] == max(counts.max(), 2), "labels")
    check_range(arrays, "vectors")
    check_range(arrays, "log_odds", below=10)
    check_range(arrays, "labels", low=0, below=2)
    check_range(arrays, "groups", low=0, below=sizes["words"])
    check_range(arrays, "forms", low=0, below=sizes["forms"])
    numbers = {word: number for number, word in enumerate(header["senses"])}
    word_of_form = np.array([numbers[word] for word, form in header["forms"] if form])
    ensure(len(word_of_form) == sizes["forms"], "forms")
    ensure(np.array_equal(word_of_form[arrays["forms"]], arrays["groups"]), "forms")
    ensure((arrays["usual_distance"] > SAME / 2).all(), "usual_distance")
    labelled = np.zeros((sizes["words"], sizes["columns"]), bool)
    rows, columns = arrays["labels"].nonzero()
    labelled[arrays["groups"][rows], columns] = True
    ensure(np.array_equal(labelled, _own_columns(counts, sizes["columns"])), "labels")

    name, fitted = header["method"]["name"], method_arrays(arrays)
    if name == "auto":
        most = header["method"].get("most_searched")
        ensure(most is None or (type(most) is int and most > 0), "most_searched")
        ensure(check_shapes(fitted, RIDGE, **sizes)["halves"] in (0, 2), "whitening")
        check_range(fitted, *RIDGE)
    elif name == "network":
        _check_network(fitted, counts, sizes)
    else:
        _check_graph_method(name, header["method"]["parameters"])


def check_networks(header: Mapping[str, Any], arrays: Arrays) -> None:
    counts = _check_header(header)
    sizes = check_shapes(arrays, {"seen_senses": "bool words columns"}, words=len(counts))
    _check_network(arrays, counts, sizes)


def _check_header(header: Mapping[str, Any]) -> np.ndarray:
    """Return each word's number of senses."""
    check_settings(header["encoder"])
    check_types(header, senses=dict[str, list[str]])
    senses = header["senses"]
    ensure(senses and all(word.strip() and own for word, own in senses.items()), "senses")
    "".join(name for word, own in senses.items() for name in (word, *own)).encode()  # surrogates
    return np.array([len(own) for own in senses.values()])


def _check_network(arrays: Arrays, counts: np.ndarray, sizes: Mapping[str, int]) -> None:
    sizes = check_shapes(arrays, NETWORK, **sizes)
    ensure(sizes["width"] and sizes["units"] and sizes["columns"] >= counts.max(), "hidden")
    ensure(np.array_equal(arrays["groups"], np.arange(len(counts))), "groups")
    ensure(np.array_equal(arrays["outputs"], _own_columns(counts, sizes["columns"])), "outputs")
    check_range(arrays, *NETWORK)


def _check_graph_method(name: str, parameters: Mapping[str, Any]) -> None:
    """The estimator checks the values when it runs, given that they have the right types."""
    defaults = make_estimator(name).get_params()
    for key, value in parameters.items():
        kind = {str: str, float: int | float}.get(type(defaults[key]), int | None)
        ensure(key != "n_jobs" and conforms(value, kind), key)
    ensure((parameters.get("n_steps") or 0) <= MOST_STEPS, "n_steps")


def _own_columns(counts: np.ndarray, width: int) -> np.ndarray:
    return np.arange(width) < counts[:, None]
