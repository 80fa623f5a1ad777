"""The encoders that have short names, as options of `TransformerEncoder`.

With a tagger's model, revision, adapter and layers, one shares its download and prepared files.
"""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "base": {
        "model": "FacebookAI/roberta-base",
        "revision": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        "adapter": "base",
        "layers": (10,),
        "keep": (24, 20, 18, 16, 15, 14, 13, 12, 10),
        "topic": 0.3,
    },
    "fast": {
        "model": "sentence-transformers/all-MiniLM-L6-v2",
        "revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "adapter": "fast",
        "layers": (-1,),
        "keep": (24, 18, 15, 12, 10),
        "topic": 0.5,
    },
    "multilingual": {"model": "FacebookAI/xlm-roberta-base"},
}


# The sentence encoders that find how near a use's topic is to a definition's.
ENGLISH_SENTENCES = {name: PRESETS["fast"][name] for name in ("model", "revision", "layers")}
MULTILINGUAL_SENTENCES = {
    "model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "layers": (-1,),
}
