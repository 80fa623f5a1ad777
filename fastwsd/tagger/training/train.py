"""From corpora and WordNet to a model file."""

import logging
from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fastwsd._utils.archive import TAGGER, check_model_path
from fastwsd._utils.files import StrPath
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.installed import locate_corpus
from fastwsd.data.sentences import Sentence, join_sentences
from fastwsd.encoders.transformer.encoder import TransformerEncoder
from fastwsd.errors import InputError
from fastwsd.tagger.batch import SubwordTokenizer
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.model_file import (
    TaggerModel,
    load_model,
    quantize_adapter,
    quantize_senses,
    save_model,
)
from fastwsd.tagger.recipe import Recipe
from fastwsd.tagger.scoring import Scorer
from fastwsd.tagger.training.examples import ExampleMaker
from fastwsd.tagger.training.fitting import calibrate, count_senses, fit
from fastwsd.tagger.training.glosses import Glosses
from fastwsd.tagger.training.network import TrainingNetwork, make_batches
from fastwsd.tagger.training.reranker import fit_reranker, fully_tagged
from fastwsd.tagger.training.senses import Descriptions, describe

logger = logging.getLogger(__name__)

HOLD_BACK_EVERY = 25  # Texts, for calibration.
MOST_HELD_BACK = 100_000  # Tokens of each corpus.
FREQUENCY_PRIOR, RANK_PRIOR = 0.2, 0.2  # Weights of a sense's log count, and of its log rank.
SENSES_AT_ONCE = 8192
RERANKER_ARRAYS = ("reader/", "tallies")


def train_tagger(
    corpora: Sequence[StrPath],
    path: StrPath,
    recipe: Recipe,
    *,
    wordnet: StrPath | None = None,
    device: str = "auto",
    force: bool = False,
) -> None:
    """Train on `corpora` and on WordNet's own examples and definitions, and save to `path`.

    A corpus is anything that `read_sentences` takes; a file's key must lie beside it.
    """
    check_model_path(path, TAGGER, force=force)
    sources = [locate_corpus(corpus) for corpus in corpora]
    database = WordNet(wordnet)
    options: dict[str, Any] = {"device": device, "revision": recipe.revision}
    encoder = TransformerEncoder(
        recipe.encoder, layers=recipe.layers, precision="float32", **options
    )
    runtime = encoder.runtime()

    logger.info("Reading WordNet and the corpora.")
    lexicon = Lexicon.from_wordnet(database)
    glosses, maker = Glosses(database.synsets(), lexicon), ExampleMaker(lexicon, recipe.seed)
    tokenizer, held_back = SubwordTokenizer(runtime.splitter), list[Sentence]()
    texts = chain(
        *(_read(source, maker.sense_numbers, held_back) for source in sources),
        glosses.examples(),
        glosses.definitions(),
    )
    batches = list(make_batches(maker.examples(texts), tokenizer, lexicon, recipe.batch_pieces))
    descriptions = describe(
        glosses,
        TransformerEncoder(recipe.encoder, **options),
        TransformerEncoder(recipe.gloss_encoder, layers=[-1], device=device),
    )

    with torch.random.fork_rng():
        torch.manual_seed(recipe.seed)
        descriptions = Descriptions(*(part.to(runtime.device) for part in descriptions))
        learner = TrainingNetwork(runtime.network, lexicon, descriptions, recipe).to(runtime.device)
        counts = count_senses(batches, len(lexicon.ambiguous_senses)).to(runtime.device)
        fit(learner, batches, counts, tokenizer.blank, recipe)
    ranks = (
        lexicon.ambiguous_senses
        - lexicon.first_senses[lexicon.sense_entries[lexicon.ambiguous_senses]]
        + 1
    )
    priors = FREQUENCY_PRIOR * counts.log1p()
    priors -= RANK_PRIOR * torch.from_numpy(ranks).to(priors).log()
    tests = list(make_batches(maker.examples(held_back), tokenizer, lexicon, recipe.batch_pieces))
    sharpness = calibrate(learner, tests, priors)

    about = {
        "encoder": {name: encoder.settings[name] for name in ("model", "revision", "layers")},
        "corpora": [source.name for source in sources],
        "recipe": asdict(recipe),
        "notice": database.notice,
    }
    model = TaggerModel(about, lexicon, _export(learner, priors, *sharpness))
    save_model(_with_reranker(model, sources, recipe, device), path)


