"""Runs a config's grid, resuming where it stopped, and writes its tables and figures."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fastwsd._utils.cache import make_key
from fastwsd._utils.extras import require
from fastwsd._utils.files import StrPath
from fastwsd._utils.progress import progress
from fastwsd.data.installed import data_folder
from fastwsd.encoders import Encoder
from fastwsd.encoders.tags import spacy_model_version
from fastwsd.errors import InputError
from fastwsd.evaluation import plots, results, tables
from fastwsd.evaluation.config import NAMED_METHODS, Config, Setting, read_config, settings_of
from fastwsd.evaluation.corpora import describe_corpus, load_corpus, missing_files
from fastwsd.evaluation.embeddings import build_encoder, describe_embedding, files_of, trained_file
from fastwsd.evaluation.grid import Grid, SettingCounts, build_classifier, cells, evaluate_cell
from fastwsd.evaluation.outcomes import Outcome, resume_experiment
from fastwsd.graph.vectors import Vectors

logger = logging.getLogger(__name__)


class Workers(Protocol):
    """What an experiment needs of `fastwsd.integrations.dask.Cluster`."""

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]: ...

    def encoder(self, model: Encoder) -> Encoder: ...


def run_experiment(
    config: StrPath,
    output: StrPath = "results",
    *,
    overrides: Sequence[str] = (),
    n_jobs: int | None = None,
    cluster: Workers | None = None,
    force: bool = False,
) -> Path:
    """Run the experiment that a TOML file describes, and return the folder of its results.

    Parameters
    ----------
    config : path
    output : path
        Results go to a folder in it that is named after `config`. A second run resumes.
    overrides : sequence of str
        Lines of TOML that replace the file's, such as ``"trials = 3"``.
    n_jobs : int, optional
    cluster : fastwsd.integrations.dask.Cluster, optional
        Its workers encode the corpora and run the grid's cells.
    force : bool
        Write the tables again even if they have been edited.
    """
    experiment = Experiment(Path(config), Path(output), overrides, n_jobs, cluster)
    experiment.run()
    experiment.report(force=force)
    return experiment.folder


class Experiment:
    """Building one checks the config and reads its inputs, but starts no slow work."""

    def __init__(
        self,
        path: Path,
        output: Path,
        overrides: Sequence[str],
        n_jobs: int | None,
        cluster: Workers | None,
    ) -> None:
        self.path, self.n_jobs, self.cluster = path, n_jobs, cluster
        self.folder, self.trained = output / path.stem, output / "trained"
        self.config = config = read_config(path, overrides)
        self.settings = settings_of(config)
        self.pictured = config.get("embedding", []) if "distances" in config["figures"] else []
        if not self.settings and not self.pictured:
            raise InputError(f'{path} names no method. Add, say: method = ["lp", "mfs"]')
        if "ranks" in config["figures"]:
            tables.check_rankable(self.settings, config)
        methods = {setting.method for setting in self.settings}
        for name in methods - {*NAMED_METHODS}:
            build_classifier(name, config)
        names = dict.fromkeys(
            [*(s.embedding for s in self.settings if s.embedding), *self.pictured]
        )
        self.embeddings = {name: describe_embedding(name, config) for name in names}
        corpora = {name: describe_corpus(name, config) for name in config["corpus"]}
        self._check_files(corpora, "lesk" in methods)
        self.grids = {
            name: Grid(
                load_corpus(spec, self.locate, config["seed"], definitions="lesk" in methods),
                config,
                n_jobs,
            )
            for name, spec in corpora.items()
        }
        self._check_packages()
        self.encoders: dict[str, Encoder] = {}
        inputs = {f"the corpus {name}": grid.data.digest() for name, grid in self.grids.items()}
        inputs |= {f"the embedding {name}": self._digest(name) for name in self.embeddings}
        self.journal, self.outcomes = resume_experiment(
            self.folder / "journal.jsonl", config | inputs
        )

    def locate(self, name: str) -> Path:
        """A file beside the config, in the working folder, or else in the folder of corpora."""
        places = [
            base / Path(name).expanduser() for base in (self.path.parent, Path(), data_folder())
        ]
        return next((place for place in places if place.exists()), places[-1])

    def run(self) -> None:
        pending = defaultdict(list)
        for setting in self.settings:
            if setting not in self.outcomes:
                pending[setting.embedding, setting.corpus].append(setting)
        if done := len(self.outcomes):
            logger.info("Resuming: %d of %d settings are done.", done, len(self.settings))
        choices = results.choices(self.settings, self.config)
        candidates = {setting for choice in choices if len(choice) > 1 for setting in choice}
        for (embedding, corpus), settings in pending.items():
            X, precision = self._vectors(embedding, corpus)
            with progress(f"{corpus} {embedding} (settings)", len(settings)) as advance:
                counts = self._evaluate(self.grids[corpus], settings, X, candidates)
                for setting, right, validation in counts:
                    self.outcomes[setting] = outcome = Outcome(precision, right, validation)
                    self.journal.add(setting, outcome)
                    advance(1)

    def report(self, *, force: bool) -> None:
        config, folder = self.config, self.folder
        for corpus, embedding in product(self.grids, self.pictured):
            X, _ = self._vectors(embedding, corpus)
            figure = plots.distance_maps(X, f"{corpus}, {embedding}")
            plots.save(figure, folder / plots.file_name("distances", corpus, embedding))
        if not self.settings:
            return
        collected = results.collect(self.settings, self.outcomes, self.grids, config)
        results.write_tables(folder, collected, config, force=force)
        text = tables.markdown(collected, config, self.path.stem)
        results.write_text(folder / "tables.md", text, force=force)
        if "ratios" in config["figures"]:
            plots.save(plots.ratio_curves(collected, config), folder / "ratios.png")
        if "ranks" in config["figures"]:
            table = tables.pivot(collected, config)
            tests = table.compare(config["significance"])
            plots.save(plots.rank_diagram(list(table.rows), tests), folder / "ranks.png")

    def _evaluate(
        self, grid: Grid, settings: list[Setting], X: Vectors, candidates: set[Setting]
    ) -> Iterator[SettingCounts]:
        if not self.cluster:
            return grid.evaluate(settings, X, candidates)
        work = partial(evaluate_cell, grid, X, candidates)
        return chain.from_iterable(self.cluster.map(work, cells(settings)))

    def _check_files(self, corpora: dict[str, Config], needs_definitions: bool) -> None:
        missing: list[str] = []
        for name, spec in corpora.items():
            files = [*spec["train"], *spec.get("test", [])]
            if needs_definitions:
                if "definitions" not in spec:
                    raise InputError(f"Lesk needs {name}'s definitions. Name a table of them.")
                files.append(spec["definitions"])
            missing += missing_files(files, spec.get("source", ""), self.locate)
        for spec in self.embeddings.values():
            missing += missing_files(files_of(spec), spec.get("source", ""), self.locate)
        if missing:
            lines = "".join(f"\n  {line}" for line in dict.fromkeys(missing))
            raise InputError(
                f"{self.path} needs files that are missing:{lines}\n"
                "Put them there, or set FASTWSD_DATA to the folder that has them."
            )

    def _check_packages(self) -> None:
        specs = self.embeddings.values()
        if self.config["figures"]:
            require("matplotlib")
        instances = (one for grid in self.grids.values() for one in grid.data.instances)
        if any(spec.get("pos") for spec in specs) and not all(one.tags for one in instances):
            spacy_model_version()

    def _digest(self, embedding: str) -> str:
        if "train" in (spec := self.embeddings[embedding]):
            return trained_file(spec, self.locate, self.trained, self.config["seed"]).name
        return make_key(self._encoder(embedding).settings.get("revision")).hex()

    def _encoder(self, embedding: str) -> Encoder:
        if embedding not in self.encoders:
            encoder = build_encoder(
                self.embeddings[embedding],
                self.locate,
                self.trained,
                self.config["seed"],
                self.n_jobs,
            )
            self.encoders[embedding] = self.cluster.encoder(encoder) if self.cluster else encoder
        return self.encoders[embedding]

    def _vectors(self, embedding: str, corpus: str) -> tuple[Vectors, str]:
        """The corpus's vectors, and the precision that they were computed in."""
        if not embedding:
            return np.zeros((0, 0), np.float32), "none"
        instances = self.grids[corpus].data.instances
        encoder = self._encoder(embedding).fitted_to(instances)
        return encoder.encode(instances), encoder.precision_used
