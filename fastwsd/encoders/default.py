"""``--model auto``: the encoder that the rows were given senses with, or one for their language."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from fastwsd.data.instance import Instance, is_output
from fastwsd.data.sheets import ENCODER_COLUMN, cell
from fastwsd.data.words.languages import ENGLISH, joined, language_code, shares_of_languages
from fastwsd.encoders.named import MODELS, RUNNING_OPTIONS, Encoder, named_encoder
from fastwsd.encoders.saved import saved_encoder
from fastwsd.errors import InputError, ModelError, some
from fastwsd.graph.vectors import Vectors

logger = logging.getLogger(__name__)

FOREIGN_SHARE = 0.1  # of the rows; less is quotations, names and errors of identification
WITH_TAGS = " --pos"


class DefaultEncoder:
    """Chooses an encoder when it first sees rows, and again at each `fit`.

    Attributes
    ----------
    chosen : Encoder
        The English one until then. Its attributes are this one's too.
    place : callable or None
        Moves each chosen encoder elsewhere, as to a cluster.
    """

    def __init__(self, language: str | None = None, **options: Any) -> None:
        self.language, self.options = language and language_code(language), options
        self.chosen, self.has_chosen = named_encoder("base", **options), False
        self.place: Callable[[Encoder], Encoder] | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "chosen":
            raise AttributeError(name)
        return getattr(self.chosen, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self) | {"place": None}

    def __copy__(self) -> Self:
        vars(twin := object.__new__(type(self))).update(vars(self))
        return twin

    @property
    def settings(self) -> dict[str, Any]:
        return self.chosen.settings

    def fit(self, instances: Sequence[Instance]) -> Self:
        encoder: Any = self._recorded(instances) or self._for_the_language(instances)
        if hasattr(encoder, "fit"):
            encoder.fit(instances)
        self.chosen, self.has_chosen = self.place(encoder) if self.place else encoder, True
        return self

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        if not self.has_chosen:
            instances = list(instances)
            if all(isinstance(instance, Instance) for instance in instances):
                self.fit(instances)
        return self.chosen.encode(instances)

    def _recorded(self, instances: Sequence[Instance]) -> Encoder | None:
        outputs = (one for one in instances if ENCODER_COLUMN in one.row and is_output(one.row))
        files = {name: one.file for one in outputs if (name := cell(one.row, ENCODER_COLUMN))}
        if not files or self.language or self.options.keys() - RUNNING_OPTIONS - {"pos"}:
            return None
        if len(files) > 1:
            raise InputError(
                f"These rows got their senses from different encoders: {some(sorted(files))}. "
                "Choose one with --model."
            )
        [(name, file)] = files.items()
        if name != MODELS["base"]:
            logger.info(f"Using the encoder {name}, which {file} was made with.")
        options = self.options | ({"pos": True} if name.endswith(WITH_TAGS) else {})
        try:
            return saved_encoder(file, {"model": name.removesuffix(WITH_TAGS)}, **options)
        except ModelError as error:
            raise ModelError(f"{error}\nOr choose another encoder with --model.") from None

    def _for_the_language(self, instances: Sequence[Instance]) -> Encoder:
        foreign = foreign_languages(instances) if self.language is None else [self.language]
        if foreign in ([], [ENGLISH]) or self.options.get("revision"):
            return named_encoder("base", **self.options)
        logger.warning(
            f"The text is not all English ({some(foreign)}), so the encoder is "
            f"{MODELS['multilingual']}. --model chooses another."
        )
        return named_encoder("multilingual", **self.options)


def foreign_languages(instances: Sequence[Instance]) -> list[str]:
    """Those beside English, commonest first; none if they make up little of the rows."""
    texts = defaultdict(list)
    for instance in instances:
        texts[instance.word].append(
            instance.text[max(0, instance.start - 200) : instance.end + 200]
        )
    rows: defaultdict[str, float] = defaultdict(float)
    for own in texts.values():
        for language, share in shares_of_languages(joined(own)).items():
            rows[language] += share * len(own) * (language != ENGLISH)
    if sum(rows.values()) <= FOREIGN_SHARE * len(instances):
        return []
    least = max(rows.values()) * FOREIGN_SHARE
    return [language for language, count in Counter(rows).most_common() if count >= least]


def name_of(settings: Mapping[str, Any]) -> str:
    """What an output says of the encoder with these settings."""
    return str(settings.get("model", "")) + (WITH_TAGS if settings.get("pos") else "")
