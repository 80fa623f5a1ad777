"""Your own senses from a handful of labels: joins an encoder and a method."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from fastwsd._utils.archive import (
    DISAMBIGUATOR,
    check_model_path,
    checking,
    read_model,
    write_model,
)
from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.data.reading import read
from fastwsd.data.words.languages import joined, language_code, language_of, script_of
from fastwsd.data.words.search import Search
from fastwsd.data.words.targets import locator
from fastwsd.disambiguator.results import Results
from fastwsd.disambiguator.saving import check_disambiguator, method_arrays
from fastwsd.disambiguator.sense_index import SenseIndex
from fastwsd.disambiguator.suggesting import choose, make_query_strategies, with_fitted_labels
from fastwsd.disambiguator.uses import Use, uses_in
from fastwsd.encoders import Encoder, make_encoder
from fastwsd.encoders.choice import check_vocabulary
from fastwsd.encoders.default import name_of
from fastwsd.encoders.named import AUTO
from fastwsd.encoders.saved import saved_encoder
from fastwsd.errors import InputError, ModelError, some
from fastwsd.graph.threads import thread_count
from fastwsd.graph.vectors import as_vectors, not_finite
from fastwsd.methods.adapters import ESTIMATORS, CrossValidated, make_estimator
from fastwsd.methods.auto import SmoothedRidge
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.by_word import ByWord
from fastwsd.methods.examples import Examples, Floats, Verdicts
from fastwsd.methods.novelty import Novelty
from fastwsd.methods.selection import QueryStrategy

logger = logging.getLogger(__name__)

Learner = SmoothedRidge | CrossValidated

NUMBER = (int, float, np.number)


class Disambiguator:
    """Learns each word's senses from its labelled and unlabelled instances.

    Wherever it takes instances, it takes whatever `fastwsd.read` does. It can be pickled for a
    worker process, and once it is fitted, threads may share it.

    Parameters
    ----------
    encoder : str, path or object
        A model for `fastwsd.encode`, or any object with ``encode(instances)``. "auto" is the one
        that an output's rows were given senses with, or else one for the rows' language.
    method : {"auto", "lp", "lgc", "grf", "omni", "network"} or estimator
        An estimator such as ``fastwsd.LGC(alpha=0.9)``, or any scikit-learn classifier.
    min_score : float
        A row with a lower score gets no sense.
    n_jobs : int, optional
        Threads; by default one for each core that the process may use.
    language : str, optional
        Of the text, such as ``"de"``. By default it is identified from the rows.
    **options
        For the encoder, such as `precision`, `device` and `cache`.

    Attributes
    ----------
    transduction_ : list of str
        Each fitted instance's label, else its predicted sense, else an empty string.
    results_ : Results
        The same with scores, flags and each word's estimated accuracy.

    Examples
    --------
    >>> wsd = Disambiguator().fit("examples/senses.csv")
    >>> wsd.predict([{"word": "bank", "text": "Reeds lined the bank."}])
    ['river']
    >>> [(use.text, use.sense) for use in wsd("Reeds lined both banks.")]
    [('banks', 'river')]
    """

    def __init__(
        self,
        encoder: StrPath | Encoder = "auto",
        method: Any = "auto",
        *,
        min_score: float = 0,
        n_jobs: int | None = None,
        language: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(min_score, NUMBER) or not 0 <= min_score <= 1:
            raise InputError(f"The lowest score must be from 0 to 1, not {min_score!r}.")
        self.method, self.min_score, self.n_jobs = method, min_score, n_jobs
        self.language = language_code(language) if language else None
        self._make_learner()  # A wrong name is reported before any slow work.
        if isinstance(encoder, str | os.PathLike):
            options |= {"language": language} if encoder == AUTO else {}
            encoder = make_encoder(encoder, n_jobs=n_jobs, **options)
        elif options or not hasattr(encoder, "encode"):
            raise InputError("Give a model's name with options, or a ready encoder without them.")
        self.encoder = encoder

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if hasattr(self, "_learner"):  # This machine may have other cores.
            self._learner.threads = self._threads

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def fit(self, *sources: Any) -> Self:
        """Learn from the labelled instances, and give a sense to the others.

        Parameters
        ----------
        *sources
            Whatever `fastwsd.read` takes: paths, frames, or lists of rows or of instances.

        Returns
        -------
        self
            With `transduction_` and `results_` set.
        """
        instances = read(*sources, language=self.language)
        words = {instance.word for instance in instances if instance.senses}
        if not words:
            raise InputError(
                "No row has a sense. Fill in the column 'sense' for a few rows of each word; "
                "`fastwsd suggest` picks the most useful ones."
            )
        rows = [row for row, instance in enumerate(instances) if instance.word in words]
        used = [instances[row] for row in rows]
        sense_index, learner, encoder = (
            SenseIndex.of(used),
            self._make_learner(),
            self._adapted(used),
        )
        is_lazy = hasattr(encoder, "encode_lazily")
        vectors = encoder.encode_lazily(used) if is_lazy else _encode(encoder, used)
        examples = sense_index.examples(used, vectors)
        with one_blas_thread():
            verdicts = learner.fit(examples)
            self._novelty, remoteness = Novelty.fit(examples, self._threads)
        self.encoder = encoder
        self._keep(
            sense_index,
            learner,
            self.language or language_of_rows(used),
            name_of(getattr(encoder, "settings", {})),
        )
        given = np.array([bool(instance.senses) for instance in instances])
        self.results_ = self._results(instances, rows, examples, verdicts, remoteness, given)
        self.transduction_ = [prediction.sense for prediction in self.results_.predictions]
        if lone := [word for word, senses in sense_index.senses.items() if len(senses) == 1]:
            logger.warning(
                f"Only one sense is labelled for {some(lone)}, so every row gets it. "
                "Label a row of each other sense; `fastwsd suggest` helps to find them."
            )
        return self

    def _keep(
        self, sense_index: SenseIndex, learner: Learner, language: str | None, name: str
    ) -> None:
        self._sense_index, self._learner = sense_index, learner
        self._fitted_language, self._encoder_name = language, name
        self._labels = ByWord(learner.examples, learner.examples.labelled)
        vars(self).pop("_search", None)

    @property
    def senses(self) -> dict[str, tuple[str, ...]]:
        """Each word that was learnt, with its labelled senses."""
        self._check_fitted()
        return self._sense_index.senses

    def __call__(self, text: str) -> list[Use]:
        """Each use of the fitted words in a text, in order, with its offsets, sense and score.

        Parameters
        ----------
        text : str
            Plain text, without marks.

        Returns
        -------
        list of Use
            Each has ``text``, ``start``, ``end``, ``word``, ``sense`` and ``score``.
        """
        return next(self.pipe([text]))

    def pipe(self, texts: Iterable[str]) -> Iterator[list[Use]]:
        """The uses in each of many texts, which are encoded in shared batches.

        Parameters
        ----------
        texts : iterable of str
            Read only a little ahead of the answers.

        Returns
        -------
        iterator of list of Use
            One list for each text, as a call gives it.
        """
        if isinstance(texts, str):
            raise InputError("pipe takes many texts. For one, call wsd(text).")
        return uses_in(texts, self._search, lambda found: self._apply(found).predictions)

    @cached_property
    def _search(self) -> Search:
        return self.search()

    def search(
        self,
        language: str | None = None,
        forms: Mapping[str, Sequence[str]] | None = None,
        exclude: Sequence[str] = (),
    ) -> Search:
        """How the fitted words are found in text.

        A form that the fitted rows had counts too, if it begins like its word.

        Parameters
        ----------
        language, forms, exclude
            As for `fastwsd.find`.

        Returns
        -------
        Search
        """
        known = {word: list(own) for word, own in (forms or {}).items()}
        for word, form in self._sense_index.forms if self.senses else ():
            if (finder := locator(word)).is_like(form) and form != finder.lemma.casefold():
                known.setdefault(word, []).append(form)
        language = language or self.language or self._fitted_language
        return Search.of(self.senses, language, known, exclude)

    def predict(self, *sources: Any) -> list[str]:
        """A sense for each instance, whatever its own label.

        Parameters
        ----------
        *sources
            Whatever `fastwsd.read` takes: paths, frames, or lists of rows or of instances.

        Returns
        -------
        list of str
            Empty where the word was not learnt, or the score is below `min_score`.
        """
        return [prediction.sense for prediction in self.apply(*sources).predictions]

    def apply(self, *sources: Any) -> Results:
        """`predict`, with scores and flags.

        Parameters
        ----------
        *sources
            Whatever `fastwsd.read` takes: paths, frames, or lists of rows or of instances.

        Returns
        -------
        Results
            Has ``predictions``, ``probabilities``, ``flags``, ``words`` and ``write(path)``.
        """
        self._check_fitted()
        return self._apply(read(*sources, language=self.language))

    def _apply(self, instances: list[Instance]) -> Results:
        rows = [
            row for row, instance in enumerate(instances) if self._sense_index.find(instance.word)
        ]
        if used := [instances[row] for row in rows]:
            new = self._sense_index.queries(used, self.encode(used))
            with one_blas_thread():
                verdicts = self._learner.predict(new)
            distances, _ = self._labels.nearest(new, 1, self._threads)
            remoteness = self._novelty.remoteness(distances[:, 0], new.groups)
        else:
            new = self._learner.examples.take(np.arange(0))
            verdicts, remoteness = Verdicts.of(new.labels), np.zeros(0, np.float32)
        given = np.zeros(len(instances), bool)
        return self._results(instances, rows, new, verdicts, remoteness, given)

    def suggest(self, instances: Any, n: float = 10) -> list[Instance]:
        """The unlabelled instances most worth labelling, word by word and best first.

        It works from no labels, and takes into account the instances' own and those given to `fit`.

        Parameters
        ----------
        instances
            Whatever `fastwsd.read` takes.
        n : int or float
            Their number for each word, or if below 1 a share of the word's rows.

        Returns
        -------
        list of Instance
        """
        if not isinstance(n, NUMBER) or not (0 < n < 1 or (n >= 1 and n % 1 == 0)):
            raise InputError(f"Ask for a whole number of rows, or a share below 1, not {n!r}.")
        instances = read(instances, language=self.language)
        words = {i.word for i in instances if not i.senses and not i.unsure}
        if not (instances := [instance for instance in instances if instance.word in words]):
            return []
        n_own, vectors = len(instances), self.encode(instances)
        if hasattr(self, "_learner"):
            fitted = self._learner.examples
            instances, vectors = with_fitted_labels(instances, vectors, fitted, self._sense_index)
        return choose(instances, vectors, n, n_own, self._threads)

    def query_strategies(self, instances: Sequence[Instance]) -> dict[str, QueryStrategy]:
        """For each word, what picks its next row to label; rows are numbered within the word.

        Parameters
        ----------
        instances : list of Instance
            All the rows, labelled or not.

        Returns
        -------
        dict of str to QueryStrategy
        """
        found = make_query_strategies(instances, self.encode(instances), self._threads)
        return {instances[rows[0]].word: strategy for rows, strategy in found}

    def encode(self, instances: Sequence[Instance]) -> Floats:
        """The encoder's vectors. Before `fit`, one that learns does so from these instances.

        Parameters
        ----------
        instances : list of Instance

        Returns
        -------
        float32 array of shape (n, d)
        """
        if not hasattr(self, "_learner"):
            return _encode(self._adapted(instances), instances)
        vectors, width = _encode(self.encoder, instances), self._learner.examples.vectors.shape[1]
        if vectors.shape[1] != width:
            raise ModelError(
                f"The encoder now gives {vectors.shape[1]} dimensions, but the model was fitted "
                f"on {width}. Restore the encoder, or fit again."
            )
        return vectors

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write one file with the vectors, labels and encoder's settings, but not the text.

        Parameters
        ----------
        path : path
            Replaced whole or not at all.
        force : bool
            Replace the file even if it is no earlier model.
        """
        self._check_fitted()
        check_model_path(path, DISAMBIGUATOR, force=force)
        if not hasattr(self.encoder, "settings"):
            raise InputError("This encoder has no `settings` to save. Use one of fastwsd's.")
        method, fitted = self._learner.describe()
        header = {
            "encoder": self.encoder.settings,
            "method": method,
            "min_score": self.min_score,
            "senses": self._sense_index.senses,
            "forms": self._sense_index.forms,
            "language": self._fitted_language,
        }
        arrays = self._learner.examples._asdict() | self._novelty._asdict()
        write_model(path, header, arrays | {f"method.{key}": fitted[key] for key in fitted})

    @classmethod
    def load(cls, path: StrPath, **options: Any) -> Self:
        """Read a saved model.

        Parameters
        ----------
        path : path
            Written by `save` or ``fastwsd propagate --save``.
        **options
            Such as `min_score` or `device`. They override the model's own.

        Returns
        -------
        Disambiguator
            Fitted, but without `transduction_` and `results_`, since it holds no text.
        """
        header, arrays = read_model(path)
        with checking(path, DISAMBIGUATOR.maker):
            check_disambiguator(header, arrays)
            sense_index = SenseIndex(header["senses"], header["forms"])
            method, n_jobs = header["method"]["name"], options.get("n_jobs")
            if method not in ("auto", "network"):
                method = make_estimator(method, **header["method"]["parameters"], n_jobs=n_jobs)
        min_score = options.pop("min_score", header["min_score"])
        language = options.pop("language", None)
        encoder = saved_encoder(path, header["encoder"], **options)
        wsd = cls(encoder, method, min_score=min_score, n_jobs=n_jobs, language=language)
        wsd._novelty = Novelty._make(arrays[key] for key in Novelty._fields)
        examples = Examples._make(arrays[key] for key in Examples._fields)
        (learner := wsd._make_learner()).restore(examples, method_arrays(arrays))
        if isinstance(learner, SmoothedRidge):
            learner.most_searched = header["method"].get("most_searched")
        wsd._keep(sense_index, learner, header.get("language"), name_of(header["encoder"]))
        return wsd

    def _make_learner(self) -> Learner:
        name = self.method.lower() if isinstance(self.method, str) else None
        if name == "auto":
            return SmoothedRidge(self._threads)
        if name in ESTIMATORS:
            return CrossValidated(make_estimator(name, n_jobs=self.n_jobs), self._threads)
        if isinstance(self.method, type) or not hasattr(self.method, "fit"):
            raise InputError(
                f"Unknown method {self.method!r}. Use auto, {', '.join(ESTIMATORS)}, or in Python "
                "an estimator such as fastwsd.LGC(alpha=0.9)."
            )
        return CrossValidated(self.method, self._threads)

    def _check_fitted(self) -> None:
        if not hasattr(self, "_learner"):
            raise InputError("This Disambiguator has learnt nothing yet. Call fit first.")

    def _adapted(self, instances: Sequence[Instance]) -> Any:
        """The encoder; or if it learns from the text, a copy that has."""
        encoder: Any = self.encoder
        check_vocabulary(encoder, instances)
        if hasattr(encoder, "fit"):
            (encoder := copy(encoder)).fit(instances)
        return encoder

    def _results(
        self,
        instances: list[Instance],
        rows: list[int],
        examples: Examples,
        verdicts: Verdicts,
        remoteness: Floats,
        given: np.ndarray,
    ) -> Results:
        """Spread what is known of some `rows` over all. The others' words have no label."""

        def spread(values: np.ndarray, missing: int = 0) -> np.ndarray:
            if len(rows) == len(instances):
                return values
            whole = np.full((len(instances), *values.shape[1:]), missing, values.dtype)
            whole[rows] = values
            return whole

        listed = {word: self._sense_index.find(word) for word in {i.word for i in instances}}
        senses = {word: self._sense_index.senses[found] for word, found in listed.items() if found}
        if unknown := sorted(listed.keys() - senses.keys()):
            close = get_close_matches(unknown[0], self._sense_index.senses, n=1)
            logger.warning(
                f"No sense was learnt for {some(unknown)}: label some of their rows."
                + (f" If {unknown[0]!r} is {close[0]!r}, spell them alike." if close else "")
            )
        probabilities = self._novelty.discount(verdicts.probabilities, remoteness, examples.groups)
        calibrated = None
        if given.any() and not isinstance(self._learner, SmoothedRidge):
            fitted = examples, self._novelty, remoteness, self._threads
            calibrated = partial(_calibrated, *fitted, rows, len(instances))
        return Results(
            instances,
            senses,
            examples.vectors,
            spread(probabilities),
            spread(verdicts.best, -1),
            spread(verdicts.reached),
            spread(remoteness),
            given,
            float(self.min_score),
            self._encoder_name,
            calibrated,
        )


def language_of_rows(instances: Sequence[Instance]) -> str | None:
    """None if their words are in several scripts."""
    script, *others = {script_of(word) for word in {instance.word for instance in instances}}
    return None if others else language_of(joined(one.text for one in instances), script)


def _calibrated(
    examples: Examples,
    novelty: Novelty,
    remoteness: Floats,
    threads: int,
    rows: list[int],
    size: int,
) -> Floats:
    """The default method's probabilities for some `rows` of `size`. They judge any method."""
    probabilities = np.zeros((size, examples.labels.shape[1]), np.float32)
    with one_blas_thread():
        found = SmoothedRidge(threads).fit(examples).probabilities
    probabilities[rows] = novelty.discount(found, remoteness, examples.groups)
    return probabilities


def _encode(encoder: Encoder, instances: Sequence[Instance]) -> Floats:
    vectors = as_vectors(encoder.encode(instances), "The encoder's output")
    if len(vectors) != len(instances):
        raise InputError(f"The encoder gave {len(vectors)} vectors for {len(instances)} instances.")
    if not np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all():
        raise not_finite(**{"The encoder's output": vectors})
    return vectors.astype(np.float32, copy=False)
