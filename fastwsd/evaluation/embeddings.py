"""Builds the encoders that a config names, first training those that it describes."""

import logging
from pathlib import Path
from typing import get_args

from fastwsd._utils.cache import make_key
from fastwsd.encoders import Encoder, make_encoder
from fastwsd.encoders.registry import is_file_name
from fastwsd.encoders.training.text import text_files
from fastwsd.encoders.training.vectors import Architecture, train_vectors
from fastwsd.errors import InputError
from fastwsd.evaluation.config import FLAG, NAME, Config, checked, one_of, whole
from fastwsd.evaluation.corpora import Locate

logger = logging.getLogger(__name__)

TRAINING = {name: whole(1) for name in ("dimensions", "epochs", "tokens")}
OPTIONS = {"model": NAME, "pos": FLAG, "paper": FLAG, "n_cues": whole(1), "vectors": NAME}
OPTIONS |= {"revision": NAME, "window": whole(1), "precision": NAME}
LAYERS = (lambda value: type(value) is int), "layer numbers"


def describe_embedding(name: str, config: Config) -> Config:
    """A name without a table of its own is a model's."""
    spec, where = config["embeddings"].get(name, {"model": name}), f"embeddings.{name}"
    if "train" in spec:
        rules = TRAINING | {"train": one_of(*get_args(Architecture), "lstm")}
        rules |= {"pos": FLAG, "paper": FLAG, "source": NAME}
        spec = checked(config["training"] | spec, rules, {"text": NAME}, f"{where} or training")
    else:
        spec = checked(spec, OPTIONS | {"source": NAME}, {"layers": LAYERS}, where)
    if not spec.get("text" if "train" in spec else "model"):
        raise InputError(f"{where} needs a model, or else train and a text to train on.")
    return spec


def files_of(spec: Config) -> list[str]:
    models = (spec[key] for key in ("model", "vectors") if key in spec)
    return [*spec.get("text", []), *filter(is_file_name, models)]


def trained_file(spec: Config, locate: Locate, folder: Path, seed: int) -> Path:
    """Named after all that decides its content, so that experiments can share it."""
    texts = [
        (file.name, file.stat().st_size)
        for text in spec["text"]
        for file in text_files(locate(text))
    ]
    key = make_key(spec["train"], [spec.get(name) for name in TRAINING], texts, seed).hex()[:8]
    return folder / f"{spec['train']}-{key}.{'safetensors' if spec['train'] == 'lstm' else 'bin'}"


def build_encoder(
    spec: Config, locate: Locate, folder: Path, seed: int, n_jobs: int | None
) -> Encoder:
    options = {key: value for key, value in spec.items() if key in OPTIONS or key == "layers"}
    for key in "model", "vectors":
        if key in options and options[key] != "cues" and locate(options[key]).exists():
            options[key] = locate(options[key])
    if "train" in spec:
        options["model"] = trained_file(spec, locate, folder, seed)
        if not options["model"].exists():
            _train(spec, [locate(text) for text in spec["text"]], options["model"], seed, n_jobs)
    options.setdefault("model", "base")
    try:
        return make_encoder(n_jobs=n_jobs, **options)
    except TypeError as error:
        raise InputError(
            f"An option does not suit {options['model']}: {error}. Remove it."
        ) from None


def _train(spec: Config, texts: list[Path], output: Path, seed: int, n_jobs: int | None) -> None:
    logger.info("Training %s", output)
    output.parent.mkdir(parents=True, exist_ok=True)
    options = {name: spec[name] for name in TRAINING if name in spec}
    if spec["train"] == "lstm":
        from fastwsd.encoders.training.lstm import train_lstm

        train_lstm(texts, output, seed=seed, n_jobs=n_jobs, **options)
    else:
        train_vectors(
            texts, output, architecture=spec["train"], seed=seed, n_jobs=n_jobs, **options
        )
