"""Refits the bundled taggers' coverage and new senses, as after a change to their glossary.

    python -m scripts.train_coverage base fast

It needs SemCor and WordNet. Encoding takes most of the time: about 20 minutes on 2 cores.
"""

import sys

from fastwsd.encoders.transformer.adapters import bundled_file
from fastwsd.tagger.model_file import load_model, save_model
from fastwsd.tagger.recipe import RECIPES
from fastwsd.tagger.training.material import Material
from fastwsd.tagger.training.train import with_coverage

if __name__ == "__main__":
    material = Material(["semcor"])
    for name in sys.argv[1:]:
        model = with_coverage(load_model(name), material, RECIPES[name], "auto")
        save_model(model, bundled_file(name))