def train_reranker(
    corpora: Sequence[StrPath],
    path: StrPath,
    recipe: Recipe,
    *,
    tagger: StrPath,
    device: str = "auto",
    force: bool = False,
) -> None:
    """The last stage alone: save `tagger` with a reranker fitted to `corpora`. A CPU will do."""
    check_model_path(path, TAGGER, force=force)
    sources = [locate_corpus(corpus) for corpus in corpora]
    model = _with_reranker(load_model(tagger), sources, recipe, device)
    if not model.reranker():
        raise InputError(
            "The reranker needs running text in which every word was judged. Add a corpus such as "
            "semcor."
        )
    save_model(model, path)


def _with_reranker(
    model: TaggerModel, sources: list[Path], recipe: Recipe, device: str
) -> TaggerModel:
    """The reranker learns from the quantised model, in the precision that tagging will use."""
    runtime = TransformerEncoder(**model.about["encoder"], device=device).runtime(model.adapter())
    known = set(model.lexicon.keys)
    texts = list(fully_tagged(chain(*(_read(source, known, []) for source in sources))))
    reranker = fit_reranker(Scorer(model, runtime), texts, recipe)
    kept = {name: a for name, a in model.arrays.items() if not name.startswith(RERANKER_ARRAYS)}
    about = {"corpora": [s.name for s in sources], "passages": recipe.reader_passages}
    about = model.about | {"reader": about | {"seed": recipe.seed}}
    return TaggerModel(about, model.lexicon, kept | reranker)


def _read(source: Path, known: Container[str], held_back: list[Sentence]) -> Iterator[Sentence]:
    has_senses, kept = False, 0
    for number, text in enumerate(join_sentences(read_sentences(source, keys=True)), 1):
        keys = (key for token in text.tokens for key in token.senses)
        has_senses = has_senses or any(key in known for key in keys)
        if number % HOLD_BACK_EVERY == 0 and kept < MOST_HELD_BACK:
            held_back.append(text)
            kept += len(text.tokens)
        else:
            yield text
    if not has_senses:
        raise InputError(
            f"{source} has no senses that this WordNet knows. The key of x.data.xml must lie "
            "beside it as x.gold.key.txt, and that of x.xml as x.key."
        )


@torch.no_grad()
def _export(
    learner: TrainingNetwork, priors: torch.Tensor, readings: float, senses: float
) -> dict[str, NDArray[Any]]:
    """The weights, with the logits of `readings` and of `senses` scaled by those factors."""
    everything = torch.arange(len(priors), device=priors.device)
    vectors = (
        torch.cat([learner.senses(part) for part in everything.split(SENSES_AT_ONCE)]).cpu().numpy()
    )
    # Only differences within an entry matter, and they are smaller, so they quantise better.
    _, firsts, counts = np.unique(learner.entries.cpu(), return_index=True, return_counts=True)
    vectors -= (np.add.reduceat(vectors, firsts) / counts[:, None]).repeat(counts, axis=0)
    arrays = quantize_senses(senses * vectors, senses * priors.cpu().numpy())
    learner.head.sharpness.fill_(readings)
    learner.head.sense_case_biases.mul_(senses)
    for name, tensor in learner.head.state_dict().items():
        arrays[f"head/{name}"] = tensor.cpu().half().numpy()
    for name, adapter in learner.adapters.items():
        arrays |= quantize_adapter(name, adapter.up.cpu().numpy(), adapter.down.cpu().numpy())
    return arrays
