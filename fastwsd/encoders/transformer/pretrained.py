"""Opens any tokenizer or encoder through transformers, which only this module imports."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import utils as hub
from torch import Tensor, nn
from transformers import utils

from fastwsd.encoders.transformer.layers import Layers
from fastwsd.encoders.transformer.network import EncoderNetwork, split_by_length
from fastwsd.encoders.transformer.passages import Splitter
from fastwsd.errors import ModelError

SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
USUAL_POSITIONS = 512
IN_A_LAYER = re.compile(r"encoder\.layers?\.\d+\..*\.weight$")


def load_splitter(folder: Path) -> Splitter:
    with _quietly():
        config = transformers.AutoConfig.from_pretrained(folder, **SAFELY)
        wrapper = _load_tokenizer(folder)
    if not hasattr(wrapper, "backend_tokenizer"):
        raise ValueError("its tokenizer gives no character offsets")
    tokenizer = wrapper.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    positions = getattr(config, "max_position_embeddings", 0)
    # RoBERTa and its kin reserve two positions.
    limit = min(wrapper.model_max_length, positions - 2 if positions > 0 else USUAL_POSITIONS)
    return Splitter(tokenizer, int(limit))


def _load_tokenizer(folder: Path) -> Any:
    if (folder / "tokenizer.json").is_file():  # AutoTokenizer would rebuild it, maybe wrongly.
        return transformers.PreTrainedTokenizerFast.from_pretrained(folder, **SAFELY)
    is_sentencepiece = any(folder.glob("*.model")) or any(folder.glob("*.spm"))
    if is_sentencepiece and not (
        utils.is_sentencepiece_available() and utils.is_protobuf_available()
    ):
        raise ModelError(
            f"The model in {folder} has only a SentencePiece vocabulary. To read it: "
            "pip install sentencepiece protobuf"
        )
    return transformers.AutoTokenizer.from_pretrained(folder, **SAFELY)


class Pretrained(EncoderNetwork):
    """Any architecture. Equally long passages run together, so none is padded."""

    def __init__(self, folder: Path, layers: Layers) -> None:
        with _quietly():
            model, report = transformers.AutoModel.from_pretrained(
                folder,
                config=transformers.AutoConfig.from_pretrained(folder, **SAFELY),
                # In these two, config.json could name code on the Hub, which would be run.
                attn_implementation=None,
                experts_implementation=None,
                dtype=torch.float32,
                use_safetensors=True,
                output_loading_info=True,
                **SAFELY,
            )
        # transformers fills absent weights with random numbers.
        unused = ("pooler.", "decoder.")
        if absent := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
            raise ValueError(f"{len(absent)} weights are missing, such as {absent[0]}")
        # It also drops those that it has no place for, which is right only for a task's head.
        if dropped := sorted(filter(IN_A_LAYER.search, report["unexpected_keys"])):
            raise ModelError(
                f"transformers {transformers.__version__} cannot run the model in {folder}: it "
                f"would drop {len(dropped)} of its weights, such as {dropped[0]}. Choose another."
            )
        depth = model.config.num_hidden_layers
        super().__init__(layers, depth, model.config.hidden_size)
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        stacks = [m for m in self.modules() if isinstance(m, nn.ModuleList) and len(m) == depth]
        if len(stacks) == 1:
            # One spare layer stays, since some models normalise whichever state comes last.
            del stacks[0][self.layers[-1] + 1 :]

    def forward(self, ids: Tensor, lengths: list[int], wanted: Tensor) -> Tensor:
        runs = []
        for run in split_by_length(ids, lengths):
            states = self.model(input_ids=run, output_hidden_states=True).hidden_states
            runs.append(torch.stack([states[layer] for layer in self.layers]).flatten(1, 2))
        return torch.cat(runs, dim=1)[:, wanted]


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the progress bar and the report on unused heads, which say nothing to our users."""
    settings = transformers.logging
    level, had_bars = settings.get_verbosity(), settings.is_progress_bar_enabled()
    hub_had_bars = not hub.are_progress_bars_disabled()  # transformers switches those too.
    settings.set_verbosity(logging.ERROR)
    settings.disable_progress_bar()
    try:
        yield
    finally:
        settings.set_verbosity(level)
        if had_bars:
            settings.enable_progress_bar()
        (hub.enable_progress_bars if hub_had_bars else hub.disable_progress_bars)()
