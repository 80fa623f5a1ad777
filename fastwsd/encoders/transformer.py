"""Contextual vectors from a Hugging Face encoder."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwsd.corpora.instance import Instance
from fastwsd.progress import progress

DEFAULT_MODEL = "google-bert/bert-base-uncased"


class TransformerEncoder:
    """Gives each instance the vector of its target in context."""

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        layers: Sequence[int] | None = None,
        window: int = 20,
        precision: str = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
        cache: bool = True,
        progress: bool = True,
    ) -> None:
        self.model, self.revision, self.window = str(model), revision, window
        self.layers, self.precision, self.progress = layers, precision, progress

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that rebuild this encoder."""
        names = ("model", "revision", "layers", "window", "precision")
        return {name: getattr(self, name) for name in names}

    def encode(self, instances: Iterable[Instance]) -> NDArray[np.float32]:
        """Return one row per instance."""
        import torch
        from transformers import AutoModel, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(self.model)
        network = AutoModel.from_pretrained(self.model, dtype=torch.float32)
        rows = list(instances)
        vectors = np.empty((len(rows), network.config.hidden_size), np.float32)
        with torch.inference_mode(), progress("Encoding", len(rows), show=self.progress) as advance:
            for i, row in enumerate(rows):
                before = "".join(re.findall(r"\S+\s*", row.text[: row.start])[-self.window :])
                after = "".join(re.findall(r"\s*\S+", row.text[row.end :])[: self.window])
                target = row.text[row.start : row.end]
                batch = tokenizer(
                    before + target + after, return_offsets_mapping=True, return_tensors="pt"
                )
                starts, ends = batch.pop("offset_mapping")[0].T
                pieces = (starts < len(before + target)) & (ends > len(before))
                states = network(**batch, output_hidden_states=True).hidden_states
                chosen = [states[n] for n in self.layers] if self.layers else states[1:][-4:]
                pooled = torch.cat(chosen)[:, pieces].mean(1)
                vectors[i] = torch.nn.functional.normalize(pooled).mean(0)
                advance(1)
        return vectors


def encode(
    instances: Iterable[Instance], model: str = DEFAULT_MODEL, **options: Any
) -> NDArray[np.float32]:
    """Return one float32 vector per instance. `options` are those of `TransformerEncoder`."""
    return TransformerEncoder(model, **options).encode(instances)
