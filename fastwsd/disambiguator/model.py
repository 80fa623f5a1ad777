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
from fastwsd.corpora.glossaries import open_glossary
from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import Instance
from fastwsd.data.options import ReadOptions
from fastwsd.data.reading import as_taught, read
from fastwsd.data.words.languages import joined, language_code, language_of, script_of
from fastwsd.data.words.search import Search
from fastwsd.data.words.targets import locator
from fastwsd.disambiguator.evidence import Entries, Evidence, examples_of
from fastwsd.disambiguator.results import Results
from fastwsd.disambiguator.saving import Learnt, read_learnt, write_learnt
from fastwsd.disambiguator.suggesting import (
    choose,
    fitted_evidence,
    make_query_strategies,
    with_fitted_labels,
)
from fastwsd.disambiguator.uses import Use, uses_in
from fastwsd.encoders import Encoder
from fastwsd.encoders.auto import name_of
from fastwsd.encoders.choice import as_encoder
from fastwsd.encoders.registry import AUTO, RUNNING_OPTIONS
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
    senses : path, frame, list of dict or "wordnet", optional
        A glossary: ``word`` and ``sense``, and optionally ``definition`` and ``examples``, which
        are evidence beside the labels or without any. A label that it lacks is an error.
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
        senses: Any = None,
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
        self.glossary = open_glossary(senses, ReadOptions(language=language))
        self._learnt: Learnt | None = None

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _glossary(self, senses: Any) -> Glossary | None:
        return open_glossary(senses, ReadOptions(language=self.language)) or self.glossary

    def fit(self, *sources: Any, senses: Any = None) -> Self:
        """Learn from the labels and the glossary, and give a sense to the other instances.

        Parameters
        ----------
        *sources
            Whatever `fastwsd.read` takes: paths, frames, or lists of rows or of instances.
            With a glossary there may be none.
        senses : optional
            A glossary, in place of the one that this was made with.

        Returns
        -------
        self
            With `transduction_` and `results_` set.
        """
        glossary = self._glossary(senses)
        instances = read(*sources or [[]], senses=glossary, language=self.language)
        taught = as_taught(instances, glossary)
        words = sorted({instance.word for instance in instances})
        entries = Entries.of(glossary, glossary.with_its_own(words) if glossary else words)
        known = {instance.word for instance in taught if instance.senses} | entries.texts.keys()
        if not known:
            raise InputError(
                "No row has a sense. Fill in the column 'sense' for a few rows of each word; "
                "`fastwsd suggest` picks the most useful ones. Or define the senses in a glossary, "
                "for --senses."
            )
        rows = [row for row, instance in enumerate(instances) if instance.word in known]
        used, method = [taught[row] for row in rows], as_method(self.method, self.n_jobs)
        encoder = self.encoder.fitted_to(used or entries.instances)
        evidence = Evidence.encode(entries, encoder)
        vectors = (encoder.encode if evidence else encoder.encode_lazily)(used) if used else None
        sense_index, examples = examples_of(used, vectors, evidence)
        with one_blas_thread():
            verdicts = method.transduce(examples)
            novelty, remoteness = Novelty.fit(examples, self._threads)
        language = self.language or language_of_rows(used or entries.instances)
        learnt = Learnt(
            sense_index, method, novelty, language, evidence.definitions if evidence else None
        )
        self._keep(learnt, encoder, encoder.settings)
        self.results_ = self._results(instances, rows, examples, verdicts, remoteness, taught)
        self.transduction_ = [prediction.sense for prediction in self.results_.predictions]
        # Where the glossary itself has one sense, none is missing.
        sole = {word for word in entries.texts if glossary and len(glossary.senses_of(word)) == 1}
        if lone := [
            word for word, own in self.senses.items() if len(own) == 1 and word not in sole
        ]:
            logger.warning(
                f"Only one sense is labelled for {some(lone)}, so every row gets it. "
                "Label a row of each other sense; `fastwsd suggest` helps to find them."
            )
        return self

    def _keep(self, learnt: Learnt, encoder: Encoder, settings: dict[str, Any]) -> None:
        self._learnt, self.encoder_, self._encoder_name = learnt, encoder, name_of(settings)
        examples = learnt.method.examples_
        self._labels = ByWord(examples, examples.labelled)
        given = examples._replace(labels=examples.labels * ~examples.is_entry[:, None])
        self._is_unlabelled = given.label_counts() == 0  # by word and sense
        vars(self).pop("_search", None)

    @property
    def _fitted(self) -> Learnt:
        if self._learnt is None:
            raise InputError("This Disambiguator has learnt nothing yet. Call fit first.")
        return self._learnt

    @property
    def senses(self) -> dict[str, tuple[str, ...]]:
        """Each word that was learnt, with its labelled or defined senses."""
        return self._fitted.sense_index.senses

    @property
    def definitions(self) -> dict[str, dict[str, str]]:
        """The glossary's definition of each sense, by word. A saved model keeps them."""
        return self._fitted.definitions.texts if self._fitted.definitions else {}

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

    def _apply(self, instances: list[Instance], vectors: Floats | None = None) -> Results:
        sense_index, method, novelty, _, definitions = self._fitted
        rows = [row for row, instance in enumerate(instances) if sense_index.find(instance.word)]
        if used := [instances[row] for row in rows]:
            new = sense_index.queries(used, self.encode(used) if vectors is None else vectors[rows])
            if definitions:
                new = definitions.with_priors(new, definitions.passages(used), sense_index)
            with one_blas_thread():
                verdicts = method.answer(new)
            distances, _ = self._labels.nearest(new, 1, self._threads)
            remoteness = novelty.remoteness(distances[:, 0], new.groups)
        else:
            new = method.examples_.take(np.arange(0))
            verdicts, remoteness = Verdicts.of(new.labels), np.zeros(0, np.float32)
        return self._results(instances, rows, new, verdicts, remoteness)

    def suggest(self, instances: Any, n: float = 10, *, senses: Any = None) -> list[Instance]:
        """The unlabelled instances most worth labelling, word by word and best first.

        It works from no labels, and takes into account the instances' own and those given to `fit`.
        With a glossary, it prefers the rows that the glossary leaves in doubt.

        Parameters
        ----------
        instances
            Whatever `fastwsd.read` takes.
        n : int or float
            Their number for each word, or if below 1 a share of the word's rows.
        senses : optional
            A glossary, in place of the one that this was made or fitted with.

        Returns
        -------
        list of Instance
        """
        if not isinstance(n, NUMBER) or not (0 < n < 1 or (n >= 1 and n % 1 == 0)):
            raise InputError(f"Ask for a whole number of rows, or a share below 1, not {n!r}.")
        glossary = self._glossary(senses)
        instances = as_taught(read(instances, senses=glossary, language=self.language), glossary)
        words = {i.word for i in instances if not i.senses and not i.unsure}
        if not (instances := [instance for instance in instances if instance.word in words]):
            return []
        n_own, encoder = len(instances), self.encoder_for(instances)
        vectors = self._checked(encoder.encode(instances))
        evidence = Evidence.encode(Entries.of(glossary, sorted(words)), encoder)
        if self._learnt:
            evidence = evidence or fitted_evidence(instances, self._learnt)
            instances, vectors = with_fitted_labels(
                instances, vectors, self._learnt.method.examples_, self._learnt.sense_index
            )
        strategies = make_query_strategies(instances, vectors, self._threads, evidence)
        return choose(instances, strategies, n, n_own)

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
        return self._checked(self.encoder_for(instances).encode(instances))

    def _checked(self, vectors: Floats) -> Floats:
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
        """Write one file with the vectors, labels, definitions and settings, but not the text.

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
        running = {name: options[name] for name in RUNNING_OPTIONS & options.keys()}
        learnt, settings, min_score = read_learnt(path, running)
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
        taught: list[Instance] | None = None,
    ) -> Results:
        """Spread what is known of some `rows` over all. The others' words have no label."""

        def spread(values: np.ndarray, missing: int = 0) -> np.ndarray:
            values = values[: len(rows)]  # A glossary's entries follow them.
            if len(rows) == len(instances):
                return values
            whole = np.full((len(instances), *values.shape[1:]), missing, values.dtype)
            whole[rows] = values
            return whole

        sense_index, method, novelty, *_ = self._fitted
        given = np.array([bool(taught and one.senses) for one in taught or instances], bool)
        listed = {word: sense_index.find(word) for word in {i.word for i in instances}}
        senses = {word: sense_index.senses[found] for word, found in listed.items() if found}
        if unknown := sorted(listed.keys() - senses.keys()):
            close = get_close_matches(unknown[0], sense_index.senses, n=1)
            logger.warning(
                f"No sense was learnt for {some(unknown)}: label some of their rows, or define "
                "them."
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
            examples.vectors if examples.entries is None else examples.vectors[: len(rows)],
            spread(probabilities),
            spread(verdicts.best, -1),
            spread(verdicts.reached),
            spread(remoteness),
            given,
            taught or instances,
            spread(self._is_unlabelled[examples.groups, verdicts.best]),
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
    probabilities[rows] = novelty.discount(found, remoteness, examples.groups)[: len(rows)]
    return probabilities
