"""CBOW, Skip-gram and fastText vectors, trained by gensim."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

from fastwsd._utils.extras import require
from fastwsd._utils.files import StrPath, atomic_write, check_overwrite
from fastwsd._utils.progress import progress
from fastwsd.data.options import ReadOptions
from fastwsd.encoders.training.text import check_counts, token_file
from fastwsd.errors import InputError
from fastwsd.graph.threads import thread_count

Architecture = Literal["cbow", "skip-gram", "fasttext"]

BUCKETS_PER_WORD, MOST_BUCKETS = 8, 2_000_000  # A small text needs no 2 GB of n-grams.


def train_vectors(
    sources: Sequence[StrPath],
    output: StrPath,
    *,
    architecture: Architecture = "skip-gram",
    dimensions: int = 250,
    epochs: int = 5,
    min_count: int = 5,
    tokens: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
) -> None:
    """Train word vectors on lower-cased text, and write them to `output`.

    Parameters
    ----------
    sources : paths
        Text files, folders of them, or Wikipedia dumps (``.xml`` or ``.xml.bz2``).
    output : path
        A ``.bin`` is Word2Vec's binary format, or fastText's with its subwords. A ``.vec`` or
        ``.txt`` is text, with whole words only.
    architecture : {"cbow", "skip-gram", "fasttext"}
        fastText is Skip-gram with subwords.
    min_count : int
        Rarer words get no vector of their own.
    tokens : int, optional
        Read only this many.
    seed, n_jobs : int
        The same seed gives the same vectors on one thread only.
    encoding, columns
        As for `fastwsd.read`.
    force : bool
        Replace `output` if it exists.
    """
    suffix = Path(output).suffix.lower()
    if suffix not in (".bin", ".vec", ".txt"):
        raise InputError(f"Cannot tell a format from {output}. End its name in .bin, .vec or .txt.")
    if architecture not in (known := get_args(Architecture)):
        raise InputError(f"Unknown architecture {architecture!r}. Use {', '.join(known)}.")
    check_counts(dimensions=dimensions, epochs=epochs, min_count=min_count, tokens=tokens)
    check_overwrite(
        output, lambda _: ["Its content. Word vectors do not say who made them."], force=force
    )
    models = require("gensim.models")
    options = {"vector_size": dimensions, "sg": architecture != "cbow", "min_count": min_count}
    options |= {"epochs": epochs, "seed": seed, "workers": thread_count(n_jobs)}
    with token_file(sources, output, tokens, ReadOptions(encoding, columns)) as text:
        model = models.Word2Vec(**options)
        model.build_vocab(corpus_file=str(text))
        if not len(model.wv):
            raise InputError(f"No word occurs {min_count} times. Give more text.")
        total = model.corpus_total_words
        if architecture == "fasttext":
            counts = {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key}
            buckets = min(BUCKETS_PER_WORD * len(counts), MOST_BUCKETS)
            model = models.FastText(bucket=buckets, **options)
            model.build_vocab_from_freq(counts)
            model.corpus_total_words = total  # for the file's header
        with progress(f"Training {architecture} (epochs)", epochs) as advance:
            counter = require("gensim.models.callbacks").CallbackAny2Vec()
            counter.on_epoch_end = lambda _: advance(1)
            model.train(
                corpus_file=str(text), total_words=total, epochs=epochs, callbacks=[counter]
            )
    with atomic_write(output) as file:
        if architecture == "fasttext" and suffix == ".bin":
            models.fasttext.save_facebook_model(model, file)
        else:
            model.wv.save_word2vec_format(file.name, binary=suffix == ".bin")
