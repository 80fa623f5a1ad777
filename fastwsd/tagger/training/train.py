"""From corpora and WordNet to a model file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fastwsd._utils.archive import TAGGER, check_model_path
from fastwsd._utils.files import StrPath
from fastwsd.data.glossary import Glossary
from fastwsd.data.installed import locate_corpus
from fastwsd.data.reading import read
from fastwsd.encoders.presets import ENGLISH_SENTENCES
from fastwsd.encoders.transformer.encoder import TransformerEncoder
from fastwsd.encoders.transformer.network import EncoderNetwork
from fastwsd.encoders.transformer.runtime import Runtime
from fastwsd.errors import InputError
from fastwsd.tagger.batch import SubwordTokenizer
from fastwsd.tagger.model_file import (
    SENSES,
    TaggerModel,
    load_model,
    quantize_senses,
    save_model,
)
from fastwsd.tagger.new_senses import GLOSSARY
from fastwsd.tagger.recipe import Recipe
from fastwsd.tagger.scoring import Scorer
from fastwsd.tagger.training.coverage import describe_synsets, learn_coverage
from fastwsd.tagger.training.distilling import Teacher, contrasts, distil, in_one_clause
from fastwsd.tagger.training.examples import ExampleMaker
from fastwsd.tagger.training.fitting import calibrate, count_senses, fit
from fastwsd.tagger.training.material import Material, read_tagged
from fastwsd.tagger.training.network import ContextNetwork, TrainingNetwork, make_batches
from fastwsd.tagger.training.new_senses import examples_in, fit_new_senses
from fastwsd.tagger.training.reranker import fit_reranker, fully_tagged
from fastwsd.tagger.training.senses import SENSES_AT_ONCE, Descriptions, describe
from fastwsd.tagger.training.uses import EXPRESSIONS, Written, corpus_uses

FREQUENCY_PRIOR, RANK_PRIOR = 0.2, 0.2  # Weights of a sense's log count, and of its log rank.
FEWEST_FOR_COVERAGE = 4  # Held-back texts. With a smaller corpus there is no such model.


def train_tagger(
    corpora: Sequence[StrPath],
    path: StrPath,
    recipe: Recipe,
    *,
    teacher: StrPath | None = None,
    texts: Iterable[str] = (),
    wordnet: StrPath | None = None,
    device: str = "auto",
    force: bool = False,
) -> None:
    """Train on `corpora` and on WordNet's own examples and definitions, and save to `path`.

    A corpus is anything that `read_sentences` takes; a file's key must lie beside it. With a
    `teacher`, the senses are learnt from that tagger's answers, on those and on untagged `texts`.
    """
    check_model_path(path, TAGGER, force=force)
    material = Material(corpora, wordnet)
    if teacher:
        model = distilled(material, load_model(teacher), texts, recipe, device)
    else:
        model = supervised(material, recipe, device)
    model = with_reranker(model, material.sources, recipe, device)
    if len(material.held_back) >= FEWEST_FOR_COVERAGE:
        model = with_coverage(model, material, recipe, device)
    save_model(model, path)


def train_reranker(
    corpora: Sequence[StrPath],
    path: StrPath,
    recipe: Recipe,
    *,
    tagger: StrPath,
    device: str = "auto",
    force: bool = False,
) -> None:
    """One stage alone: save `tagger` with a reranker fitted to `corpora`. A CPU will do."""
    check_model_path(path, TAGGER, force=force)
    sources = [locate_corpus(corpus) for corpus in corpora]
    model = with_reranker(load_model(tagger), sources, recipe, device)
    if not model.part("reader"):
        raise InputError(
            "The reranker needs running text in which every word was judged. Add a corpus such as "
            "semcor."
        )
    save_model(model, path)


def supervised(material: Material, recipe: Recipe, device: str) -> TaggerModel:
    """The adapter, the head and the sense vectors, from the labels."""
    encoder, lexicon = _encoder(recipe, device), material.lexicon
    runtime, maker = encoder.runtime(), ExampleMaker(lexicon, recipe.seed)
    tokenizer = SubwordTokenizer(runtime.splitter)
    batched = partial(make_batches, tokenizer=tokenizer, lexicon=lexicon, size=recipe.batch_pieces)
    batches = list(batched(maker.examples(material.tagged())))
    tests = list(batched(maker.examples(material.held_back)))
    descriptions = describe(
        material.glosses,
        TransformerEncoder(recipe.encoder, revision=recipe.revision, device=device),
        TransformerEncoder(recipe.gloss_encoder, layers=[-1], device=device),
    )
    with _seeded(recipe):
        descriptions = Descriptions(*(part.to(runtime.device) for part in descriptions))
        learner = TrainingNetwork(_trainable(runtime), lexicon, descriptions, recipe).to(
            runtime.device
        )
        counts = count_senses(batches, len(lexicon.ambiguous_senses)).to(runtime.device)
        fit(learner, batches, counts, tokenizer.blank, recipe)
    senses = lexicon.ambiguous_senses
    ranks = senses - lexicon.first_senses[lexicon.sense_entries[senses]] + 1
    priors = FREQUENCY_PRIOR * counts.log1p()
    priors -= RANK_PRIOR * torch.from_numpy(ranks).to(priors).log()
    arrays = _export(learner, priors, *calibrate(learner, tests, priors))
    return TaggerModel(_about(encoder, material, recipe), lexicon, arrays)


def distilled(
    material: Material, taught_by: TaggerModel, texts: Iterable[str], recipe: Recipe, device: str
) -> TaggerModel:
    """The adapter and the head, from another tagger's answers."""
    recipe = replace(recipe, dimensions=taught_by.about["recipe"]["dimensions"])
    encoder, lexicon = _encoder(recipe, device), taught_by.lexicon
    theirs = TransformerEncoder(**taught_by.about["encoder"], precision="float32", device=device)
    runtimes = encoder.runtime(), theirs.runtime(taught_by.adapter())
    texts = chain((text.text for text in material.running()), material.glosses.texts(), texts)
    maker = ExampleMaker(lexicon, recipe.seed)
    examples = list(maker.untagged(texts))
    halves = list(contrasts(maker.examples(material.glosses.examples()), recipe.seed))
    batches, questions = (
        list(make_batches(read, SubwordTokenizer(runtime.splitter), lexicon, recipe.batch_pieces))
        for runtime, read in zip(
            runtimes,
            (chain(examples, in_one_clause(halves, recipe.seed)), chain(examples, halves)),
            strict=True,
        )
    )
    with _seeded(recipe):
        teacher = Teacher(taught_by, _trainable(runtimes[1])).to(runtimes[1].device)
        student = ContextNetwork(_trainable(runtimes[0]), lexicon, recipe).to(runtimes[0].device)
        distil(student, teacher, teacher.answer(questions), batches, recipe.epochs)
    about = _about(encoder, material, recipe) | {"teacher": taught_by.about["encoder"]["model"]}
    return TaggerModel(about, lexicon, {n: taught_by.arrays[n] for n in SENSES} | student.stored())


