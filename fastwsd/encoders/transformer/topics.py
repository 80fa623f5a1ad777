"""What a target's wider context is about: a weighted mean of the model's input embeddings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fastwsd.encoders.contexts import unit_rows
from fastwsd.encoders.transformer.passages import Splitter, TargetSpan, crop

WIDTH = 384  # coordinates of the embeddings. More slow the methods down, and add little.
WINDOW = 60  # words on each side
HALF_DISTANCE = 50  # characters from the target, at which a piece counts half
# Short pieces are common, and say little. Each character after the first counts, up to this many.
MOST_CHARACTERS = 4


class Topics:
    def __init__(
        self,
        splitter: Splitter,
        embeddings: NDArray[np.floating],
        texts: Mapping[str, list[TargetSpan]],
    ) -> None:
        self.splitter, self.embeddings = splitter, embeddings[:, :WIDTH]
        self.targets = {one.row: (text, one) for text, own in texts.items() for one in own}

    def of(self, rows: Sequence[int]) -> NDArray[np.float32]:
        """A unit vector for each of these targets, or zeros if it has no context."""
        texts = defaultdict(list)
        for place, row in enumerate(rows):
            text, target = self.targets[row]
            texts[text].append(target._replace(row=place))
        topics = np.empty((len(rows), self.embeddings.shape[1]), np.float32)
        for context, targets in crop(texts, WINDOW).items():
            [encoding] = self.splitter.tokenize([context])
            starts, ends = np.array(encoding.offsets, np.float32).reshape(-1, 2).T
            worth = (ends - starts - 1).clip(0, MOST_CHARACTERS)
            pieces = self.embeddings[encoding.ids]
            for row, start, end in targets:
                distances = np.maximum(start - ends, starts - end)
                weights = worth * (distances >= 0) / (HALF_DISTANCE + distances.clip(0))
                topics[row] = np.einsum("p,pd->d", weights, pieces)
        return unit_rows(topics)
