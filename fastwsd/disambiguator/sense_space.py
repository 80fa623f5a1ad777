"""The encoder's vectors as clustering needs them, since it has no labels to say what matters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastwsd.encoders.definitions import map_file, tagger_of, target_part
from fastwsd.encoders.transformer import topics
from fastwsd.methods.examples import Floats
from fastwsd.methods.features import unit

TOPIC_LENGTH = 1.0  # beside the target's 1


def in_sense_space(vectors: Floats, settings: Mapping[str, Any]) -> Floats:
    """For `base` and `fast`, the target where their tagger compares senses, and then the topic.

    That leaves out most of the syntax. Other encoders' vectors stay as they are.
    """
    if not ((name := tagger_of(settings)) and settings.get("topic")):
        return vectors
    with np.load(map_file(name)) as archive:
        to_senses = archive["targets"][:-1, :-1].T.astype(np.float32)  # without the biases
    targets = unit(target_part(vectors, len(to_senses)) @ to_senses)
    return np.hstack([targets, TOPIC_LENGTH * unit(vectors[:, -topics.WIDTH :])])
