"""Fast word sense disambiguation from a handful of labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from fastwsd import corpora as corpora
    from fastwsd import errors as errors
    from fastwsd import evaluation as evaluation
    from fastwsd.corpora.scoring import score as score
    from fastwsd.data.instance import Instance as Instance
    from fastwsd.data.output import write as write
    from fastwsd.data.reading import read as read
    from fastwsd.disambiguator.model import Disambiguator as Disambiguator
    from fastwsd.encoders import encode as encode
    from fastwsd.errors import FastWSDError as FastWSDError
    from fastwsd.graph.distances import pairwise_distances as pairwise_distances
    from fastwsd.graph.neighbors import kneighbors as kneighbors
    from fastwsd.graph.weights import knn_graph as knn_graph
    from fastwsd.labelling.asking import label as label
    from fastwsd.labelling.comparing import compare as compare
    from fastwsd.labelling.discovering import discover as discover
    from fastwsd.labelling.editor import rename_sense as rename_sense
    from fastwsd.labelling.examples import good_examples as good_examples
    from fastwsd.labelling.finding import find as find
    from fastwsd.labelling.reporting import report as report
    from fastwsd.methods.propagation import GRF as GRF
    from fastwsd.methods.propagation import LGC as LGC
    from fastwsd.methods.propagation import LP as LP
    from fastwsd.methods.propagation import OMNI as OMNI
    from fastwsd.methods.smoothed_ridge import SmoothedRidge as SmoothedRidge
    from fastwsd.tagger import Tagger as Tagger
    from fastwsd.word_networks import WordNetworks as WordNetworks

# Names load on first use, so that `import fastwsd` pays for neither torch nor scikit-learn.
_HOMES = {
    "Disambiguator": "disambiguator.model",
    "FastWSDError": "errors",
    "GRF": "methods.propagation",
    "Instance": "data.instance",
    "LGC": "methods.propagation",
    "LP": "methods.propagation",
    "OMNI": "methods.propagation",
    "SmoothedRidge": "methods.smoothed_ridge",
    "Tagger": "tagger",
    "WordNetworks": "word_networks",
    "compare": "labelling.comparing",
    "discover": "labelling.discovering",
    "encode": "encoders",
    "find": "labelling.finding",
    "good_examples": "labelling.examples",
    "kneighbors": "graph.neighbors",
    "knn_graph": "graph.weights",
    "label": "labelling.asking",
    "pairwise_distances": "graph.distances",
    "read": "data.reading",
    "rename_sense": "labelling.editor",
    "report": "labelling.reporting",
    "score": "corpora.scoring",
    "write": "data.output",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("corpora", "errors", "evaluation"):
        return import_module(f"fastwsd.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastwsd' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fastwsd.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