def with_reranker(
    model: TaggerModel, sources: list[Path], recipe: Recipe, device: str
) -> TaggerModel:
    known = set(model.lexicon.keys)
    texts = list(fully_tagged(chain(*(read_tagged(source, known, []) for source in sources))))
    reranker, tallies = fit_reranker(scorer_of(model, device), texts, recipe)
    about = {"corpora": [s.name for s in sources], "passages": recipe.reader_passages}
    about = model.about | {"reader": about | {"seed": recipe.seed}}
    return TaggerModel(about, model.lexicon, {**model.arrays, **tallies}).with_part(
        "reader", reranker
    )


def with_coverage(
    model: TaggerModel, material: Material, recipe: Recipe, device: str
) -> TaggerModel:
    """The model of coverage, and the new senses."""
    scorer, lexicon = scorer_of(model, device), model.lexicon
    corpus = corpus_uses(scorer, material, recipe.seed)
    gloss_encoder = TransformerEncoder(**ENGLISH_SENTENCES, device=device)
    descriptions = describe_synsets(material.glosses, gloss_encoder)
    glossary = Glossary(GLOSSARY)
    examples = examples_in(glossary)
    words, expressions = Written.of(scorer, examples), Written.of(scorer, read(EXPRESSIONS))
    with _seeded(recipe):
        coverage = learn_coverage(
            corpus, words, expressions, descriptions, lexicon, scorer.runtime.device
        )
    new = fit_new_senses(glossary, examples, words.targets, corpus.tagged, lexicon)
    return model.with_part("coverage", coverage).with_part("new", new)


def scorer_of(model: TaggerModel, device: str) -> Scorer:
    """Later stages learn from the quantised model, in the precision that tagging will use."""
    encoder = TransformerEncoder(**model.about["encoder"], device=device)
    return Scorer(model, encoder.runtime(model.adapter()))


def _encoder(recipe: Recipe, device: str) -> TransformerEncoder:
    options: dict[str, Any] = {"revision": recipe.revision, "layers": recipe.layers}
    return TransformerEncoder(recipe.encoder, precision="float32", device=device, **options)


def _trainable(runtime: Runtime) -> EncoderNetwork:
    assert isinstance(runtime.network, EncoderNetwork)  # as it is in float32
    return runtime.network


def _about(encoder: TransformerEncoder, material: Material, recipe: Recipe) -> dict[str, Any]:
    return {
        "encoder": {name: encoder.settings[name] for name in ("model", "revision", "layers")},
        "corpora": [source.name for source in material.sources],
        "recipe": asdict(recipe),
        "notice": material.wordnet.notice,
    }


@contextmanager
def _seeded(recipe: Recipe) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(recipe.seed)
        yield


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
    learner.head.weights["sharpness"].fill_(readings)
    learner.head.weights["sense_case_biases"].mul_(senses)
    return arrays | learner.stored()
