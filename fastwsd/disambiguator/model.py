"""Your own senses from a handful of labels: joins an encoder and a method."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from fastwsd._utils.archive import DISAMBIGUATOR, check_model_path
from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.data.reading import read
from fastwsd.data.words.languages import joined, language_code, language_of, script_of
from fastwsd.data.words.search import Search
from fastwsd.data.words.targets import locator
from fastwsd.disambiguator.results import Results
from fastwsd.disambiguator.saving import Learnt, read_learnt, write_learnt
from fastwsd.disambiguator.sense_index import SenseIndex
from fastwsd.disambiguator.suggesting import choose, with_fitted_labels
from fastwsd.disambiguator.uses import Use, uses_in
from fastwsd.encoders import Encoder
from fastwsd.encoders.auto import name_of
from fastwsd.encoders.choice import as_encoder
from fastwsd.encoders.registry import AUTO
from fastwsd.encoders.saved import saved_encoder
from fastwsd.errors import InputError, ModelError, some
from fastwsd.graph.threads import thread_count
from fastwsd.methods.auto import RidgeMethod
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.by_word import ByWord
from fastwsd.methods.examples import Examples, Floats, Verdicts
from fastwsd.methods.novelty import Novelty
from fastwsd.methods.registry import as_method

logger = logging.getLogger(__name__)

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
    encoder_ : Encoder
        The encoder as it was fitted: for "auto", the one that was chosen.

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
        encoder: Any = "auto",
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
        as_method(method)  # A wrong name is reported before any slow work.
        if isinstance(encoder, str | os.PathLike):
            options |= {"n_jobs": n_jobs} | ({"language": language} if encoder == AUTO else {})
        self.encoder = as_encoder(encoder, **options)
        self._learnt: Learnt | None = None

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
        sense_index, method = SenseIndex.of(used), as_method(self.method, self.n_jobs)
        encoder = self.encoder.fitted_to(used)
        examples = sense_index.examples(used, encoder.encode_lazily(used))
        with one_blas_thread():
            verdicts = method.transduce(examples)
            novelty, remoteness = Novelty.fit(examples, self._threads)
        language = self.language or language_of_rows(used)
        self._keep(Learnt(sense_index, method, novelty, language), encoder, encoder.settings)
        given = np.array([bool(instance.senses) for instance in instances])
        self.results_ = self._results(instances, rows, examples, verdicts, remoteness, given)
        self.transduction_ = [prediction.sense for prediction in self.results_.predictions]
        if lone := [word for word, senses in sense_index.senses.items() if len(senses) == 1]:
            logger.warning(
                f"Only one sense is labelled for {some(lone)}, so every row gets it. "
                "Label a row of each other sense; `fastwsd suggest` helps to find them."
            )
        return self

    def _keep(self, learnt: Learnt, encoder: Encoder, settings: dict[str, Any]) -> None:
        self._learnt, self.encoder_, self._encoder_name = learnt, encoder, name_of(settings)
        examples = learnt.method.examples_
        self._labels = ByWord(examples, examples.labelled)
        vars(self).pop("_search", None)

    @property
    def _fitted(self) -> Learnt:
        if self._learnt is None:
            raise InputError("This Disambiguator has learnt nothing yet. Call fit first.")
        return self._learnt

    @property
    def senses(self) -> dict[str, tuple[str, ...]]:
        """Each word that was learnt, with its labelled senses."""
        return self._fitted.sense_index.senses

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
        for word, form in self._fitted.sense_index.forms:
            if (finder := locator(word)).is_like(form) and form != finder.lemma.casefold():
                known.setdefault(word, []).append(form)
        language = language or self.language or self._fitted.language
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
        return self._apply(read(*sources, language=self.language))

    def _apply(self, instances: list[Instance]) -> Results:
        sense_index, method, novelty, _ = self._fitted
        rows = [row for row, instance in enumerate(instances) if sense_index.find(instance.word)]
        if used := [instances[row] for row in rows]:
            new = sense_index.queries(used, self.encode(used))
            with one_blas_thread():
                verdicts = method.answer(new)
            distances, _ = self._labels.nearest(new, 1, self._threads)
            remoteness = novelty.remoteness(distances[:, 0], new.groups)
        else:
            new = method.examples_.take(np.arange(0))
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
        if self._learnt:
            instances, vectors = with_fitted_labels(
                instances, vectors, self._learnt.method.examples_, self._learnt.sense_index
            )
        return choose(instances, vectors, n, n_own, self._threads)

    def encoder_for(self, instances: Sequence[Instance]) -> Encoder:
        """The fitted encoder; or before `fit`, the one that these instances would get.

        Parameters
        ----------
        instances : list of Instance

        Returns
        -------
        Encoder
        """
        return self.encoder_ if self._learnt else self.encoder.fitted_to(instances)

    def encode(self, instances: Sequence[Instance]) -> Floats:
        """The encoder's vectors. Before `fit`, one that learns does so from these instances.

        Parameters
        ----------
        instances : list of Instance

        Returns
        -------
        float32 array of shape (n, d)
        """
        vectors = self.encoder_for(instances).encode(instances)
        if not self._learnt:
            return vectors
        width = self._learnt.method.examples_.vectors.shape[1]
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
        learnt = self._fitted
        check_model_path(path, DISAMBIGUATOR, force=force)
        if not (settings := self.encoder_.settings):
            raise InputError("This encoder has no `settings` to save. Use one of fastwsd's.")
        write_learnt(path, learnt, settings, self.min_score)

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
        learnt, settings, min_score = read_learnt(path)
        min_score, language = options.pop("min_score", min_score), options.pop("language", None)
        encoder = saved_encoder(path, settings, **options)
        n_jobs = learnt.method.n_jobs = options.get("n_jobs")
        unfitted = type(learnt.method)(**learnt.method.stored()[0])
        wsd = cls(encoder, unfitted, min_score=min_score, n_jobs=n_jobs, language=language)
        wsd._keep(learnt, encoder, settings)
        return wsd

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

        sense_index, method, novelty, _ = self._fitted
        listed = {word: sense_index.find(word) for word in {i.word for i in instances}}
        senses = {word: sense_index.senses[found] for word, found in listed.items() if found}
        if unknown := sorted(listed.keys() - senses.keys()):
            close = get_close_matches(unknown[0], sense_index.senses, n=1)
            logger.warning(
                f"No sense was learnt for {some(unknown)}: label some of their rows."
                + (f" If {unknown[0]!r} is {close[0]!r}, spell them alike." if close else "")
            )
        probabilities = novelty.discount(verdicts.probabilities, remoteness, examples.groups)
        calibrated = None
        if given.any() and not method.is_calibrated:
            fitted = examples, novelty, remoteness, self._threads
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
        found = RidgeMethod(n_jobs=threads).transduce(examples).probabilities
    probabilities[rows] = novelty.discount(found, remoteness, examples.groups)
    return probabilities
